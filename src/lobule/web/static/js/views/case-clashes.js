// Saving details that somebody else may have changed meanwhile.

import { send } from "../api.js";
import { h } from "../dom.js";
import { button, dialog, table } from "../parts.js";

const value = (text) => (text === null ? h("span.muted", "Blank") : h(".quoted", { dir: "auto" }, text));

const whoseStand = (clashes) =>
  dialog("Someone else changed this case", (close) => [
    h("p.muted", "Nothing was saved yet. Their other changes stay, whichever you choose."),
    h(".clashes", table(["Detail", "Theirs", "Mine"], clashes.map(({ label, author, theirs, yours }) =>
      [label, [value(theirs), h("p.hint", author)], value(yours)]))),
    h(".actions", button("Cancel", () => close()), button("Keep theirs", () => close("theirs")), button("Save mine over it", () => close("mine"), "danger")),
  ]);

/** Gives the case's view, or nothing if the user gave up. Only clashes that were shown are overwritten. */
export const saveDetails = (id, details, revision) =>
  send("PATCH", `/cases/${id}`, details, { revision }).catch(async (failure) => {
    if (!failure.clashes) throw failure;
    const whose = await whoseStand(failure.clashes);
    if (whose === "mine") return saveDetails(id, details, failure.revision);
    return whose && saveDetails(id, failure.unopposed, revision);
  });
