"use strict";
(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const toolbar = document.querySelector(".toolbar");
  if (!toolbar) {
    // In a notebook's frame, following a link would load the notebook itself.
    document.addEventListener("click", (event) => {
      const link = event.target.closest('a[href^="#"]');
      if (!link || location.href !== "about:srcdoc") return;
      event.preventDefault();
      document.getElementById(link.getAttribute("href").slice(1))?.scrollIntoView();
    });
    return;
  }
  const [search, filter, status, expand] = toolbar.children;
  const items = all("[data-item]");
  const terms = new Map();

  function termsOf(item) {
    if (!terms.has(item)) {
      const texts = all("[data-term], .value", item).map((element) => element.textContent);
      terms.set(item, fold([item.closest("[data-group]").dataset.group, ...texts].join("\n")));
    }
    return terms.get(item);
  }

  const shown = () => items.filter((item) => !item.hidden);
  const allOpen = () => shown().length > 0 && shown().every((item) => item.open);
  const labelExpand = () => (expand.textContent = allOpen() ? "Collapse all" : "Expand all");

  function update() {
    const words = fold(search.value).split(/\s+/).filter(Boolean);
    const narrowed = words.length > 0 || filter.value !== "";
    for (const item of items) {
      const tagged = !filter.value || item.dataset.item.split("|").includes(filter.value);
      item.hidden = !(tagged && words.every((word) => termsOf(item).includes(word)));
    }
    for (const group of all("[data-group]")) {
      group.hidden = narrowed && !group.querySelector("[data-item]:not([hidden])");
    }
    const count = shown().length;
    status.textContent = narrowed ? `${count} of ${items.length} ${toolbar.dataset.noun}` : "";
    document.querySelector("[data-no-match]").hidden = !narrowed || count > 0;
    labelExpand();
  }

  function reveal(target) {
    if (!target) return;
    if (target.closest("[hidden]")) {
      search.value = filter.value = "";
      update();
    }
    if (target.matches("details")) target.open = true;
    target.querySelector("summary")?.focus({ preventScroll: true });
    target.scrollIntoView();
    labelExpand();
  }

  search.addEventListener("input", update);
  filter.addEventListener("change", update);
  expand.addEventListener("click", () => {
    const open = !allOpen();
    for (const item of shown()) item.open = open;
    labelExpand();
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (link) {
      event.preventDefault();
      if (link.dataset.filter) {
        search.value = "";
        filter.value = link.dataset.filter;
        update();
      }
      reveal(document.getElementById(link.hash.slice(1)));
    } else if (event.target.closest("summary")) {
      setTimeout(labelExpand);
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  toolbar.hidden = false;
  if (location.hash) reveal(document.getElementById(location.hash.slice(1)));
})();
