// The nine cytology scores, and what the model makes of them.

import { h } from "./dom.js";
import { figure, named, percent } from "./words.js";

const VALUES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];

const KEYS = { ...Object.fromEntries(VALUES.map((value) => [value % 10, value])), "-": "" };

/** A key gives the score that has the focus, or else the first that is blank, and moves on to the next. */
export function typeScore(within, event) {
  if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const group = event.target.closest(".score") ?? within.querySelector('.score:has([value=""]:checked)');
  if (!group) return;
  event.preventDefault();
  group.querySelector(`[value="${KEYS[event.key]}"]`).click();
  (group.nextElementSibling ?? group).querySelector(":checked").focus();
}

export const scoreInputs = (scores) => [
  h(".scores", { onkeydown: (event) => typeScore(event.currentTarget, event) }, scores.map(({ name, label, low, high }) =>
    h(".score", { role: "radiogroup", "aria-label": `${label}: 1 is ${low}, 10 is ${high}` },
      h("div", h("strong", label), h("span.hint", `${low} → ${high}`)),
      h(".scale", [...VALUES, ""].map((value) =>
        h("label", { title: value ? null : "Not scored" },
          h("input.unseen", { type: "radio", name, value, checked: !value, "aria-label": value ? `${value}` : "Not scored" }),
          h("span", value || "–"))))))),
  h("p.hint.for-keys", "Or type the scores in a row: 1 to 9, 0 for 10, and - to skip one."),
];

export const asNumbers = (values) => Object.fromEntries(Object.entries(values).map(([name, text]) => [name, text ? Number(text) : null]));

export const driverText = ({ feature, value }) => `${named(feature)} ${value === null ? "missing" : figure(value)}`;

export const drivers = (call) =>
  h(".drivers", call.drivers.map((driver) =>
    h(`.driver.${driver.effect > 0 ? "alert" : "clear"}`,
      h("span", driverText(driver)),
      h("span.bar", { style: { "--share": Math.abs(driver.effect) } }),
      h("span.muted", `${Math.round(Math.abs(driver.effect) * 100)}%`))));

export const gauge = (probability, { benign_below, malignant_above }) =>
  h(".gauge", { role: "img", "aria-label": percent(probability), style: { "--at": probability, "--low": benign_below, "--high": malignant_above } },
    h(".track"), h(".ends", h("span", "Benign"), h("span", "Too close to call"), h("span", "Malignant")));
