// Small pieces that many views share.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { named, tone } from "./words.js";

export const heading = (title, lead, ...actions) =>
  h("header.heading", h("div", h("h1", title), lead && h("p", lead)), h(".actions", actions));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const empty = (picture, title, text, ...more) => h(".empty", icon(picture), h("h2", title), h("p", text), more);
export const badge = (code, text = named(code)) => h(`span.badge.${tone(code)}`, text);
export const synthetic = () => h("span.badge.outline", { title: "Drawn by Lobule. It says nothing about accuracy." }, "Synthetic");
export const notice = (kind, ...content) => h(`.notice.${kind}`, { role: kind === "alert" ? "alert" : null }, content);
export const points = (texts) => texts.length > 0 && h("ul.points", texts.map((text) => h("li", text)));
export const pairs = (rows) => h("dl.pairs", rows.map(([label, value]) => [h("dt", label), h("dd", { dir: "auto" }, value)]));
export const backTo = (href, text) => h("a.back", { href }, icon("back"), text);
export const stat = (label, value, unit) => h(".stat", h("strong", value, unit && h("small", ` ${unit}`)), h("span", label));

export const tabs = (links, current = location.pathname) =>
  h("nav.tabs", links.map(([href, text]) => h("a", { href, "aria-current": href === current ? "page" : null }, text)));

export const table = (header, rows) =>
  h(".scroll", h("table", h("thead", h("tr", header.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));

/** A button that shows that it is busy, and ignores clicks, until `work` is done. */
export function button(content, work, kind = "", attributes = {}) {
  const element = h(`button.button${kind && `.${kind}`}`, { type: "button", ...attributes }, content);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = true;
    try {
      await work();
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

export const iconButton = (picture, label, work, attributes) =>
  button(icon(picture), work, "square", { "aria-label": label, title: label, ...attributes });

export function toast(text) {
  const element = h(".toast", text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), 8000);
}

/** A modal dialog. `content(close)` builds it; the promise gives what `close` was called with. */
export function dialog(title, content) {
  return new Promise((resolve) => {
    const element = h("dialog", { "aria-label": title, onclose: () => close() }, h("h2", title));
    function close(answer) {
      element.close();
      element.remove();
      resolve(answer);
    }
    element.append(h(".stack", content(close)));
    document.body.append(element);
    element.showModal();
  });
}

export const confirmed = (title, text, action) =>
  dialog(title, (close) => [
    h("p", text),
    h(".actions", button("Cancel", () => close(false)), button(action, () => close(true), "danger")),
  ]);
