// Sends files as soon as they are chosen or dropped, and shows how far it is.
"use strict";
(() => {
  const form = document.querySelector(".upload");
  if (!form) return;
  const progress = form.querySelector("progress"), problem = form.querySelector(".problem");
  let waiting = 0, chosen = 0, refusals = [];

  function refuse(message) {
    form.reset();
    progress.hidden = true;
    Object.assign(problem, { hidden: false, textContent: message });
  }

  // Gives the address of its table.
  const sent = (file) => new Promise((resolve, reject) => {
    const { most } = form.dataset;
    if (file.size > most) {
      return reject(`It is larger than ${(most / 2 ** 20).toLocaleString("en")} MB, which is the limit. Put it in a folder on the server, and add that as a source.`);
    }
    const body = new FormData(form), request = new XMLHttpRequest();
    body.set("file", file);
    request.open("POST", form.action);
    request.setRequestHeader("Accept", "text/html");
    request.responseType = "document";
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.onerror = () => reject("The upload broke off. Check that it is a file and not a folder, and try again.");
    request.onload = () => {
      if (request.response?.querySelector("[type=password]")) reject("Your session has ended. Reload the page, and sign in again.");
      else if (request.status < 400) resolve(request.responseURL);
      else reject(request.response?.querySelector("[role=alert]")?.textContent ?? `The upload was refused (${request.status}).`);
    };
    request.send(body);
  });

  async function send([...files]) {
    const { replacing } = form.dataset;
    if (!files.length) return;
    if (replacing && files.length > 1) return refuse("A new version is one file. Upload new tables under Tables.");
    if (replacing && !confirm(`Replace ${replacing} with ${files[0].name}?`)) return form.reset();
    problem.hidden = true;
    progress.hidden = false;
    let address;
    waiting += 1;
    for (const file of files) {
      chosen += 1;
      try {
        address = await sent(file);
      } catch (cause) {
        refusals.push(`${file.name}: ${cause}`);
      }
    }
    waiting -= 1;
    if (waiting) return; // Leaving the page would cut off the files of another drop.
    if (!refusals.length) return location.assign(chosen > 1 ? "/runs" : address);
    refuse(refusals.join(" ") + (chosen > 1 ? ` ${chosen - refusals.length} of the ${chosen} files were uploaded.` : ""));
    [chosen, refusals] = [0, []];
  }

  addEventListener("beforeunload", (event) => waiting && event.preventDefault());
  form.addEventListener("change", ({ target }) => send(target.files));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") send(event.dataTransfer.files);
    });
  }
})();
