// A specimen's slides, pictures and cytology, and the ways to add more.

import { startAnalysis } from "../analysis.js";
import { constant, Failure, mayChangeSigned, send } from "../api.js";
import { h } from "../dom.js";
import { COLUMN_CODES, dropzone, sendAsking } from "../dropzone.js";
import { chooseFromFolder } from "../folder.js";
import { askWithForm } from "../form.js";
import { icon } from "../icons.js";
import { button, card, dialog, points, toast } from "../parts.js";
import { newKey, refresh } from "../router.js";
import { asNumbers, scoreInputs } from "../scores.js";
import { count } from "../words.js";
import { titleOf } from "./case-frame.js";
import { tray } from "./slide-tray.js";

const isSigned = (view) => ["signed", "amended"].includes(view.sign_off);

export async function attachments(view, signal) {
  const about = await constant("/about");
  const path = `/cases/${view.reference}/attachments`;
  const analysed = (added) => added && startAnalysis(view.reference).then(() => added);
  const done = async (added) => (await analysed(added)) && refresh();

  // An upload is long, so the question comes before it.
  const mayTake = () => !isSigned(view) || mayChangeSigned("Attaching a file changes the signed report. Its signed version is kept, and it is preliminary until an amendment is signed.");
  const take = (sendFile) => sendAsking(sendFile, path, ["several_sheets", "several_patients", ...COLUMN_CODES], { amend: isSigned(view) || null }).then(analysed);
  async function enterScores() {
    const [inputs, once] = [scoreInputs((await constant("/classify/form")).scores), newKey()];
    function attach(values) {
      if (inputs.unfinished()) throw new Failure(inputs.unfinished(), 422);
      return send("POST", `${path}/scores`, asNumbers(values), { once });
    }
    return done(await askWithForm("Cytology scores", h("div", { onkeydown: inputs.takeTyping }, inputs.element), "Attach", attach));
  }
  async function link() {
    const chosen = await chooseFromFolder("Attach from the folder", about.folder, "Attach this whole folder");
    if (!chosen) return;
    if (chosen.folder === undefined) return done(await send("POST", `${path}/link`, { path: chosen }));
    const { attached, left_out } = await send("POST", `${path}/folder`, { path: chosen.folder });
    toast(`Attached ${count(attached, "slide")}.`);
    await done(attached);
    if (left_out.length) await dialog("Not attached", (close) => [points(left_out), h(".actions", button("Close", () => close()))]);
  }

  const zone = dropzone({
    title: "Drop slides, pictures or tables", hint: "They are copied. A name such as “A3 Ki67.svs” sets the block and the stain.",
    limit: about.max_slide_bytes, take, mayTake, whose: titleOf(view.case), compact: true,
  });
  return card("Slides and cytology", h(".stack",
    tray(view, signal),
    zone,
    h(".actions",
      button([icon("cells"), "Enter cytology scores"], enterScores),
      button([icon("upload"), "Upload a folder"], () => zone.chooseFolder(about.slide_suffixes)),
      about.folder && button([icon("folder"), "From the folder"], link))));
}
