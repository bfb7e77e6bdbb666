// A calculator's result, with how it was reached.

import { curves, ladder } from "./charts.js";
import { h } from "./dom.js";
import { pairs, points, table } from "./parts.js";

const SCALES = {
  stage: ["stage", ["0", "IA", "IB", "IIA", "IIB", "IIIA", "IIIB", "IIIC", "IV"]],
  grade: ["total_score", [3, 4, 5, 6, 7, 8, 9]],
  npi: ["npi_group", ["excellent", "good", "moderate I", "moderate II", "poor", "very poor"]],
  rcb: ["rcb_class", ["pCR", "RCB-I", "RCB-II", "RCB-III"]],
};

export function calculation(result, { explained = true } = {}) {
  const [value, steps] = SCALES[result.calculator] ?? [];
  const assumed = Object.entries(result.assumed);
  return h(".calculation.stack",
    h("div", h("p.eyebrow", result.title), h("p.headline", result.headline)),
    steps && ladder(steps, result.values[value]),
    result.chart && curves(result.chart),
    result.table.length > 0 && table(result.table[0], result.table.slice(1)),
    points(result.notes),
    h("details.more", { open: explained }, h("summary", "How this was reached"),
      h(".stack", points(result.steps), assumed.length > 0 && h("div", h("h3", "Assumed"), pairs(assumed)), h("p.hint", result.source))));
}
