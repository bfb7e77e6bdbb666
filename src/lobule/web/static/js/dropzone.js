// A place to drop or choose a file, which shows the upload's progress and what went wrong.

import { Failure, upload } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { button, notice, toast } from "./parts.js";
import { size } from "./words.js";

/** `take(send)` handles one file, and uploads it with `send(path, query)`. `done` gets its result. */
export function dropzone({ title, hint, limit, take, done, signal, compact = false }) {
  const input = h("input.unseen", { type: "file", multiple: true, onchange: () => receive([...input.files]) });
  const zone = h(`label.dropzone${compact ? ".compact" : ""}`, input, icon("upload"), h("div", h("strong", title), h("span", hint)));
  const [status, failures] = [h("div"), h(".stack")];

  async function sendOne(file) {
    if (file.size > limit) throw new Failure(`${file.name} is over the limit of ${size(limit)}`);
    const [bar, cancel] = [h("progress", { "aria-label": "Upload" }), new AbortController()];
    const onProgress = (share) => (share < 1 ? (bar.value = share) : bar.removeAttribute("value"));
    fill(status, h(".working", h("div", h("span", `Adding ${file.name}`), bar), button("Cancel", () => cancel.abort())));
    return take((path, query) => upload(path, file, query, { onProgress, signal: cancel.signal }));
  }

  async function receive(files) {
    const results = [];
    input.value = "";
    fill(failures);
    for (const file of files) {
      try {
        results.push(await sendOne(file));
      } catch (failure) {
        if (!(failure instanceof Failure) || signal.aborted) throw failure;
        failures.append(notice("alert", failure.message));
      }
    }
    fill(status);
    if (!results.length || signal.aborted) return;
    for (const failure of failures.children) toast(failure.textContent); // the view is about to change
    await done(results);
  }

  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    receive([...event.dataTransfer.files]);
  });
  return h(".upload", zone, status, failures);
}
