// What the viewer's panels share: sliders, the list of keys, and saving in order.

import { h } from "../dom.js";
import { draft } from "../drafts.js";

export function slider(id, label, attributes, show, onInput) {
  const [output, input] = [h("output", { for: id }), h("input", { id, type: "range", step: 0.01, ...attributes })];
  const set = (value) => {
    input.value = value;
    output.value = show(value);
    onInput(value);
  };
  input.addEventListener("input", () => set(input.valueAsNumber));
  return { element: h(".slider", h("label", { for: id }, label), input, output), input, set, value: () => input.valueAsNumber };
}

/** The strength of a map, which the tab remembers. `toggle` hides the map, or brings it back. */
export function opacitySlider(onInput) {
  const strength = draft("opacity");
  const usual = () => strength.read() ?? 0.45;
  const opacity = slider("opacity", "Opacity", { min: 0, max: 1 }, (value) => `${Math.round(value * 100)}%`, (value) => {
    onInput(value);
    if (value) strength.write(value);
  });
  opacity.set(usual());
  return { ...opacity, toggle: () => opacity.set(opacity.value() ? 0 : usual()) };
}

export const keyList = (keys) => h("p.keys", keys.map(([key, text]) => h("span", h("kbd", key), text)));

/** Gives a function that runs work one piece at a time, so that quick changes reach the case in order. */
export function turns() {
  let last = Promise.resolve();
  return (work) => {
    const next = last.then(work);
    last = next.catch(() => {});
    return next;
  };
}
