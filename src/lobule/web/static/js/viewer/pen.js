// Drawing a region: in one stroke, or corner by corner. By keyboard, D marks the centre of the view.
// An outline stays, even through a reload, until the case holds it or it is cancelled.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { Failure } from "../api.js";
import { fill, h } from "../dom.js";
import { draft } from "../drafts.js";
import { button, iconButton } from "../parts.js";
import { onKeys } from "./slide-map.js";

const [STEP_PX, CLOSING_PX, SLIP_PX] = [4, 12, 48];
const MISSED = { label: "Draw a missed region (D)", help: "Draw around the region, or mark its corners.", ink: "#a3123a" };

/** Whether a path on the screen goes round something, as a slip of the hand or a side of a region does not. */
function isLoop(points) {
  const [first, last] = [points[0], points.at(-1)];
  const length = points.reduce((sum, at, n) => sum + at.distanceTo(points[n - 1] ?? at), 0);
  return length > SLIP_PX && first.distanceTo(last) < 0.75 * length;
}

/**
 * `drawn` gets the corners in level-0 pixels and the name of their kind, and tells whether they were saved.
 * `kinds` has what may be drawn, by name. The first is the one that the tool and the key take up.
 */
export function pen({ map, stage, origin }, path, signal, drawn, kinds = { missed: MISSED }) {
  const [canvas, unsaved, [usual]] = [map.getContainer(), draft(`outline ${path}`), Object.keys(kinds)];
  const line = L.polyline([], { weight: 3, interactive: false }).addTo(map);
  const dots = L.layerGroup().addTo(map);
  const tool = iconButton("pen", kinds[usual].label, () => turn(isOn() ? null : usual), { "aria-pressed": false });
  const [words, mistake] = [h("span"), h("p.mistake", { role: "alert" })];
  const help = h(".pen-help", words, button("Done", finish, "small.primary"), button("Undo", undo, "small"), button("Cancel", () => turn(null), "small"), mistake);
  const isOn = () => kind !== null;
  const onScreen = (at) => map.latLngToLayerPoint(at);
  const gap = (one, other) => onScreen(one).distanceTo(onScreen(other));
  // `steps` has the points of each click or stroke so far, and `stroke` those of the one under way.
  let [kind, steps, stroke, isSaving] = [null, [], null, false];

  function turn(name, kept = []) {
    if (name) map.fire("tool", { name: "pen" });
    [kind, stroke] = [name, null];
    tool.ariaPressed = isOn();
    canvas.classList.toggle("drawing", isOn());
    for (const handler of [map.dragging, map.doubleClickZoom]) handler[isOn() ? "disable" : "enable"]();
    if (name) stage.append(help);
    else help.remove();
    fill(words, kinds[name]?.help);
    show(kept);
  }

  function show(latest) {
    const color = kinds[kind]?.ink;
    steps = latest;
    if (steps.length) unsaved.write({ kind, steps });
    else unsaved.drop();
    fill(mistake);
    line.setStyle({ color }).setLatLngs(steps.flat());
    dots.clearLayers();
    for (const [at] of steps) dots.addLayer(L.circleMarker(at, { radius: 4, color: "white", weight: 2, fillColor: color, fillOpacity: 1, interactive: false }));
  }

  function undo() {
    if (!isSaving) show(steps.slice(0, -1));
  }

  async function finish() {
    const corners = steps.flat().map(({ lat, lng }) => [lng + origin[0], lat + origin[1]]);
    if (isSaving) return;
    if (!corners.length) return turn(null);
    isSaving = true;
    try {
      if (await drawn(corners, kind)) turn(null);
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      fill(mistake, `${failure.message} Your outline is still here: press Done to save it.`);
    } finally {
      isSaving = false;
    }
  }

  const closesAt = (at) => steps.flat().length > 2 && gap(at, steps[0][0]) < CLOSING_PX;

  function mark(at) {
    if (closesAt(at)) return finish();
    if (!isSaving) show([...steps, [at]]);
  }

  function take(passed) {
    const goesRound = isLoop(passed.map(onScreen));
    if (!goesRound && passed.every((at) => gap(at, passed[0]) < SLIP_PX)) return (show(steps), mark(passed[0]));
    const isWhole = !steps.length && goesRound;
    show([...steps, passed]);
    if (isWhole || closesAt(passed.at(-1))) finish();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (!isOn() || isSaving || event.button) return;
    stroke = event.isPrimary ? [map.mouseEventToLatLng(event)] : null; // two fingers zoom
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const at = stroke && map.mouseEventToLatLng(event);
    if (!at || gap(at, stroke.at(-1)) < STEP_PX) return;
    stroke.push(at);
    line.setLatLngs([...steps.flat(), ...stroke]);
  });
  canvas.addEventListener("pointerup", () => {
    const passed = stroke;
    stroke = null;
    if (passed) take(passed);
  });
  map.on("tool", ({ name }) => name !== "pen" && isOn() && turn(null));
  onKeys({
    d: () => (isOn() ? mark(map.getCenter()) : turn(usual), canvas.focus()),
    enter: () => isOn() && document.activeElement === canvas && finish(),
    backspace: () => isOn() && undo(),
    escape: () => isOn() && turn(null),
  }, signal);

  const left = unsaved.read();
  if (left && left.kind in kinds) turn(left.kind, left.steps);
  return { tool, isOn, start: (name) => (turn(name, steps), canvas.focus()) };
}
