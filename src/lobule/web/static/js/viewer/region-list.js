// The measurements, and the regions with their verdicts.

import { source } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, iconButton, stat } from "../parts.js";
import { figure, named, score, sentence, tone } from "../words.js";

export const isDrawn = (region) => region.verdict === "drawn";

/** The model's strongest first, and then those that were drawn. */
export const inOrder = (regions) => regions.toSorted((one, other) => (other.score ?? -1) - (one.score ?? -1));

/** Each picture is fetched once, however often the list is drawn. */
export function closeUps(path) {
  const pictures = new Map();
  return ({ id, close_up }) => {
    const key = `${id} ${close_up}`;
    if (!pictures.has(key)) pictures.set(key, h("img", { src: source(`${path}/close-ups/${close_up.join("_")}.jpg`), alt: "", loading: "lazy" }));
    return pictures.get(key);
  };
}

export function findingBox(review) {
  const answers = { cannot_assess: "Cannot assess", no_decision: `Most probable class: ${review.classes?.predicted}` };
  const answer = answers[review.signal] ?? `${named(review.signal)} for ${review.finds}`;
  const first = review.unreviewed;
  return h(`.finding.${tone(review.signal)}`, h("h2", answer),
    h("p", `${sentence(review.reason)}.`, review.score !== null && ` ${review.regions.some(isDrawn) ? "The model's score is" : "Score"} ${score(review.score)}.`),
    first && first.signal !== review.signal && h("p", `That is on review. The model itself said: ${named(first.signal).toLowerCase()}${first.score === null ? "" : `, score ${score(first.score)}`}.`),
    review.unseen && h("p", h("i.hatch-key"), h("strong", review.unseen)),
    review.notes.map((note) => h("p", note)));
}

export function measurements(review) {
  return [
    findingBox(review),
    h(".stats", stat("Flagged area", figure(review.tumour_area_mm2), "mm²"), stat("Largest extent", figure(review.largest_extent_mm), "mm"), stat("Examined", figure(review.tissue_area_mm2), "mm²")),
    review.weak_area_mm2 > 0 && h("p.hint", `Weaker regions cover another ${figure(review.weak_area_mm2)} mm². One counts as tumour once you accept it.`),
  ];
}

export function regionRow(region, { isSelected, closeUp, below, jumpTo, judge }) {
  const { id } = region;
  const verdict = (code, picture) =>
    button(icon(picture), () => judge(id, code), `square.${code}`,
      { id: `${code}-${id}`, "aria-label": `${named(code)} region ${id}`, title: named(code), "aria-pressed": region.verdict === code });
  return h(`li.region.${region.verdict ?? "open"}`, { "aria-current": isSelected ? "true" : null },
    h("button.jump", { id: `region-${id}`, type: "button", "aria-label": `Go to region ${id}`, onclick: () => jumpTo(id) },
      h("span.close-up", closeUp, h("span.number", id)),
      h("span.grow.anywhere", region.predicted && h("strong.predicted", sentence(region.predicted)),
        region.score === null ? isDrawn(region) && h("strong", "Drawn") : h("strong", `Score ${score(region.score)}`),
        h("span.hint.area", `${figure(region.area_mm2)} mm²`), h("span.hint", `${figure(region.extent_mm)} mm across`))),
    isDrawn(region) ? iconButton("bin", `Erase region ${id}`, () => judge(id, "reject")) : judge && [verdict("accept", "check"), verdict("reject", "cross")],
    below);
}
