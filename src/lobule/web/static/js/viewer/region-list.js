// The measurements, and the regions with their verdicts.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, stat } from "../parts.js";
import { figure, named, sentence, tone } from "../words.js";

export function measurements(review) {
  const leftOut = Object.entries(review.left_out_mm2).map(([why, area]) => `${figure(area)} mm² ${named(why).toLowerCase()}`);
  return [
    h(`.finding.${tone(review.signal)}`, h("h2", named(review.signal)), h("p", `${sentence(review.reason)}.`)),
    h(".stats", stat("Tumour area", figure(review.tumour_area_mm2), "mm²"), stat("Largest extent", figure(review.largest_extent_mm), "mm"), stat("Examined", figure(review.tissue_area_mm2), "mm²")),
    leftOut.length > 0 && h("p.hint", `Left out: ${leftOut.join(", ")}.`),
  ];
}

export function regionRow(region, isSelected, jumpTo, judge) {
  const { id } = region;
  const verdict = (code, picture) =>
    button(icon(picture), () => judge(id, code), `square.${code}`,
      { id: `${code}-${id}`, "aria-label": `${named(code)} region ${id}`, title: named(code), "aria-pressed": region.verdict === code });
  return h(`li.region.${region.verdict ?? "open"}`, { "aria-current": isSelected ? "true" : null },
    h("button.jump", { id: `region-${id}`, type: "button", "aria-label": `Go to region ${id}`, onclick: () => jumpTo(id) },
      h("span.number", id),
      h("span", h("strong", `${figure(region.area_mm2)} mm²`), h("span.hint", `${figure(region.extent_mm)} mm across · mean ${region.mean_probability.toFixed(2)}`))),
    verdict("accept", "check"), verdict("reject", "cross"));
}
