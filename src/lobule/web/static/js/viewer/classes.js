// A model's classes: their legend, and the panel of a map that has no tumour to review.

import { h, refill } from "../dom.js";
import { button } from "../parts.js";
import { count, figure, percent, sentence } from "../words.js";
import { keyList, opacitySlider } from "./controls.js";
import { classLayer, hatchLayer } from "./heat-layer.js";
import { measuresSection } from "./measures.js";
import { outlines } from "./outlines.js";
import { closeUps, findingBox, regionRow } from "./region-list.js";
import { onKeys } from "./slide-map.js";

const LISTED = 30;
const KEYS = [["N", "next"], ["P", "previous"], ["H", "class map"], ["C", "cells"], ["M", "measure"]];

export const classLegend = ({ predicted, probabilities, areas_mm2 }, colours) =>
  h("table.class-legend",
    h("thead", h("tr", ["Class", "Probability", "Area, mm²"].map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", colours.map(([name, rgb]) =>
      h("tr", { "aria-current": name === predicted ? "true" : null },
        h("td.anywhere", h("i", { style: { background: `rgb(${rgb})` } }), sentence(name)),
        h("td", percent(probabilities[name])),
        h("td", figure(areas_mm2[name]))))));

/** For a model that only tells classes apart, and for a slide of which nothing was examined. */
export function classesPanel(path, slide, { kept, map, offered }, signal) {
  const analyses = offered.map((one) => measuresSection(path, one, slide, () => {}));
  const [list, closeUpOf] = [h("section.regions"), closeUps(path)];
  const drawn = outlines(slide, (id) => slide.isMeasuring() || select(id));
  let [selected, listed] = [null, LISTED];
  if (map.unseen.length) hatchLayer(slide, map);

  function render() {
    const shown = kept.regions.filter(({ id }, place) => place < listed || id === selected);
    drawn.draw(shown, selected);
    refill(list,
      h(".toolbar", h("h2", "Regions, largest first"), h("span.hint", count(kept.regions.length, "region"))),
      h("ol", shown.map((region) => regionRow(region, { isSelected: region.id === selected, closeUp: closeUpOf(region), jumpTo }))),
      kept.regions.length > shown.length && button("Show more", () => ((listed += LISTED), render()), "small", { id: "more" }));
  }

  function select(id) {
    selected = id;
    render();
    document.getElementById(`region-${id}`).parentElement.scrollIntoView({ block: "nearest" });
  }

  function jumpTo(id) {
    const region = kept.regions.find((one) => one.id === id);
    if (!region) return;
    select(id);
    drawn.jumpTo(region);
  }

  const update = (view, attachment) => Promise.all(analyses.map((one) => one.update(view, attachment)));
  const sections = analyses.map((one) => one.element);
  onKeys({ c: () => analyses.forEach((one) => one.toggle()) }, signal);
  if (!kept.classes) return { elements: [findingBox(kept), ...sections], update };

  const layer = classLayer(slide, map);
  const opacity = opacitySlider((value) => layer.setOpacity(value));
  onKeys({ n: () => jumpTo((selected ?? 0) + 1), p: () => jumpTo(selected - 1), h: opacity.toggle }, signal);
  render();
  const legend = h("section.stack.tight", h("h2", "Classes"), classLegend(kept.classes, map.colours), opacity.element);
  return { elements: [findingBox(kept), legend, ...sections, list, h("footer", keyList(KEYS))], update };
}
