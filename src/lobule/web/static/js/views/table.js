import { get, send } from "../api.js";
import { h, refill } from "../dom.js";
import { badge, button, card, notice, table } from "../parts.js";
import { remember } from "../router.js";
import { driverText } from "../scores.js";
import { called, figure, named, percent, sentence, tone } from "../words.js";
import { applySettings, downloads, tableFrame } from "./table-frame.js";

const PAGE = 50;
const ERRORS = [["", "Use the model's own thresholds"], ...[1, 5, 10, 20].map((n) => [`${n / 100}`, `Accept up to ${n}% error in a case`])];

const limit = (probability) => `${figure(probability * 100)}%`;

const row = (call) => [
  h("strong.anywhere", call.id),
  call.probability === null ? "–" : h(`.driver.short.${tone(call.decision)}`, h("span", percent(call.probability)), h("span.bar", { style: { "--share": call.probability } })),
  badge(call.decision, called(call)),
  [call.drivers.map(driverText).join(" · "), call.reason && h("p.hint", sentence(call.reason))],
];

export function tableResults({ query, signal }, id) {
  const element = h(".stack");
  let accept_error;

  async function choose(event) {
    await send("PUT", `/tables/${id}/accepted-error`, undefined, { accept_error: event.target.value }).finally(() => applySettings({ decision: null, offset: null }));
  }
  const strictness = () => h("select", { id: "accepted-error", "aria-label": "Accepted error", style: { width: "auto" }, onchange: choose },
    ERRORS.map(([value, text]) => h("option", { value, selected: Number(value) === accept_error }, text)));

  async function show(decision, offset) {
    const page = await get(`/tables/${id}/calls`, { accept_error, decision, offset, limit: PAGE });
    if (signal.aborted) return;
    const total = Object.values(page.counts).reduce((sum, number) => sum + number, 0);
    const end = Math.min(offset + PAGE, page.matching);
    const filter = (code, text, number) =>
      button([text, h("strong", number.toLocaleString("en"))], () => show(code, 0), `chip.${tone(code)}`, { id: `only-${code}`, "aria-pressed": code === decision });
    if (element.isConnected) remember({ decision, offset: offset || null });
    refill(element,
      h(".toolbar",
        h(".actions", filter(null, "All", total), Object.entries(page.counts).map(([code, number]) => filter(code, named(code), number))),
        h(".actions", strictness(), downloads(`/tables/${id}/calls/export`, { accept_error, decision }))),
      h("p.hint", `A case is called benign under a probability of ${limit(page.thresholds[0])}, and malignant over ${limit(page.thresholds[1])}.`),
      page.notes.map((note) => notice("plain", note)),
      card(null, h(".stacking", table(["Case", "Probability of malignancy", "Decision", "What drove it, or why there is no answer"], page.calls.map(row)))),
      h(".toolbar", h("p.hint", `Model ${page.model}.`),
        page.matching > PAGE && h(".actions", h("span.muted", `${offset + 1} to ${end} of ${page.matching.toLocaleString("en")}`),
          button("Previous", () => turn(decision, Math.max(0, offset - PAGE)), "", { id: "previous", disabled: !offset }),
          button("Next", () => turn(decision, end), "", { id: "next", disabled: end === page.matching }))));
    return element;
  }

  async function turn(decision, offset) {
    await show(decision, offset);
    element.scrollIntoView();
  }

  return tableFrame(id, (kept) => {
    accept_error = kept.accept_error;
    return show(query.get("decision"), Number(query.get("offset")));
  });
}
