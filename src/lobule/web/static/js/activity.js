// What the server is doing, and whether it is there. One poll serves every view.

import { Failure, get, token } from "./api.js";
import { fill } from "./dom.js";
import { refresh } from "./router.js";

const [BUSY_MS, CALM_MS] = [300, 1500];
const GONE = "Lobule is not running, so what this page shows may be out of date. Start lobule serve, and open the address that it prints.";
const RESTARTED = "Lobule was started anew. Open the address that it printed, and this tab works again too.";
const listeners = new Map(); // each with the case that it follows
let [polls, timer, isGone] = [0, null, false];

export const isActive = (analysis) => analysis?.state === "waiting" || analysis?.state === "running";

/** `listener` gets all news from now until the view is left; null while the server is gone. */
export function follow(listener, signal, caseId) {
  if (signal.aborted) return;
  listeners.set(listener, caseId);
  signal.addEventListener("abort", () => listeners.delete(listener));
  poll();
}

/** An answer to an earlier poll is dropped: it may be older than what the view has. */
export async function poll() {
  const mine = ++polls;
  clearTimeout(timer);
  if (!token() || document.hidden) return;
  const news = await get("/activity", { case: [...listeners.values()].find(Boolean) }).catch((failure) => failure);
  if (mine !== polls) return;
  const [wasGone, hasFailed] = [isGone, news instanceof Failure];
  const busy = hasFailed ? 0 : news.queue.filter(({ analysis }) => isActive(analysis)).length;
  const isLearning = !hasFailed && isActive(news.learning);
  timer = setTimeout(poll, busy || isLearning ? BUSY_MS : CALM_MS);
  isGone = hasFailed;
  say("server", hasFailed ? ({ 0: GONE, 401: RESTARTED }[news.status] ?? news.message) : "");
  say("busy", busy ? `${busy}` : "");
  say("learning", isLearning ? "1" : "");
  if (wasGone && !isGone) return refresh();
  for (const listener of listeners.keys()) listener(hasFailed ? null : news);
}

function say(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) fill(element, text);
}

document.addEventListener("visibilitychange", poll);
addEventListener("storage", () => (isGone ? poll() : token() && refresh().then(poll))); // another tab has a new token
