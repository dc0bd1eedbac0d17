// Numbers an editor's lines, and marks the one that an error names.
"use strict";
(() => {
  const text = document.querySelector(".editor textarea");
  if (!text) return;
  const gutter = text.previousElementSibling;
  const faultyLine = () => Number(text.form.querySelector(".problem")?.textContent.match(/, line (\d+)/)?.[1]);

  function number() {
    const faulty = faultyLine();
    const lines = text.value.split("\n").flatMap((_, at) => [at + 1 === faulty ? Object.assign(document.createElement("mark"), { textContent: faulty }) : `${at + 1}`, "\n"]);
    gutter.replaceChildren(...lines, "\n");
    gutter.scrollTop = text.scrollTop;
  }

  text.addEventListener("input", number);
  text.addEventListener("scroll", () => (gutter.scrollTop = text.scrollTop));
  document.addEventListener("shown", number);
  number();
  if (faultyLine()) {
    const start = text.value.split("\n").slice(0, faultyLine() - 1).reduce((length, line) => length + line.length + 1, 0);
    text.setSelectionRange(start, start);
    text.focus();
  }
})();
