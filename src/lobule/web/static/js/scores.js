// The nine cytology scores, and what the model makes of them.

import { fill, h } from "./dom.js";
import { figure, named, percent } from "./words.js";

const VALUES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
const TYPED = { ...Object.fromEntries(VALUES.map((value) => [value, value])), "-": "", "?": "" };

/** With nothing between them each digit is a score, and both 10 and a lone 0 are ten. */
const wordsOf = (text) =>
  /[\s,;]/.test(text) ? text.split(/[\s,;]+/).filter(Boolean) : (text.match(/10|./g) ?? []).map((word) => (word === "0" ? "10" : word));

function faultIn(words, count) {
  const stray = words.find((word) => !Object.hasOwn(TYPED, word));
  if (stray) return `“${stray}” is not a score. Each is a whole number from 1 to 10.`;
  return words.length > count ? `That is ${words.length} scores, and there are only ${count}.` : "";
}

/**
 * The scores, to click or to type in a row. One slip in a row would shift all that follow, so
 * `unfinished()` says why there can be no answer until every score has been typed or skipped.
 */
export function scoreInputs(scores) {
  const row = h("input", { id: "score-row", spellcheck: "false", "aria-describedby": "score-row-note", oninput: readRow });
  const mistake = h("p.mistake", { role: "alert" });
  const groups = scores.map(({ name, label, low, high }) =>
    h(".score", { role: "radiogroup", "aria-label": `${label}: 1 is ${low}, 10 is ${high}`, oninput: () => ((row.value = ""), fill(mistake)) },
      h("div", h("strong", label), h("span.hint", `${low} → ${high}`)),
      h(".scale", [...VALUES, ""].map((value) =>
        h("label", { title: value ? null : "Not scored" },
          h("input.unseen", { type: "radio", name, value, checked: !value, "aria-label": value ? `${value}` : "Not scored" }),
          h("span", value || "–"))))));
  const typed = () => wordsOf(row.value.trim());

  function readRow() {
    const fault = faultIn(typed(), scores.length);
    const words = fault ? [] : typed();
    fill(mistake, fault);
    groups.forEach((group, place) => (group.querySelector(`[value="${TYPED[words[place]] ?? ""}"]`).checked = true));
  }

  function unfinished() {
    const words = typed();
    const isShort = words.length > 0 && words.length < scores.length;
    return faultIn(words, scores.length) || (isShort && `${words.length} of ${scores.length} typed. Next is ${scores[words.length].label.toLowerCase()}; type - to skip it.`);
  }

  /** A digit or a paste anywhere else starts the row afresh. */
  function takeTyping(event) {
    const isScore = event.type === "paste" || (/^[\d?-]$/.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey));
    if (!isScore || event.target === row) return;
    row.focus();
    row.select();
  }

  const element = h(".stack",
    h(".field.for-keys", h("label", { for: row.id }, "Type or paste the scores in a row"), row,
      h("div", { id: "score-row-note" }, mistake, h("p.hint", "In the order below, such as 10 1 1 1 2 10 5 4 1. Type - for one that was not scored."))),
    h(".scores", groups));
  return { element, unfinished, takeTyping };
}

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
