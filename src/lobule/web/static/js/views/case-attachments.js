// A specimen's slides, pictures and cytology, and the ways to add more.

import { startAnalysis } from "../analysis.js";
import { constant, mayChangeSigned, send } from "../api.js";
import { h } from "../dom.js";
import { COLUMN_CODES, dropzone, sendAsking } from "../dropzone.js";
import { chooseFromFolder } from "../folder.js";
import { askWithForm } from "../form.js";
import { icon } from "../icons.js";
import { button, card, confirmed, dialog, iconButton, points, synthetic, toast } from "../parts.js";
import { refresh } from "../router.js";
import { asNumbers, scoreInputs } from "../scores.js";
import { thumbnail } from "../thumbnail.js";
import { count, sentence } from "../words.js";
import { titleOf } from "./case-frame.js";
import { editLabel, labelWords } from "./slide-label.js";

const isSigned = (view) => ["signed", "amended"].includes(view.sign_off);

function line(view, one) {
  const { label, found, remarks, is_analysed } = view.findings[one.number];
  const [href, isTissue, needsScale] = [`/cases/${view.case.id}/slides/${one.number}`, one.kind !== "cytology", one.finding?.needs_scale];
  const reasons = needsScale ? [] : [...remarks, ...(one.finding?.aspirates ?? []).map((call) => call.reason ?? call.drivers.join(", "))];
  async function remove() {
    const wasSigned = view.case.signatures.some(({ attachments }) => attachments.some(({ number }) => number === one.number));
    const text = wasSigned
      ? "Lobule's copy is erased. The signed version keeps its results, verdicts and pictures, and the report is preliminary until an amendment is signed."
      : "Lobule's copy, its results and its verdicts are erased.";
    if (!(await confirmed(`Remove ${label.toLowerCase()}?`, text, "Remove"))) return;
    await send("DELETE", `/cases/${view.reference}/attachments/${one.number}`, undefined, { amend: wasSigned || null });
    await refresh();
  }
  return h(".attachment",
    isTissue ? thumbnail(href) : h(".thumbnail", icon("cells")),
    h(".grow", h("strong", one.name), " ", one.synthetic && synthetic(),
      h("p.hint", labelWords(view, one)),
      h("p", needsScale ? "It states no scale." : is_analysed ? `By the model: ${found}` : sentence(found)),
      reasons.filter(Boolean).map((text) => h("p.hint", sentence(text)))),
    isTissue && h("a.button", { href }, needsScale ? "Give its scale" : "View"),
    (isTissue || view.specimens.length > 1) && iconButton("pen", `Label ${label.toLowerCase()}`, async () => (await editLabel(view, one)) && refresh()),
    iconButton("bin", `Remove ${label.toLowerCase()}`, remove));
}

export async function attachments(view) {
  const about = await constant("/about");
  const path = `/cases/${view.reference}/attachments`;
  const analysed = (added) => added && startAnalysis(view.reference).then(() => added);
  const done = async (added) => (await analysed(added)) && refresh();

  // An upload is long, so the question comes before it.
  const mayTake = () => !isSigned(view) || mayChangeSigned("Attaching a file changes the signed report. Its signed version is kept, and it is preliminary until an amendment is signed.");
  const take = (sendFile) => sendAsking(sendFile, path, ["several_sheets", "several_patients", ...COLUMN_CODES], { amend: isSigned(view) || null }).then(analysed);
  async function enterScores() {
    const { scores } = await constant("/classify/form");
    return done(await askWithForm("Cytology scores", scoreInputs(scores), "Attach", (values) => send("POST", `${path}/scores`, asNumbers(values))));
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
  return card("Attachments", h(".stack",
    view.case.attachments.map((one) => line(view, one)),
    zone,
    h(".actions",
      button([icon("cells"), "Enter cytology scores"], enterScores),
      button([icon("upload"), "Upload a folder"], () => zone.chooseFolder(about.slide_suffixes)),
      about.folder && button([icon("folder"), "From the folder"], link))));
}
