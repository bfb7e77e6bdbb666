// A slide's nuclei: their outlines by class when zoomed in, and what they add up to.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { isActive, poll } from "../activity.js";
import { get, send } from "../api.js";
import { h, refill } from "../dom.js";
import { icon } from "../icons.js";
import { button, notice } from "../parts.js";
import { figure, named, sentence } from "../words.js";
import { hatchPattern } from "./heat-layer.js";

const whole = (number) => number.toLocaleString("en");

/** A canvas for each tile in view, so the work is the same for any number of cells. */
function outlineLayer({ map, bounds, topLevel, tilePx, mpp }, path, { colours, coarsest_um }) {
  const coarsest = topLevel - Math.floor(Math.log2(coarsest_um / mpp));
  const layer = L.gridLayer({ tileSize: tilePx, bounds, minZoom: coarsest, zIndex: 4, className: "nuclei", updateWhenZooming: false });
  layer.createTile = ({ x, y, z }, done) => {
    const density = Math.min(devicePixelRatio, 2);
    const canvas = h("canvas", { width: tilePx * density, height: tilePx * density });
    const pen = Object.assign(canvas.getContext("2d"), { lineWidth: z > coarsest ? 1.5 : 1, lineJoin: "round" });
    pen.scale(density, density);
    get(`${path}/cells/${z}/${x}_${y}.json`).then(({ unseen, ...classes }) => {
      if (unseen.length) pen.fillStyle = hatchPattern(pen);
      for (const [left, top, right, bottom] of unseen) pen.fillRect(left, top, right - left, bottom - top);
      for (const [name, outlines] of Object.entries(classes)) {
        pen.strokeStyle = `rgb(${colours[name]})`;
        for (const points of outlines) {
          pen.beginPath();
          for (let at = 0; at < points.length; at += 2) pen.lineTo(points[at], points[at + 1]);
          pen.closePath();
          pen.stroke();
        }
      }
      done(null, canvas);
    }, (failure) => done(failure, canvas));
    return canvas;
  };
  return Object.assign(layer, { zoomIn: () => map.setZoom(Math.max(map.getZoom(), coarsest + 1)) });
}

/** `changed` is called when there are new counts. */
export function cellsSection(path, slide, changed) {
  const element = h("section.stack.tight.cells");
  let [cells, layer, made, isShown, isBusy, updates] = [null, null, null, true, false, 0];
  const measure = (label, kind) => button(label, () => send("POST", `${path}/cells`).then(poll), kind, { id: "count-cells", disabled: isBusy });

  function byClass(counts) {
    const total = Object.values(counts).reduce((sum, count) => sum + count);
    return h("dl.counts", Object.entries(counts).map(([name, count]) => [
      h("dt", h("i", { style: { "border-color": `rgb(${cells.colours[name]})` } }), named(name)),
      h("dd", whole(count)), h("dd.muted", total ? `${Math.round((100 * count) / total)}%` : "–")]));
  }

  function toggle(wanted = !isShown) {
    isShown = wanted;
    if (isShown) layer?.addTo(slide.map);
    else layer?.remove();
    render();
  }

  function render() {
    const heading = h("h2", "Cells");
    if (!cells) return refill(element, h(".toolbar", heading, measure([icon("cells"), "Count the cells"], "small")));
    if (cells.why) return refill(element, heading, notice("unsure", `Cannot assess. ${sentence(cells.why)}.`));
    const { figures, colours } = cells;
    const [share, density] = [figures.epithelial_share_in_tumour, figures.lymphocytes_per_mm2_stroma_in_tumour];
    const isNear = slide.map.getZoom() >= layer.options.minZoom - 0.5;
    refill(element,
      h(".toolbar", heading, isNear || !isShown
        ? button(isShown ? "Hide outlines" : "Show outlines", () => toggle(), "small", { id: "outlines" })
        : button("Zoom in to outlines", layer.zoomIn, "small", { id: "outlines" })),
      byClass(Object.fromEntries(Object.keys(colours).map((name) => [name, figures[`${name}_count`]]))),
      share !== undefined && h("p.hint", `Within tumour, ${Math.round(share * 100)}% of cells are epithelial`, density !== undefined && `, with ${figure(density)} lymphocytes per mm² of stroma`, "."),
      cells.is_outdated && notice("plain", h("span.grow", "The regions have changed, so the report has no figures within tumour."), measure("Update", "small")),
      cells.remarks.map((text) => h("p.hint", text)),
      h("details.more", h("summary", "About these figures"), h("p.hint", cells.caveats)));
  }

  async function update(view, { finding }) {
    const mine = ++updates;
    const found = finding.cells && (await get(`${path}/cells`));
    if (mine !== updates) return;
    const hadCells = Boolean(cells);
    [cells, isBusy] = [found, isActive(view.analysis)];
    if (finding.cells?.results?.id !== made) {
      layer?.remove();
      made = finding.cells?.results?.id;
      layer = made && outlineLayer(slide, path, cells);
    }
    if (cells && !cells.why && !layer) cells = { why: "no nucleus was found" };
    toggle(isShown);
    if (cells || hadCells) changed();
  }

  slide.map.on("zoomend", () => layer && render());
  /** Only for the regions that were counted, which are those of `revision`'s threshold and drawing. */
  const countsIn = (region, revision) => cells?.regions?.[region.id] && cells.revision >= revision && byClass(cells.regions[region.id]);
  return { element, update, toggle: () => toggle(), countsIn };
}
