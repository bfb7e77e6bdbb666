// The panel of a slide that has no map of tumour, such as an immunostain.

import { get } from "../api.js";
import { h } from "../dom.js";
import { measuresSection } from "./measures.js";
import { onKeys } from "./slide-map.js";

/** `fitting` is the query for the analyses that fit the slide. */
export async function unmappedPanel(path, slide, fitting, signal) {
  const offered = await get("/analyses", fitting);
  if (signal.aborted) return null;
  const analyses = offered.map((one) => measuresSection(path, one, slide, () => {}));
  onKeys({ c: () => analyses.forEach((one) => one.toggle()) }, signal);
  return {
    elements: [...analyses.map((one) => one.element), h("footer", h("p.hint", "A model's count, not a diagnosis. The case offers it, and records it only when you accept it."))],
    update: (view, attachment) => Promise.all(analyses.map((one) => one.update(view, attachment))),
  };
}
