// Keeps a page current. The server always sends whole pages, and this takes from them each [data-region], by its id.
//
// A form that is [data-remembered] is filled in and sent again when the user comes back to it.
//
// While a [data-busy] is on the page, it asks again. The attribute's value says how:
//   ""      fetch this page       "page"   the same, and load it anew once the work is done
//   "file"  load this address     "#id"    press that button
"use strict";
(() => {
  const SOON = 400, SELDOM = 3000;
  const PATIENCE = 30_000;
  let timer, typing, pause = SOON, latest = 0, leftAt = -PATIENCE;
  const sent = new Set(); // Forms that await their answer, and are not sent again.

  // A reload would cut off an upload, or the way to another page. Nothing tells that the user has stayed after all.
  addEventListener("beforeunload", () => (leftAt = performance.now()));
  const isLeaving = () => performance.now() - leftAt < PATIENCE || document.querySelector(".upload progress:not([hidden])");

  async function fetched(address, body) {
    const asked = ++latest;
    const reply = await fetch(address, { method: body ? "POST" : "GET", body, headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    return asked === latest ? page : null;
  }

  function show(page) {
    for (const region of page.querySelectorAll("[data-region]")) {
      const old = document.getElementById(region.id);
      const isInUse = old?.querySelector("input:focus, select:focus, textarea:focus");
      if (old && !isInUse && !old.isEqualNode(region)) old.replaceWith(region.cloneNode(true));
    }
    document.dispatchEvent(new Event("shown"));
  }

  async function poll(how) {
    try {
      const page = await fetched(location.href);
      const isOver = page && (!page.querySelector("[data-region]") || (how === "page" && !page.querySelector("[data-busy=page]")));
      if (isOver && !isLeaving()) return location.reload();
      if (page && !isOver) show(page);
    } catch {
      // The server may be back at the next try.
    }
    watch();
  }

  function watch() {
    clearTimeout(timer);
    const how = [...document.querySelectorAll("[data-busy]")].pop()?.dataset.busy;
    if (how === undefined) return void (pause = SOON);
    // The answer to a form cannot be fetched again without sending that form.
    if (document.body.matches("[data-posted]") && !how.startsWith("#")) return;
    const again = how.startsWith("#") ? () => document.querySelector(how).click() : how === "file" ? () => location.reload() : () => poll(how);
    timer = setTimeout(() => (how && isLeaving() ? watch() : again()), pause);
    pause = Math.min(pause * 1.2, SELDOM);
  }

  async function send(form, button) {
    button?.setAttribute("aria-busy", "true");
    try {
      const page = await fetched(form.action, new URLSearchParams(new FormData(form, button)));
      if (!page) return;
      // After a sign-in in another tab, the refusal brings the proof that this page's forms lack.
      const proof = page.querySelector("[name=proof]")?.value;
      if (proof && proof !== form.elements.proof.value) {
        for (const each of document.querySelectorAll("[name=proof]")) each.value = proof;
        return await send(form, button);
      }
      if (!page.querySelector("[data-region]")) throw new Error(page.querySelector("[role=alert]")?.textContent ?? "Your session has ended. Sign in again in another tab, and carry on here.");
      show(page);
      if (button) document.querySelector(".problem, #preview > *")?.scrollIntoView({ block: "nearest" });
      watch();
    } catch (error) {
      const note = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
      note.textContent = error instanceof TypeError ? "The server does not answer. Try again." : error.message;
      document.getElementById("problem").replaceChildren(note);
    } finally {
      button?.removeAttribute("aria-busy");
    }
  }

  document.addEventListener("submit", (event) => {
    clearTimeout(timer);
    clearTimeout(typing);
    const question = event.target.dataset.confirm;
    if (sent.has(event.target)) {
      event.preventDefault();
    } else if (question && !confirm(question)) {
      event.preventDefault();
      watch();
    } else if (event.submitter?.matches("[data-in-place]")) {
      event.preventDefault();
      send(event.target, event.submitter);
    } else if (event.target.method === "post") {
      sent.add(event.target);
      setTimeout(() => sent.delete(event.target), PATIENCE); // Nothing tells that the user has stopped the request.
    }
  });
  addEventListener("pageshow", ({ persisted }) => persisted && sent.clear());
  // The second click of a double click may land on the next page, on whichever button lies there.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button")?.form?.method === "post") event.preventDefault();
  });
  document.addEventListener("input", ({ target }) => {
    if (!target.form?.matches("[data-typing]") || target.closest("[data-region]")) return;
    if (target.form.matches("[data-remembered]")) history.replaceState([...new FormData(target.form)].filter(([name]) => name !== "proof"), "");
    clearTimeout(timer);
    clearTimeout(typing); // It is a timer of its own, or the answer to earlier typing would cancel it.
    typing = setTimeout(() => send(target.form), SOON);
  });
  document.addEventListener("change", ({ target }) => target.matches("[role=search].filters select") && target.form.requestSubmit());
  document.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-toggle]")) return;
    const boxes = [...target.form.querySelectorAll("[type=checkbox]")], wanted = !boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = wanted;
  });
  for (const each of document.querySelectorAll(":is(.tabs, .diagram) [aria-current]")) {
    each.closest(".tabs, .diagram").scrollLeft = each.getBoundingClientRect().left - innerWidth / 3;
  }
  const remembered = history.state && document.querySelector("[data-remembered]");
  if (remembered) {
    for (const [name, text] of history.state) remembered.elements[name].value = text;
    send(remembered);
  }
  watch();
})();
