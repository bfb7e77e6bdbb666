// A case's slides, pictures and cytology, and the ways to add more.

import { startAnalysis } from "../analysis.js";
import { constant, send } from "../api.js";
import { h } from "../dom.js";
import { COLUMN_CODES, dropzone, sendAsking } from "../dropzone.js";
import { chooseFromFolder } from "../folder.js";
import { askWithForm } from "../form.js";
import { icon } from "../icons.js";
import { button, card, confirmed, iconButton, synthetic } from "../parts.js";
import { refresh } from "../router.js";
import { asNumbers, scoreInputs } from "../scores.js";
import { thumbnail } from "../thumbnail.js";
import { count, sentence } from "../words.js";
import { titleOf } from "./case-frame.js";

function line(view, one) {
  const { label, whose, found, why, overruled, measured } = view.findings[one.number];
  const [href, isTissue] = [`/cases/${view.case.id}/slides/${one.number}`, one.kind !== "cytology"];
  const reasons = [one.finding?.signal === "cannot_assess" && !one.finding.needs_scale && why,
    one.finding?.tissue?.unseen,
    ...(one.finding?.tissue?.notes ?? []),
    ...measured,
    overruled && "The pathologist's conclusion overrules this.",
    ...(one.finding?.aspirates ?? []).map((call) => call.reason ?? call.drivers.join(", "))];
  async function remove() {
    if (!(await confirmed(`Remove ${label.toLowerCase()}?`, "Lobule's copy, its results and its verdicts are erased.", "Remove"))) return;
    await send("DELETE", `/cases/${view.case.id}/attachments/${one.number}`);
    await refresh();
  }
  return h(".attachment",
    isTissue ? thumbnail(href) : h(".thumbnail", icon("cells")),
    h(".grow", h("strong", one.name), " ", one.synthetic && synthetic(),
      h("p", one.finding?.needs_scale ? "It states no scale." : one.finding?.model ? `${sentence(whose)}: ${found}` : sentence(found)),
      reasons.filter(Boolean).map((text) => h("p.hint", sentence(text)))),
    isTissue && h("a.button", { href }, one.finding?.needs_scale ? "Give its scale" : "View"),
    iconButton("bin", `Remove ${label.toLowerCase()}`, remove));
}

export async function attachments(view) {
  const about = await constant("/about");
  const path = `/cases/${view.case.id}/attachments`;
  const analysed = (added) => added && startAnalysis(view.case.id).then(() => added);
  const done = async (added) => (await analysed(added)) && refresh();

  const take = (sendFile) => sendAsking(sendFile, path, ["several_sheets", "several_patients", ...COLUMN_CODES]).then(analysed);
  async function enterScores() {
    const { scores } = await constant("/classify/form");
    return done(await askWithForm("Cytology scores", scoreInputs(scores), "Attach", (values) => send("POST", `${path}/scores`, asNumbers(values))));
  }
  async function link() {
    const name = await chooseFromFolder("Attach from the folder", about.folder);
    return name && done(await send("POST", `${path}/link`, { path: name }));
  }

  return card("Attachments", h(".stack",
    view.case.attachments.map((one) => line(view, one)),
    dropzone({ title: "Drop a slide, picture or table", hint: "It is copied into the case.", limit: about.max_slide_bytes, take, whose: titleOf(view.case), compact: true }),
    h(".actions", button([icon("cells"), "Enter cytology scores"], enterScores), about.folder && button([icon("folder"), "From the folder"], link))));
}
