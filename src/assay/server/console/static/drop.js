// Sends a file as soon as it is chosen or dropped, and shows how far it is.
"use strict";
(() => {
  const form = document.querySelector(".upload");
  if (!form) return;
  const progress = form.querySelector("progress"), problem = form.querySelector(".problem");

  function refuse(message) {
    form.reset();
    progress.hidden = true;
    Object.assign(problem, { hidden: false, textContent: message });
  }

  function send(files) {
    if (files.length !== 1) return refuse("Give one file at a time.");
    const [file] = files, most = Number(form.dataset.most);
    if (file.size > most) {
      return refuse(`${file.name} is larger than ${(most / 2 ** 20).toLocaleString("en")} MB, which is the limit. Put it in a folder on the server, and add that as a source.`);
    }
    const body = new FormData(form), request = new XMLHttpRequest();
    body.set("file", file);
    request.open("POST", form.action);
    request.setRequestHeader("Accept", "text/html");
    request.responseType = "document";
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.onerror = () => refuse("The upload broke off. Check that it is a file and not a folder, and try again.");
    request.onload = () => {
      if (request.status < 400) location.assign(request.responseURL);
      else refuse(request.response?.querySelector("[role=alert]")?.textContent ?? `The upload was refused (${request.status}).`);
    };
    problem.hidden = true;
    progress.hidden = false;
    request.send(body);
  }

  form.addEventListener("change", ({ target }) => target.files.length && send(target.files));
  if (!form.matches("[data-drop]")) return;
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") send(event.dataTransfer.files);
    });
  }
})();
