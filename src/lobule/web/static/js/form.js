// A form drawn from the server's description of its inputs. The server alone judges the values.

import { Failure } from "./api.js";
import { fill, h } from "./dom.js";
import { button, dialog } from "./parts.js";
import { sentence } from "./words.js";

function control(input, id) {
  const attributes = { id, name: input.name, "aria-describedby": `${id}-note`, "aria-required": input.required };
  if (input.kind === "lines") return h("textarea", { ...attributes, rows: 3, dir: "auto", spellcheck: "false" });
  const options = input.choices.map(([value, text]) => h("option", { value }, sentence(text)));
  if (input.kind === "choice") {
    const usual = input.choices.find(([value]) => value === input.default)?.[1];
    const blank = h("option", { value: "" }, usual ? `${sentence(usual)} (assumed)` : "Not given");
    return h("select", attributes, !input.alwaysChosen && blank, options);
  }
  // A text box even for numbers, so that "2,5" or "2.4 cm" reaches the server as it was typed.
  const inputmode = input.kind === "number" && !options.length ? "decimal" : null;
  return [
    h("input", { ...attributes, inputmode, placeholder: input.default, list: options.length ? `${id}-words` : null, spellcheck: "false" }),
    options.length > 0 && h("datalist", { id: `${id}-words` }, options),
  ];
}

export function field(input) {
  const id = `field-${input.name}`;
  return h(`.field.${input.kind}`,
    h("label", { for: id }, input.label, input.unit && h("span.unit", input.unit), input.required && h("span.needed", "needed")),
    control({ choices: [], ...input }, id),
    h("div", { id: `${id}-note` }, h("p.mistake", { role: "alert" }), input.help && h("p.hint", input.help)));
}

export const fields = (inputs) => h(".fields", inputs.map(field));

/** Inputs that few need fold away, unless one of them holds a value. */
export function foldedFields(inputs, values) {
  const rare = inputs.filter((input) => input.advanced);
  return [
    fields(inputs.filter((input) => !input.advanced)),
    rare.length > 0 && h("details.more", { open: rare.some(({ name }) => values[name]) }, h("summary", "More"), fields(rare)),
  ];
}

export function form({ values = {}, onInput, onSubmit }, ...content) {
  const general = h("p.mistake", { role: "alert" });
  const element = h("form.stack", { novalidate: true, autocomplete: "off" }, content, general);
  const read = () => Object.fromEntries(new FormData(element));
  for (const [name, value] of Object.entries(values)) {
    const input = element.elements.namedItem(name);
    if (input) input.value = value;
  }

  function clearMistakes() {
    for (const note of element.querySelectorAll(".mistake")) fill(note);
    for (const input of element.elements) input.ariaInvalid = null;
  }

  /** Show a failure at its field, and return that field. */
  function showMistake(failure) {
    if (!(failure instanceof Failure)) throw failure;
    const input = failure.field && element.elements.namedItem(failure.field);
    if (!input) return fill(general, failure.message);
    input.ariaInvalid = true;
    fill(input.closest(".field").querySelector(".mistake"), failure.message);
    for (let fold = input; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    return input;
  }

  function markUnsaved(changes) {
    for (const input of element.elements) input.closest(".field")?.classList.toggle("unsaved", input.name in changes);
  }

  element.addEventListener("input", () => onInput?.(read()));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = true;
    clearMistakes();
    try {
      await onSubmit?.(read());
    } catch (failure) {
      const place = showMistake(failure);
      place.scrollIntoView({ block: "center" });
      place.focus();
    } finally {
      element.ariaBusy = null;
    }
  });
  return { element, read, clearMistakes, showMistake, markUnsaved };
}

/** A form in a dialog. The promise gives what `work(values)` gave, or nothing if it was cancelled. */
export const askWithForm = (title, content, action, work, values) =>
  dialog(title, (close) =>
    form({ values, onSubmit: async (given) => close(await work(given)) }, content, h(".actions", button("Cancel", () => close()), submit(action))).element);

export const submit = (text, kind = "primary") => h(`button.button.${kind}`, { type: "submit" }, text);
