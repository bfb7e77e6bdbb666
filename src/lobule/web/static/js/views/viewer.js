// A slide under the viewer, with its analysis and review beside it.

import { isActive, poll } from "../activity.js";
import { followCase, startAnalysis, unfinished } from "../analysis.js";
import { Failure, get, send } from "../api.js";
import { fill, h } from "../dom.js";
import { backTo, button, confirmed, notice, synthetic, toast } from "../parts.js";
import { refresh, remember } from "../router.js";
import { askScale } from "../viewer/ask-scale.js";
import { classesPanel } from "../viewer/classes.js";
import { isLost, movedSlide } from "../viewer/moved.js";
import { reviewPanel } from "../viewer/review.js";
import { scorePanel } from "../viewer/score.js";
import { slideMap } from "../viewer/slide-map.js";
import { unmappedPanel } from "../viewer/unmapped.js";
import { figure, sentence } from "../words.js";
import { titleOf } from "./case-frame.js";
import { addressOf } from "./case-specimens.js";
import { editLabel, labelWords } from "./slide-label.js";
import { slideStepper } from "./slide-tray.js";

export async function viewer({ query, signal, onShown }, id, number) {
  const path = `/cases/${id}/slides/${number}`;
  const attachmentIn = (one) => one.case.attachments.find((other) => other.number === Number(number));
  // The case first: if the scale changes between the two, the newer revision is noticed.
  let view = await get(`/cases/${id}`, { slide: number });
  const [attachment, back] = [attachmentIn(view), backTo(addressOf(view), h("bdi", titleOf(view.case)))];
  const image = await get(path).catch((failure) => (isLost(failure) ? failure : Promise.reject(failure)));
  if (image instanceof Failure) return movedSlide(path, id, attachment, back);
  const [stage, status, body] = [h(".stage"), h(".status"), h(".panel-body")];
  let slide, bar, panel;

  /** For a reason that no scale would mend. */
  const isRefused = () => attachmentIn(view).finding?.needs_scale === false;

  async function setScale() {
    if (await askScale(path, image, slide, () => attachmentIn(view))) await startAnalysis(view.reference);
  }

  /** The ruler, the tiles and the regions' numbers all rest on these. */
  const basis = (one) => JSON.stringify([one?.mpp, one?.files.id, one?.block, one?.stain, one?.role, one?.specimen, panel && (one?.finding ?? one?.measures.ihc)?.results?.id]);

  async function changed() {
    const now = await get(`/cases/${id}`, { slide: number }).catch((failure) => (failure.status === 404 ? null : Promise.reject(failure)));
    if (signal.aborted) return;
    if (!now || basis(attachmentIn(now)) !== basis(attachmentIn(view))) {
      remember({ region: null, threshold: null });
      return refresh();
    }
    view = now;
    await show();
    return view;
  }

  async function mapPanel(fitting) {
    const [kept, map, offered] = await Promise.all([get(`${path}/review`), get(`${path}/map`), get("/analyses", fitting)]);
    if (signal.aborted) return null;
    // An earlier release let regions be drawn on a refused picture, and they can still be erased.
    const hasReview = kept.is_reviewable || attachmentIn(view).finding.tissue.drawn.length;
    return hasReview ? reviewPanel(path, slide, { kept, map, offered }, query, signal) : classesPanel(path, slide, { kept, map, offered }, signal);
  }

  /** A slide keeps the map that it has, until its user asks for that of the model in use. */
  function modelNote() {
    const { model, model_sha256 } = attachmentIn(view).finding;
    const note = h("p.hint", `Model: ${model}. Not a diagnosis. `);
    async function again() {
      const { verdicts, drawn } = attachmentIn(view).finding.tissue;
      if (drawn.length || Object.keys(verdicts).length) return toast("Your review rests on this map. To replace the map, withdraw your verdicts and erase what you drew.");
      const text = "Every slide of this specimen that you have not reviewed is analysed again. A signed version keeps its own results.";
      if (await confirmed("Map it with the model in use?", text, "Map it")) await send("POST", `/cases/${view.reference}/analysis`, undefined, { again: true }).then(poll);
    }
    get("/models/in-use").then(({ sha256 }) => sha256 && sha256 !== model_sha256 && note.append(button("Map it with the model in use", again, "link")));
    return note;
  }

  async function show() {
    const { finding, measures } = attachmentIn(view);
    const { found, why, is_analysed, is_due } = view.findings[number];
    const waiting = image.mpp && unfinished(view, is_due);
    const shown = isActive(view.analysis) && image.mpp ? bar : waiting;
    if (shown !== status.firstChild) fill(status, shown);
    if (is_analysed) {
      const fitting = { case: id, slide: number };
      panel ??= await (finding?.results ? mapPanel(fitting)
        : measures.ihc?.results ? scorePanel(path, slide, Number(number), signal) : unmappedPanel(path, slide, fitting, signal));
      if (panel && body.firstChild !== panel.elements[0]) fill(body, panel.elements, finding?.model && modelNote());
      return panel?.update(view, attachmentIn(view));
    }
    if (!is_due) fill(body, notice("plain", `${sentence(found)}. Read it by eye.`));
    else if (isRefused() && !isActive(view.analysis)) fill(body, notice("unsure", `Cannot assess. ${sentence(why)}.`), !image.mpp && h("p.hint", button("Give its scale, and try again", setScale, "link")));
    else if (image.mpp) fill(body);
    else fill(body, notice("unsure", h("span.grow", "This file states no scale, and the model needs one."), button("Give the scale", setScale, "primary")));
  }

  onShown(async () => {
    slide = slideMap(stage, path, image, query, signal);
    bar = followCase(view, signal, () => first.then(changed));
    const first = show();
    await first;
    if (!image.mpp && view.findings[number].is_due && !isRefused() && !document.querySelector("dialog")) await setScale();
  });
  const [, , width, height] = image.bounds;
  return h(".viewer", stage,
    h("aside.panel", { "aria-label": "Review" },
      h("header", h(".toolbar", back, slideStepper(view, Number(number), signal)),
        h("h1", attachment.name, " ", attachment.synthetic && synthetic()),
        h("p.hint", button(labelWords(view, attachment), async () => (await editLabel(view, attachment)) && refresh(), "link", { title: "Change its block, stain or role" })),
        h("p.hint", `${figure(width)} × ${figure(height)} px`,
          image.mpp && [" · ", button(`${figure(image.mpp[0])} µm per pixel`, setScale, "link", { title: "Change the scale" })])),
      status, body));
}
