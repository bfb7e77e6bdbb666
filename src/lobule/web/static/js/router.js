// Each view has an address. A view is an async function from a context to its elements.

import { Failure, token } from "./api.js";
import { fill, h } from "./dom.js";
import { empty } from "./parts.js";

const main = document.getElementById("view");
let routes, leaving;

export function start(table) {
  routes = table;
  addEventListener("popstate", () => show());
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='/']");
    if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href);
  });
  show(false);
}

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  return show();
}

export const refresh = () => show(false);

/** Record a view's settings in its address. Never a name: the browser keeps addresses. */
export function remember(settings) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(settings)) {
    if (value == null || value === "") address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  history.replaceState(null, "", address);
}

async function show(isNewPlace = true) {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const [pattern, section, title, view] = routes.find(([one]) => one.test(location.pathname));
  const whenShown = [];
  const context = { query: new URLSearchParams(location.search), signal, onShown: (work) => whenShown.push(work) };
  main.setAttribute("aria-busy", true);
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
  fill(main, content).removeAttribute("aria-busy");
  if (isNewPlace) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  for (const work of whenShown) work();
}

const locked = () =>
  empty("lock", "The workbench is locked", "Open the address that lobule serve printed. It holds a token that changes at each start.");
