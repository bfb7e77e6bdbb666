// The zooming view. Leaflet's zoom is the tile level, and its lat and lng are pixels down and across.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { source } from "../api.js";
import { h } from "../dom.js";
import { iconButton } from "../parts.js";
import { remember } from "../router.js";
import { wholeSlide } from "../thumbnail.js";
import { ruler } from "./ruler.js";
import { scaleBar } from "./scale-bar.js";

const BEYOND_FULL = 1; // levels of magnification past the scan's own

/** Single keys, except in a dialog. An action that gives false leaves the key its usual meaning. */
export function onKeys(actions, signal) {
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.repeat || document.querySelector("dialog")) return;
    if (action() !== false) event.preventDefault();
  }, { signal });
}

export function slideMap(stage, path, image, query, signal) {
  const [left, top, width, height] = image.bounds;
  const unit = 2 ** -image.top_level;
  const bounds = L.latLngBounds([0, 0], [height, width]);
  const canvas = stage.appendChild(h(".slide", { role: "application", "aria-label": "The slide. Arrow keys move it; plus and minus zoom." }));
  const map = L.map(canvas, {
    crs: { ...L.CRS.Simple, transformation: new L.Transformation(unit, 0, unit, 0) },
    minZoom: Math.min(image.top_level, 8),
    maxZoom: image.top_level + BEYOND_FULL,
    maxBounds: bounds.pad(0.6),
    zoomSnap: 0,
    wheelPxPerZoomLevel: 45,
    wheelDebounceTime: 20,
    zoomControl: false,
    attributionControl: false,
    preferCanvas: true,
  });
  const fit = (animate) => map.fitBounds(bounds, { padding: [16, 16], animate });
  const [x, y, zoom] = (query.get("at") ?? "").split("_").map(parseFloat);
  if (Number.isFinite(x + y + zoom)) map.setView([y, x], zoom);
  else fit(false);

  // The overview lies beneath, so that a move never shows a blank.
  map.createPane("overview").style.zIndex = 100;
  L.imageOverlay(wholeSlide(path, image), bounds, { pane: "overview" }).addTo(map);
  L.tileLayer(source(`${path}/tiles/{z}/{x}_{y}.jpg`), { tileSize: image.tile_px, bounds, maxZoom: 30, maxNativeZoom: image.top_level, updateWhenIdle: false, updateWhenZooming: false })
    .on("tileload", ({ tile }) => {
      // Tiles at the edges are smaller, and Leaflet would stretch them.
      const stretch = parseFloat(tile.style.width) / image.tile_px;
      Object.assign(tile.style, { width: `${tile.naturalWidth * stretch}px`, height: `${tile.naturalHeight * stretch}px` });
    })
    .addTo(map);

  const scale = image.mpp ?? [1, 1];
  const measure = ruler(map, scale, Boolean(image.mpp));
  const tools = stage.appendChild(h(".tools",
    iconButton("plus", "Zoom in", () => map.zoomIn()),
    iconButton("minus", "Zoom out", () => map.zoomOut()),
    iconButton("fit", "Whole slide (0)", () => fit(true)),
    measure.button));
  if (image.mpp) stage.append(scaleBar(map, image));
  onKeys({ 0: () => fit(true), m: measure.markCentre, escape: measure.stop }, signal);

  map.on("moveend", () => {
    const { lat, lng } = map.getCenter();
    if (!signal.aborted) remember({ at: `${Math.round(lng)}_${Math.round(lat)}_${map.getZoom().toFixed(2)}` });
  });
  // Leaflet fails if it is removed in the middle of a zoom, so the last one may finish.
  signal.addEventListener("abort", () => setTimeout(() => map.remove(), 2000));
  return { map, stage, bounds, origin: [left, top], topLevel: image.top_level, tilePx: image.tile_px, mpp: scale[0], tools, isMeasuring: measure.isOn, measureOnce: measure.measureOnce };
}
