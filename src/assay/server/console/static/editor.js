// Numbers an editor's lines, and marks the one that an error names. It asks before unsaved text is left behind, and keeps
// that text if the session ends before it is saved.
"use strict";
(() => {
  const text = document.querySelector(".editor textarea");
  const unsent = JSON.parse(sessionStorage.getItem("unsent"));
  // The text has arrived, unless its form led to signing in or to a refusal.
  if (!document.querySelector(".outside, .alone")) sessionStorage.removeItem("unsent");
  if (!text) return;
  const gutter = text.previousElementSibling;
  const faultyLine = () => Number(text.form.querySelector(".problem")?.textContent.match(/, line (\d+)/)?.[1]);

  function number() {
    const faulty = faultyLine();
    const lines = text.value.split("\n").flatMap((_, at) => [at + 1 === faulty ? Object.assign(document.createElement("mark"), { textContent: faulty }) : `${at + 1}`, "\n"]);
    gutter.replaceChildren(...lines, "\n");
    gutter.scrollTop = text.scrollTop;
  }

  const { basis } = text.form.elements;
  let isSent = false;
  if (unsent?.action === text.form.action && !text.readOnly && unsent.text.trim() !== text.value.trim()) {
    [text.value, basis.value] = [unsent.text, unsent.basis];
  }
  text.form.addEventListener("submit", ({ submitter }) => {
    if (submitter?.matches("[data-in-place]")) return;
    isSent = true;
    sessionStorage.setItem("unsent", JSON.stringify({ action: text.form.action, text: text.value, basis: basis.value }));
  });
  text.addEventListener("input", () => (isSent = false));
  addEventListener("beforeunload", (event) => {
    const wasRefused = document.body.matches("[data-posted]");
    if (!isSent && (wasRefused || text.value !== text.defaultValue)) event.preventDefault();
  });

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
