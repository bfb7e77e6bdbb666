// The distance between two clicks or taps. By keyboard, M marks the centre of the view.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { h } from "../dom.js";
import { iconButton, toast } from "../parts.js";
import { figure, length } from "../words.js";

const INK = "#0b3d91";

export function ruler(map, [mppX, mppY], hasScale) {
  const drawing = L.layerGroup().addTo(map);
  const button = iconButton("ruler", "Ruler (M)", () => turn(!isOn()), { "aria-pressed": false });
  const isOn = () => button.ariaPressed === "true";
  let [start, measured] = [null, null];

  function turn(on) {
    button.ariaPressed = on;
    map.getContainer().classList.toggle("measuring", on);
    map.doubleClickZoom[on ? "disable" : "enable"]();
    drawing.clearLayers();
    start = null;
    measured?.();
    measured = null;
    if (on) map.fire("tool", { name: "ruler" });
  }

  function draw(end) {
    const distance = Math.hypot((end.lng - start.lng) * mppX, (end.lat - start.lat) * mppY);
    const label = h("span", hasScale ? length(distance) : `${figure(distance)} px`);
    const layers = [
      L.polyline([start, end], { color: "white", weight: 6, interactive: false }),
      L.polyline([start, end], { color: INK, weight: 2.5, interactive: false }),
      ...[start, end].map((at) => L.circleMarker(at, { radius: 5, color: "white", weight: 2, fillColor: INK, fillOpacity: 1, interactive: false })),
      L.marker(L.latLngBounds(start, end).getCenter(), { icon: L.divIcon({ html: label, className: "distance", iconSize: [0, 0] }), interactive: false, keyboard: false }),
    ];
    drawing.clearLayers();
    for (const layer of layers) drawing.addLayer(layer);
  }

  function mark(at) {
    const isEnd = start !== null;
    start ??= at;
    draw(at);
    if (!isEnd) return;
    measured?.(Math.hypot(at.lng - start.lng, at.lat - start.lat));
    [start, measured] = [null, null];
  }

  /** The length in pixels of the next line, or nothing if the ruler is put down. */
  async function measureOnce() {
    turn(true);
    map.getContainer().focus();
    toast("Mark one end of the known length, then the other.");
    const pixels = await new Promise((resolve) => (measured = resolve));
    if (pixels !== undefined) turn(false);
    return pixels;
  }

  map.on("tool", ({ name }) => name !== "ruler" && turn(false));
  map.on("click", ({ latlng }) => isOn() && mark(latlng));
  map.on("mousemove", ({ latlng }) => start && draw(latlng));
  function markCentre() {
    if (isOn()) mark(map.getCenter());
    else turn(true);
    map.getContainer().focus();
  }
  return { button, isOn, markCentre, measureOnce, stop: () => turn(false) };
}
