// Drawing a region: in one stroke, or corner by corner. By keyboard, D marks the centre of the view.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { h } from "../dom.js";
import { button, iconButton } from "../parts.js";
import { onKeys } from "./slide-map.js";

const [STEP_PX, CLOSING_PX] = [4, 12];

/** `drawn` gets the corners, in level-0 pixels. */
export function pen({ map, stage, tools, origin }, signal, drawn) {
  const canvas = map.getContainer();
  const line = L.polyline([], { color: "#a3123a", weight: 3, interactive: false }).addTo(map);
  const dots = L.layerGroup().addTo(map);
  const tool = tools.appendChild(iconButton("pen", "Draw a missed region (D)", () => turn(!isOn()), { "aria-pressed": false }));
  const help = h(".pen-help", h("span", "Draw around the region, or mark its corners."), button("Done", finish, "small.primary"), button("Cancel", () => turn(false), "small"));
  const isOn = () => tool.ariaPressed === "true";
  const gap = (one, other) => map.latLngToLayerPoint(one).distanceTo(map.latLngToLayerPoint(other));
  let [corners, stroke] = [[], null]; // `stroke` is what the pointer has passed since it went down

  function turn(on) {
    if (on) map.fire("tool", { name: "pen" });
    tool.ariaPressed = on;
    canvas.classList.toggle("drawing", on);
    for (const handler of [map.dragging, map.doubleClickZoom]) handler[on ? "disable" : "enable"]();
    if (on) stage.append(help);
    else help.remove();
    [corners, stroke] = [[], null];
    line.setLatLngs([]);
    dots.clearLayers();
  }

  function finish() {
    const points = corners.map(({ lat, lng }) => [lng + origin[0], lat + origin[1]]);
    turn(false);
    return points.length ? drawn(points) : null;
  }

  function mark(at) {
    if (corners.length > 2 && gap(at, corners[0]) < CLOSING_PX) return finish();
    line.setLatLngs((corners = [...corners, at]));
    dots.addLayer(L.circleMarker(at, { radius: 4, color: "white", weight: 2, fillColor: "#a3123a", fillOpacity: 1, interactive: false }));
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (!isOn() || event.button) return;
    stroke = event.isPrimary ? [map.mouseEventToLatLng(event)] : null; // two fingers zoom
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const at = stroke && map.mouseEventToLatLng(event);
    if (!at || gap(at, stroke.at(-1)) < STEP_PX) return;
    stroke.push(at);
    line.setLatLngs([...corners, ...stroke]);
  });
  canvas.addEventListener("pointerup", () => {
    const passed = stroke;
    stroke = null;
    if (!passed) return;
    if (passed.every((at) => gap(at, passed[0]) < CLOSING_PX)) return mark(passed[0]);
    corners.push(...passed);
    finish();
  });
  map.on("tool", ({ name }) => name !== "pen" && isOn() && turn(false));
  onKeys({
    d: () => (isOn() ? mark(map.getCenter()) : turn(true), canvas.focus()),
    enter: () => isOn() && document.activeElement === canvas && finish(),
    escape: () => isOn() && turn(false),
  }, signal);
  return { isOn };
}
