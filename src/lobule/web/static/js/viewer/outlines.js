// The regions' outlines and numbers on the slide.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { h } from "../dom.js";

const STYLES = { accept: { color: "#a3123a" }, reject: { color: "#55505e", dashArray: "3 6" }, drawn: { color: "#a3123a" }, null: { color: "#181224" } };
const NUMBERED = 30;

/** The regions come in the order of the list, whose first are numbered. */
export function outlines({ map, origin, topLevel }, select) {
  const group = L.layerGroup().addTo(map);
  const corners = (ring) => ring.map(([x, y]) => [y - origin[1], x - origin[0]]);
  return {
    draw(regions, selected) {
      group.clearLayers();
      for (const [rank, region] of regions.entries()) {
        const [rings, isSelected] = [region.rings.map(corners), region.id === selected];
        if (isSelected) group.addLayer(L.polygon(rings, { color: "white", weight: 7, fill: false, interactive: false }));
        const style = { ...STYLES[region.verdict], weight: isSelected ? 3 : 1.75, fillOpacity: 0 };
        group.addLayer(L.polygon(rings, style).on("click", () => select(region.id)));
        if (rank >= NUMBERED && !isSelected) continue;
        const highest = rings[0].reduce((best, corner) => (corner[0] < best[0] ? corner : best));
        const icon = L.divIcon({ html: h("span", region.id), className: `region-number ${region.verdict ?? ""}`, iconSize: [0, 0] });
        group.addLayer(L.marker(highest, { icon, interactive: false, keyboard: false }));
      }
    },
    jumpTo(region) {
      const options = { padding: [70, 70], maxZoom: topLevel, duration: 0.6, animate: !matchMedia("(prefers-reduced-motion)").matches };
      map.flyToBounds(corners(region.rings[0]), options);
    },
  };
}
