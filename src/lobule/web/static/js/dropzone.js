// A place to drop or choose a file.

import { Failure } from "./api.js";
import { h } from "./dom.js";
import { askWithForm, field } from "./form.js";
import { icon } from "./icons.js";
import { toast } from "./parts.js";
import { refresh } from "./router.js";
import { enqueue } from "./uploads.js";

export const COLUMN_CODES = ["header_mismatch", "unknown_columns", "missing_features", "ambiguous_columns"];
const COLUMNS = ["What are its columns?", { name: "columns", label: "Columns", kind: "lines", help: "A name for every column, in order, with commas between." }];
const QUESTIONS = {
  several_sheets: ["Which sheet?", { name: "sheet", label: "Sheet", kind: "choice", alwaysChosen: true }],
  ...Object.fromEntries(COLUMN_CODES.map((code) => [code, COLUMNS])),
  several_patients: ["Whose rows?", { name: "row", label: "This patient's id or name", kind: "text", help: "Only those rows are kept." }],
};

/** Upload a table. If the server refuses it with one of `codes`, ask what it needs to know. */
export function sendAsking(sendFile, path, codes, query = {}) {
  return sendFile(path, query).catch((failure) => {
    if (!codes.includes(failure.code)) throw failure;
    // Over another patient's page, the answer would be hers.
    if (!sendFile.isInView()) throw new Failure(`${failure.message} Drop it there again, and you will be asked`);
    const [question, input] = QUESTIONS[failure.code];
    const title = sendFile.whose ? `${sendFile.whose}: ${question}` : question;
    const others = codes.filter((code) => QUESTIONS[code] !== QUESTIONS[failure.code]);
    const choices = failure.sheets?.map((name) => [name, name]) ?? [];
    const why = failure.sheets ? `The workbook has tables on ${choices.length} sheets.` : failure.message;
    return askWithForm(title, [h("p.muted", why), field({ ...input, choices })], "Add", (given) => sendAsking(sendFile, path, others, { ...query, ...given }));
  });
}

/**
 * `take(send)` handles one file, and uploads it with `send(path, query)`. Of several, each is shown
 * as it arrives. `opened` gets a lone file's result, if the user has stayed. `whose` names its case.
 * Nothing is sent unless `mayTake()` agrees. The zone's `chooseFolder` asks for a folder of slides.
 */
export function dropzone({ title, hint, limit, take, mayTake = () => true, opened = refresh, whose, compact = false }) {
  const place = location.pathname;
  const isInView = () => location.pathname === place;
  const input = h("input.unseen", { type: "file", multiple: true, onchange: () => receive([...input.files]) });
  const zone = h(`label.dropzone${compact ? ".compact" : ""}`, input, icon("upload"), h("div", h("strong", title), h("span", hint)));

  function chooseFolder(suffixes) {
    const pathOf = (file) => file.webkitRelativePath;
    const isSlide = (file) => suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix)) && !/\/\./.test(pathOf(file));
    const chooser = h("input", { type: "file", webkitdirectory: true });
    chooser.onchange = () => {
      const slides = [...chooser.files].filter(isSlide).sort((one, other) => pathOf(one).localeCompare(pathOf(other), "en", { numeric: true }));
      return slides.length ? receive(slides) : toast("That folder holds no slides or pictures.");
    };
    chooser.click();
  }

  async function receive(files) {
    input.value = "";
    if (!files.length || !(await mayTake())) return;
    for (const file of files) {
      const label = whose ? `${file.name}, for ${whose}` : file.name;
      enqueue(file, label, limit, (sendFile) => take(Object.assign(sendFile, { whose, isInView }))).then((result) => {
        if (!result) return;
        if (!isInView()) toast(`Added ${label}.`);
        else if (files.length === 1) opened(result);
        else refresh();
      });
    }
  }

  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    receive([...event.dataTransfer.files]);
  });
  return Object.assign(zone, { chooseFolder });
}
