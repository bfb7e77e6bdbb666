// A place to drop or choose a file, which shows the upload's progress and what went wrong.

import { Failure, upload } from "./api.js";
import { fill, h } from "./dom.js";
import { askWithForm, field } from "./form.js";
import { icon } from "./icons.js";
import { button, notice, toast } from "./parts.js";
import { size } from "./words.js";

export const COLUMN_CODES = ["header_mismatch", "unknown_columns", "missing_features", "ambiguous_columns"];
const COLUMNS = ["What are its columns?", { name: "columns", label: "Columns", kind: "lines", help: "A name for every column, in order, with commas between." }];
const QUESTIONS = {
  several_sheets: ["Which sheet?", { name: "sheet", label: "Sheet", kind: "text" }],
  ...Object.fromEntries(COLUMN_CODES.map((code) => [code, COLUMNS])),
  several_patients: ["Whose rows?", { name: "row", label: "This patient's id or name", kind: "text", help: "Only those rows are kept." }],
};

/** Upload a table. If the server refuses it with one of `codes`, ask what it needs to know. */
export function sendAsking(sendFile, path, codes, query = {}) {
  return sendFile(path, query).catch((failure) => {
    if (!codes.includes(failure.code)) throw failure;
    const [title, input] = QUESTIONS[failure.code];
    const others = codes.filter((code) => QUESTIONS[code] !== QUESTIONS[failure.code]);
    return askWithForm(title, [h("p.muted", failure.message), field(input)], "Add", (given) => sendAsking(sendFile, path, others, { ...query, ...given }));
  });
}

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
        const result = await sendOne(file);
        if (result) results.push(result);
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
