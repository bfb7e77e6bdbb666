// A slide under the viewer, with its analysis and review beside it.

import { isActive } from "../activity.js";
import { followCase, startAnalysis, unfinished } from "../analysis.js";
import { Failure, get } from "../api.js";
import { fill, h } from "../dom.js";
import { backTo, button, notice, synthetic } from "../parts.js";
import { refresh, remember } from "../router.js";
import { askScale } from "../viewer/ask-scale.js";
import { isLost, movedSlide } from "../viewer/moved.js";
import { reviewPanel } from "../viewer/review.js";
import { slideMap } from "../viewer/slide-map.js";
import { figure, sentence } from "../words.js";
import { titleOf } from "./case-frame.js";

export async function viewer({ query, signal, onShown }, id, number) {
  const path = `/cases/${id}/slides/${number}`;
  const attachmentIn = (one) => one.case.attachments.find((other) => other.number === Number(number));
  // The case first: if the scale changes between the two, the newer revision is noticed.
  let view = await get(`/cases/${id}`);
  const [attachment, back] = [attachmentIn(view), backTo(`/cases/${id}`, h("bdi", titleOf(view.case)))];
  const image = await get(path).catch((failure) => (isLost(failure) ? failure : Promise.reject(failure)));
  if (image instanceof Failure) return movedSlide(path, id, attachment, back);
  const [stage, status, body] = [h(".stage"), h(".status"), h(".panel-body")];
  let slide, bar, panel;

  async function setScale() {
    if (await askScale(path, image, slide, () => attachmentIn(view))) await startAnalysis(id);
  }

  /** The ruler, the tiles and the regions' numbers all rest on these. */
  const basis = (one) => JSON.stringify([one?.mpp, one?.files.id, panel && one?.finding?.results?.id]);

  async function changed() {
    const now = await get(`/cases/${id}`).catch((failure) => (failure.status === 404 ? null : Promise.reject(failure)));
    if (signal.aborted) return;
    if (!now || basis(attachmentIn(now)) !== basis(attachmentIn(view))) {
      remember({ region: null, threshold: null });
      return refresh();
    }
    view = now;
    await show();
    return view;
  }

  async function show() {
    const { finding } = attachmentIn(view);
    const isMapped = Boolean(finding?.results);
    const waiting = image.mpp && unfinished(view, !isMapped);
    const shown = isActive(view.analysis) && image.mpp ? bar : waiting;
    if (shown !== status.firstChild) fill(status, shown);
    if (isMapped) {
      panel ??= await reviewPanel(path, slide, finding, query, signal);
      if (panel && body.firstChild !== panel.elements[0]) fill(body, panel.elements);
      return panel?.update(view, attachmentIn(view));
    }
    const isRefused = finding && !finding.needs_scale && !isActive(view.analysis);
    if (isRefused) fill(body, notice("unsure", `Cannot assess. ${sentence(view.findings[number].why)}.`));
    else if (image.mpp) fill(body);
    else fill(body, notice("unsure", h("span.grow", "This file states no scale, and the model needs one."), button("Give the scale", setScale, "primary")));
  }

  onShown(async () => {
    slide = slideMap(stage, path, image, query, signal);
    bar = followCase(view, signal, () => first.then(changed));
    const first = show();
    await first;
    if (!image.mpp && !document.querySelector("dialog")) await setScale();
  });
  const [, , width, height] = image.bounds;
  return h(".viewer", stage,
    h("aside.panel", { "aria-label": "Review" },
      h("header", back,
        h("h1", attachment.name, " ", attachment.synthetic && synthetic()),
        h("p.hint", `${figure(width)} × ${figure(height)} px`,
          image.mpp && [" · ", button(`${figure(image.mpp[0])} µm per pixel`, setScale, "link", { title: "Change the scale" })])),
      status, body));
}
