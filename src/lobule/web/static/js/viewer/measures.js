// An analysis that gives a slide figures, such as its cells: outlines by class when zoomed in, and figures.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { isActive, poll } from "../activity.js";
import { get, send } from "../api.js";
import { h, refill } from "../dom.js";
import { icon } from "../icons.js";
import { button, notice } from "../parts.js";
import { named, sentence } from "../words.js";
import { hatchPattern } from "./heat-layer.js";

const whole = (number) => number.toLocaleString("en");

/** A canvas for each tile in view, so the work is the same for any number of objects. `query()` goes with each request. */
export function outlineLayer({ map, bounds, topLevel, tilePx, mpp }, path, { colours, coarsest_um }, query = () => ({})) {
  const [coarsest, painters] = [topLevel - Math.floor(Math.log2(coarsest_um / mpp)), new Map()];
  const layer = L.gridLayer({ tileSize: tilePx, bounds, minZoom: coarsest, zIndex: 4, className: "nuclei", updateWhenZooming: false });

  function paint(pen, { unseen, ...classes }) {
    pen.clearRect(0, 0, tilePx, tilePx);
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
  }

  layer.createTile = ({ x, y, z }, done) => {
    const density = Math.min(devicePixelRatio, 2);
    const canvas = h("canvas", { width: tilePx * density, height: tilePx * density });
    const pen = Object.assign(canvas.getContext("2d"), { lineWidth: z > coarsest ? 1.5 : 1, lineJoin: "round" });
    let asked = 0;
    pen.scale(density, density);
    painters.set(canvas, async () => {
      const mine = ++asked;
      const found = await get(`${path}/${z}/${x}_${y}.json`, query());
      if (mine === asked) paint(pen, found);
    });
    painters.get(canvas)().then(() => done(null, canvas), (failure) => done(failure, canvas));
    return canvas;
  };
  layer.on("tileunload", ({ tile }) => painters.delete(tile));
  return Object.assign(layer, {
    zoomIn: () => map.setZoom(Math.max(map.getZoom(), coarsest + 1)),
    /** In place, as Leaflet's own `redraw` blanks the tiles meanwhile. */
    repaint: () => Promise.all([...painters.values()].map((repaint) => repaint())),
  });
}

export function countsByClass(counts, colours) {
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  return h("dl.counts", Object.entries(counts).map(([kind, count]) => [
    h("dt", h("i", { style: { "border-color": `rgb(${colours[kind]})` } }), named(kind)),
    h("dd", whole(count)), h("dd.muted", total ? `${Math.round((100 * count) / total)}%` : "–")]));
}

export function outlinesButton({ map }, layer, name, toggle) {
  const [isNear, isShown, id] = [map.getZoom() >= layer.options.minZoom - 0.5, map.hasLayer(layer), `outlines-${name}`];
  return isNear || !isShown
    ? button(isShown ? "Hide outlines" : "Show outlines", toggle, "small", { id })
    : button("Zoom in to outlines", layer.zoomIn, "small", { id });
}

/** `changed` is called when there are new counts. */
export function measuresSection(slidePath, { name, title, action }, slide, changed) {
  const [path, element] = [`${slidePath}/${name}`, h(`section.stack.tight.${name}`)];
  let [measures, layer, made, isShown, isBusy, updates] = [null, null, null, true, false, 0];
  const measure = (label, kind) => button(label, () => send("POST", path).then(poll), kind, { id: `count-${name}`, disabled: isBusy });

  const byClass = (counts) => countsByClass(counts, measures.colours);

  function toggle(wanted = !isShown) {
    isShown = wanted;
    if (isShown) layer?.addTo(slide.map);
    else layer?.remove();
    render();
  }

  function render() {
    const heading = h("h2", title);
    if (!measures) return refill(element, h(".toolbar", heading, measure([icon("cells"), action], "small")));
    if (measures.why) return refill(element, heading, notice("unsure", `Cannot assess. ${sentence(measures.why)}.`));
    refill(element,
      h(".toolbar", heading, layer && outlinesButton(slide, layer, name, () => toggle())),
      layer && byClass(measures.counts),
      measures.highlights.map((text) => h("p.hint", text)),
      measures.is_outdated && notice("plain", h("span.grow", "The regions have changed, so the report has no figures within tumour."), measure("Update", "small")),
      measures.remarks.map((text) => h("p.hint", text)),
      measures.caveats && h("details.more", h("summary", "About these figures"), h("p.hint", measures.caveats)));
  }

  async function update(view, attachment) {
    const [mine, held] = [++updates, attachment.measures[name]];
    const found = held && (await get(path));
    if (mine !== updates) return;
    const hadAny = Boolean(measures);
    [measures, isBusy] = [found, isActive(view.analysis)];
    if (held?.results?.id !== made) {
      layer?.remove();
      made = held?.results?.id;
      layer = made && Object.keys(measures.colours).length ? outlineLayer(slide, path, measures) : null;
    }
    toggle(isShown);
    if (measures || hadAny) changed();
  }

  slide.map.on("zoomend", () => layer && render());
  /** Only for the regions that were counted, which are those of `revision`'s threshold and drawing. */
  const countsIn = (region, revision) => measures?.regions?.[region.id] && measures.revision >= revision && byClass(measures.regions[region.id]);
  return { element, update, toggle: () => toggle(), countsIn };
}
