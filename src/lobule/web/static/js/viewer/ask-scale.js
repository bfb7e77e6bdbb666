// Asking how large a pixel is, in whichever way the user knows it.

import { get, send } from "../api.js";
import { h, refill } from "../dom.js";
import { field, fields, form, submit } from "../form.js";
import { button, confirmed, dialog, iconButton, notice } from "../parts.js";
import { figure } from "../words.js";

const SCANS = [["40×", 0.25], ["20×", 0.5], ["10×", 1], ["5×", 2]];
const number = (name, label, help) => ({ name, label, kind: "number", help });
const text = (name, label, help) => ({ name, label, kind: "text", help });
const WAYS = {
  "Pixel size": [number("mpp", "Microns per pixel", "The buttons give a scanner's usual values. For a camera, choose another way above.")],
  "Field width": [text("field_width", "Width of the field", "Such as 0.55 mm: across the picture, or across the circle of a round view.")],
  Objective: [number("objective", "Objective", "Such as 40. Only for a round view."), number("field_number", "Field number", "The 20 of an eyepiece's 10×/20.")],
  "Known length": [text("length", "Length of the line", "Such as 100 µm, of a scale bar or a stage micrometer.")],
};
const MICROSCOPE = text("microscope", "Keep it for this microscope, as", "Optional. Name the microscope and its objective.");
const DRAW = Symbol();

const inWords = ({ mpp, field_width, objective, field_number }) =>
  mpp ? `${figure(mpp)} µm per pixel` : field_width ? `a field of ${field_width}` : `${objective}×, field number ${field_number}`;

async function mayKeepAs(name) {
  const [old] = await get("/microscopes", { name });
  return !old || confirmed(`Replace ${old.name}?`, `A microscope of that name is kept already, with ${inWords(old.scale)}. Slides that were given its scale keep it.`, "Replace");
}

/** True once a scale has been saved. `attachment()` is the slide as it stands now. */
export async function askScale(path, image, slide, attachment) {
  const microscopes = await get("/microscopes", { side_px: Math.max(...image.bounds.slice(2)) });
  let [way, linePx] = ["Pixel size", null];

  function content(close) {
    const body = h("div");
    const save = (scale) => send("PUT", `${path}/scale`, scale).then(() => close(true));

    async function submitted(values) {
      const [inputs, microscope] = [WAYS[way], values.microscope.trim() || null];
      if (microscope && !(await mayKeepAs(microscope))) return;
      const typed = inputs.map(({ name, kind }) => [name, (kind === "number" ? values[name].replace(",", ".").replace(/[x×]\s*$/i, "") : values[name]).trim() || null]);
      return save({ ...Object.fromEntries(typed), length_px: linePx ?? 0, microscope }).catch((failure) => {
        throw Object.assign(failure, { field: failure.field ?? inputs[0].name });
      });
    }

    function kept(one) {
      const { name, scale, shape } = one;
      async function forget() {
        if (!(await confirmed(`Forget ${name}?`, `It has ${inWords(scale)}. Slides that were given that scale keep it.`, "Forget"))) return;
        await send("DELETE", "/microscopes", undefined, { name });
        microscopes.splice(microscopes.indexOf(one), 1);
        row.remove();
      }
      async function askFirst(failure) {
        if (failure.code !== "other_field") throw failure;
        const isSame = await confirmed(`Is this view ${scale.field_width} wide?`, `${failure.message} If its width differs, every measurement would be wrong.`, `Yes, it is ${scale.field_width} wide`);
        // One that was kept without its view's shape takes this one's, and is not asked about again.
        if (isSame) await save({ ...scale, microscope: shape ? null : name });
      }
      const use = () => save({ kept: name }).catch(askFirst).catch(made.showMistake);
      const row = h(".actions", button([h("span.grow", name), h("span.hint", { "aria-hidden": true }, inWords(scale))], use, "row.grow"), iconButton("bin", `Forget ${name}`, forget));
      return row;
    }

    let made;
    function show(chosen) {
      way = chosen;
      const hasInputs = way !== "Known length" || linePx;
      made = form({ values: { mpp: image.mpp?.[0] ?? "" }, onSubmit: submitted },
        microscopes.length > 0 && h(".rows", h("h3", "Your microscopes"), microscopes.map(kept)),
        h(".ways", Object.keys(WAYS).map((name, n) => button(name, () => show(name), "chip.small", { id: `way-${n}`, "aria-pressed": name === way }))),
        way === "Pixel size" && h(".objectives", SCANS.map(([name, mpp]) => button([h("strong", name), h("span.hint", `${mpp} µm`)], () => (made.element.elements.mpp.value = mpp)))),
        way === "Known length" && notice("plain", h("span.grow", linePx ? `Your line spans ${figure(linePx)} pixels.` : "Mark both ends of a length that you know."), button(linePx ? "Draw again" : "Draw it", () => close(DRAW))),
        hasInputs && [fields(WAYS[way]), field(MICROSCOPE)],
        (attachment().finding?.results || Object.keys(attachment().measures).length > 0) && notice("unsure", "At another scale the slide is analysed anew, and its verdicts and drawn regions are withdrawn."),
        h(".actions", button("Not now", () => close(false)), hasInputs && submit("Analyse")));
      refill(body, made.element);
    }
    show(way);
    return [h("p.muted", "Every measurement depends on it."), body];
  }

  let answer;
  while ((answer = await dialog("What is this slide's scale?", content)) === DRAW) linePx = (await slide.measureOnce()) ?? linePx;
  return answer;
}
