// A case's analysis: its progress while it runs, and why it stopped if it did.

import { get, send } from "./api.js";
import { h } from "./dom.js";
import { button, notice } from "./parts.js";
import { refresh } from "./router.js";
import { sentence } from "./words.js";

const POLL_MS = 300;

export const isActive = ({ state }) => state === "waiting" || state === "running";
export const startAnalysis = (id) => send("POST", `/cases/${id}/analysis`);

/** Calls `ended` when the analysis is over, unless the view was left first. */
export function progress(id, analysis, signal, ended) {
  const [text, bar] = [h("span", { role: "status" }), h("progress", { "aria-label": "Analysis" })];
  async function follow(now) {
    if (signal.aborted) return;
    if (!isActive(now)) return ended();
    if (text.textContent !== sentence(now.message)) text.textContent = sentence(now.message);
    if (now.total > 1) bar.value = now.done / now.total;
    else bar.removeAttribute("value");
    setTimeout(async () => signal.aborted || follow(await get(`/cases/${id}/analysis`)), POLL_MS);
  }
  follow(analysis);
  return h(".working", h("div", text, bar), button("Cancel", () => send("DELETE", `/cases/${id}/analysis`)));
}

/** Nothing if all is analysed; otherwise the progress, or the reason and a button to start. */
export function analysisPanel({ case: { id }, analysis }, isWaiting, signal, changed = refresh) {
  if (isActive(analysis)) return progress(id, analysis, signal, changed);
  const hasStopped = ["interrupted", "elsewhere"].includes(analysis.state) || (isWaiting && analysis.message);
  if (!isWaiting && !hasStopped) return null;
  const start = button(hasStopped ? "Run it again" : "Analyse", () => startAnalysis(id).then(changed), "primary");
  return notice(hasStopped ? "unsure" : "plain", h("span.grow", sentence(analysis.message) || "Not analysed yet."), start);
}
