// Presses the button or link whose aria-keyshortcuts names a key.
//
// It acts when the key comes up, if it went down on this page, and once a page. So a held key decides one pair.
"use strict";
(() => {
  let down, isSpent = false;

  document.addEventListener("keydown", (event) => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea"));
    if (!event.repeat) down = isPlain ? event.key?.toUpperCase() : undefined;
  });
  document.addEventListener("keyup", ({ key }) => {
    if (isSpent || !down || down !== key.toUpperCase()) return;
    const target = [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.ariaKeyShortcuts === down);
    down = undefined;
    isSpent = Boolean(target);
    target?.click();
  });
  addEventListener("blur", () => (down = undefined));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
})();
