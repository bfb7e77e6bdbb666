// A specimen's attachments, most suspicious first, and stepping from one slide to the next.

import { send } from "../api.js";
import { h } from "../dom.js";
import { draft } from "../drafts.js";
import { icon } from "../icons.js";
import { confirmed, iconButton, synthetic, toast } from "../parts.js";
import { go, refresh } from "../router.js";
import { thumbnail } from "../thumbnail.js";
import { sentence, tone } from "../words.js";
import { editLabel, labelWords } from "./slide-label.js";

const STEPS = { j: 1, k: -1 };

const inOrder = (view) => view.tray.map((number) => view.case.attachments.find((one) => one.number === number));
const slidesOf = (view) => inOrder(view).filter(({ kind }) => kind !== "cytology").map(({ number }) => number);
const addressOf = (view, number) => `/cases/${view.case.id}/slides/${number}`;
const lastSeen = (view) => draft(`tray ${view.reference}`);

function onStep(step, signal) {
  addEventListener("keydown", (event) => {
    const isElsewhere = event.target.matches("textarea, select, input:not([type=range], [type=checkbox], [type=radio], [type=file])") || document.querySelector("dialog");
    const by = STEPS[event.key?.toLowerCase()];
    if (by && !(isElsewhere || event.ctrlKey || event.metaKey || event.altKey || event.repeat)) step(by);
  }, { signal });
}

function consequences(one, { was_signed }, isSigned) {
  return [
    one.link ? "The file stays in your folder." : "Lobule's copy of the file is deleted.",
    was_signed ? "The signed version keeps its results, verdicts and pictures, and prints as before." : "Its results and verdicts are erased.",
    isSigned && "The report is preliminary until an amendment is signed.",
  ].filter(Boolean).join(" ");
}

function place(view, one) {
  const words = view.findings[one.number];
  const { label, found, remarks, is_analysed } = words;
  const [href, isTissue, needsScale] = [addressOf(view, one.number), one.kind !== "cytology", one.finding?.needs_scale];
  const reasons = needsScale ? [] : [...remarks, ...(one.finding?.aspirates ?? []).map((call) => call.reason ?? call.drivers.join(", "))];
  async function remove() {
    const isSigned = ["signed", "amended"].includes(view.sign_off);
    if (!(await confirmed(`Remove ${label.toLowerCase()}?`, consequences(one, words, isSigned), "Remove"))) return;
    await send("DELETE", `/cases/${view.reference}/attachments/${one.number}`, undefined, { amend: isSigned || null });
    await refresh();
  }
  return h(`li.attachment.${tone(one.finding?.signal)}`,
    isTissue ? h("a", { href, tabindex: -1, "aria-hidden": true }, thumbnail(href)) : h(".thumbnail", icon("cells")),
    h(".words", h("strong.anywhere", one.name, " ", one.synthetic && synthetic()),
      h("p.hint", labelWords(view, one)),
      h("p.found", needsScale ? "It states no scale." : is_analysed ? `By the model: ${found}` : sentence(found)),
      reasons.filter(Boolean).map((text) => h("p.hint", sentence(text)))),
    h(".actions",
      isTissue && h("a.button.grow", { href }, needsScale ? "Give its scale" : "View"),
      (isTissue || view.specimens.length > 1) && iconButton("pen", `Label ${label.toLowerCase()}`, async () => (await editLabel(view, one)) && refresh()),
      iconButton("bin", `Remove ${label.toLowerCase()}`, remove)));
}

export function tray(view, signal) {
  const slides = slidesOf(view);
  lastSeen(view).write(slides);
  if (slides.length) onStep((by) => go(addressOf(view, slides.at(by > 0 ? 0 : -1))), signal);
  return view.tray.length > 0 && [
    slides.length > 1 && h("p.hint", "The most suspicious comes first. ", h("span.for-keys", "Press J to open it, and again for each next slide.")),
    h("ol.tray", inOrder(view).map((one) => place(view, one))),
  ];
}

/** A verdict moves a slide within the tray. So that none is skipped, the order is that of the tray as it was last seen. */
export function slideStepper(view, number, signal) {
  const now = slidesOf(view);
  const slides = [...new Set([...(lastSeen(view).read() ?? []), ...now])].filter((one) => now.includes(one));
  if (slides.length < 2) return null;
  lastSeen(view).write(slides);
  const at = slides.indexOf(number);
  const step = (by) => (slides[at + by] ? go(addressOf(view, slides[at + by])) : toast(`This is the specimen's ${by > 0 ? "last" : "first"} slide.`));
  onStep(step, signal);
  return h("nav.stepper", { "aria-label": "Slides of this specimen" },
    iconButton("back", "Previous slide (K)", () => step(-1), { disabled: at === 0 }),
    h("span.muted", `${at + 1} of ${slides.length}`),
    iconButton("forward", "Next slide (J)", () => step(1), { disabled: at === slides.length - 1 }));
}
