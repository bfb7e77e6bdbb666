// A case's analysis: its progress while it runs, and why it stopped if it did.

import { follow, isActive, poll } from "./activity.js";
import { send } from "./api.js";
import { h } from "./dom.js";
import { button, notice } from "./parts.js";
import { refresh } from "./router.js";
import { sentence } from "./words.js";

const PAUSED = { message: "Paused until Lobule is started again", done: 0, total: 2 };

export const startAnalysis = (id) => send("POST", `/cases/${id}/analysis`).then(poll);
export const cancelAnalysis = (id) => send("DELETE", `/cases/${id}/analysis`).then(poll);

/** A bar whose `show` takes an analysis, or nothing while the server is gone. */
export function progress(cancel, title) {
  const [text, bar] = [h("span", { role: "status" }), h("progress", { "aria-label": "Analysis" })];
  function show(analysis) {
    const { message, done, total } = analysis ?? PAUSED;
    if (text.textContent !== sentence(message)) text.textContent = sentence(message);
    if (total > 1 || analysis.state === "waiting") bar.value = done / (total || 1);
    else bar.removeAttribute("value");
  }
  return { element: h(".working", h("div", title, text, bar), button("Cancel", cancel)), show };
}

/**
 * Keeps a view of a case true. `changed` is called when the case is edited anywhere, and when its
 * analysis starts or ends. It gives the view that is now on show, unless it has replaced it.
 */
export function followCase(view, signal, changed = refresh) {
  const { id } = view.case;
  const bar = progress(() => cancelAnalysis(id));
  let isChanging = false;
  bar.show(view.analysis);
  follow(async (news) => {
    if (!news || isActive(news.analysis)) bar.show(news?.analysis);
    const stateOf = ({ analysis }) => (isActive(analysis) ? "active" : analysis?.state);
    if (!news || isChanging || (news.revision === view.revision && stateOf(news) === stateOf(view))) return;
    isChanging = true;
    view = (await changed().finally(() => (isChanging = false))) ?? view;
  }, signal, id);
  return bar.element;
}

/** The reason why something waits for its analysis, and a button to start it; or nothing. */
export function unfinished({ reference: id, analysis }, isWaiting) {
  const hasStopped = ["interrupted", "elsewhere", "failed"].includes(analysis.state) || (isWaiting && analysis.message);
  if (!isWaiting && !hasStopped) return null;
  const isOnlyNews = analysis.state === "failed" && !isWaiting;
  const action = isOnlyNews ? button("Dismiss", () => cancelAnalysis(id)) : button(hasStopped ? "Run it again" : "Analyse", () => startAnalysis(id), "primary");
  return notice(hasStopped ? "unsure" : "plain", h("span.grow", sentence(analysis.message) || "Not analysed yet."), action);
}

export function analysisPanel(view, isWaiting, signal) {
  const bar = followCase(view, signal);
  return isActive(view.analysis) ? bar : unfinished(view, isWaiting);
}
