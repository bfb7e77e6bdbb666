// Files on their way to the server, one at a time. They belong to the tab, and to no view.

import { Failure, upload } from "./api.js";
import { fill, h } from "./dom.js";
import { button, notice } from "./parts.js";
import { size } from "./words.js";

const tray = document.getElementById("uploads");
let turn = Promise.resolve();

/** Gives what `take(send)` gave, or nothing. A failure stays on show until it is dismissed. */
export function enqueue(file, label, limit, take) {
  const [text, bar, cancel] = [h("span", `Waiting: ${label}`), h("progress", { "aria-label": "Upload", value: 0 }), new AbortController()];
  const row = tray.appendChild(h(".working", h("div", text, bar), button("Cancel", () => (cancel.abort(), row.remove()))));
  const onProgress = (share) => (share < 1 ? (bar.value = share) : bar.removeAttribute("value"));

  async function sendIt() {
    try {
      if (file.size > limit) throw new Failure(`It is over the limit of ${size(limit)}`);
      fill(text, `Adding ${label}`);
      return await take((path, query) => upload(path, file, query, { onProgress, signal: cancel.signal }));
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      const words = [h("strong", `Not added: ${label}`), h("p", failure.message)];
      const alert = notice("alert", h(".grow", words), button("Dismiss", () => alert.remove()));
      if (!cancel.signal.aborted) row.before(alert);
    } finally {
      row.remove();
    }
  }
  return (turn = turn.then(sendIt, sendIt));
}

addEventListener("beforeunload", (event) => tray.querySelector(".working") && event.preventDefault());
