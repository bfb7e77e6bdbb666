// Each view has an address. A view is an async function from a context to its elements.

import { Failure, token } from "./api.js";
import { h, refill } from "./dom.js";
import { draft } from "./drafts.js";
import { confirmed, empty } from "./parts.js";

const main = document.getElementById("view");
const lastKeys = new Map(); // by path
// `entry` is the state of the history's entry that is on show: its place, and the key of its drafts.
let routes, entry, leaving, unsaved, asking;

export const newKey = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
const typed = () => draft(`typed ${entry.key}`);
const scrolled = () => draft(`scrolled ${entry.key}`);
const moved = () => stamped(entry.place + 1).place - entry.place;
const keepScroll = () => main.ariaBusy || scrolled().write(scrollY);

function stamped(place) {
  if (!history.state?.key) history.replaceState({ place, key: newKey() }, "");
  return history.state;
}

export function start(table) {
  routes = table;
  entry = stamped(0);
  history.scrollRestoration = "manual"; // the browser would try before the view has its content
  addEventListener("popstate", followHistory);
  addEventListener("pagehide", keepScroll);
  addEventListener("beforeunload", (event) => unsaved?.() && event.preventDefault());
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='/'], a.skip");
    if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.matches(".skip")) main.focus();
    else go(link.href, { resume: link.matches(".back"), carry: link.matches(".one-draft a") });
  });
  show(() => scrollTo(0, scrolled().read() ?? 0));
}

/** `discard` drops this view's draft unasked, and `carry` shares it with the next. With `resume`, the next is as it was last left. */
export async function go(address, { replace = false, discard = false, resume = false, carry = false } = {}) {
  if (discard) typed().drop();
  else if (unsaved?.() && !(await mayLeave())) return;
  const key = (carry && entry.key) || (resume && lastKeys.get(new URL(address, location).pathname)) || newKey();
  history[replace ? "replaceState" : "pushState"]({ place: history.state.place + (replace ? 0 : 1), key }, "", address);
  return arrive();
}

export const refresh = () => show();

/** Record a view's settings in its address. Never a name: the browser keeps addresses. */
export function remember(settings) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(settings)) {
    if (value == null || value === "") address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  history.replaceState(history.state, "", address);
}

async function mayLeave() {
  if (asking) return false;
  asking = true;
  const isDiscarded = await confirmed("Leave without saving?", unsaved(), "Discard and leave");
  asking = false;
  if (isDiscarded) typed().drop();
  else if (moved()) history.go(-moved()); // Back and Forward cannot be refused, only undone
  return isDiscarded;
}

async function followHistory() {
  if (moved() && (!unsaved?.() || (await mayLeave()))) await arrive();
}

function arrive() {
  keepScroll();
  entry = history.state;
  return show(() => {
    scrollTo(0, scrolled().read() ?? 0);
    main.focus({ preventScroll: true });
  });
}

async function show(takePlace) {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const [pattern, section, title, view] = routes.find(([one]) => one.test(location.pathname));
  const whenShown = takePlace ? [takePlace] : [];
  const context = {
    query: new URLSearchParams(location.search),
    signal,
    draft: typed(),
    onShown: (work) => whenShown.push(work),
    /** `warning()` says what leaving would lose, or nothing. */
    guard: (warning) => signal.aborted || (unsaved = warning),
  };
  unsaved = null;
  lastKeys.set(location.pathname, entry.key);
  main.ariaBusy = true;
  let content;
  try {
    if (!token()) throw new Failure("no token", 401);
    content = await view(context, ...location.pathname.match(pattern).slice(1));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    whenShown.length = 0;
    content = h(".page", error.status === 401 ? locked() : empty("search", "This cannot be shown", error.message));
  }
  if (signal.aborted) return;
  document.title = title ? `${title} · Lobule` : "Lobule";
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.pathname === section ? "page" : null;
  refill(main, content);
  main.ariaBusy = null;
  for (const work of whenShown) work();
}

const locked = () =>
  empty("lock", "The workbench is locked", "Open the address that lobule serve printed. It holds a token that changes at each start.");
