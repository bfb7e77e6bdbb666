// Browsing the slide folder that was named at start.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { draft } from "./drafts.js";
import { icon } from "./icons.js";
import { button, dialog } from "./parts.js";
import { size } from "./words.js";

const MOST_SHOWN = 200;

export async function folderBrowser(rootName, choose, { tables } = {}) {
  const [element, place] = [h(".folder"), draft("folder")];

  async function open(path) {
    const entries = await get("/folder", { path, tables });
    const parts = path.split("/").filter(Boolean);
    const list = h(".rows");
    const row = (entry) => {
      const isFolder = entry.size_bytes === null;
      const content = [icon(isFolder ? "folder" : tables ? "table" : "slide"), h("span.grow", entry.name), !isFolder && h("span.muted", size(entry.size_bytes))];
      return button(content, () => (isFolder ? enter(entry.path) : choose(entry.path)), "row");
    };
    const show = (text) => {
      const found = entries.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
      fill(list, found.slice(0, MOST_SHOWN).map(row),
        !found.length && h("p.muted", `No ${tables ? "tables" : "slides"} here.`),
        found.length > MOST_SHOWN && h("p.muted", `${found.length - MOST_SHOWN} more: type part of a name to find one.`));
    };
    place.write((element.dataset.path = path));
    show("");
    fill(element,
      h("nav.crumbs", { "aria-label": "Folder" },
        [rootName, ...parts].map((name, depth) => button(name, () => enter(parts.slice(0, depth).join("/")), "quiet"))),
      entries.length > 12 && h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: (event) => show(event.target.value) }),
      list);
  }

  async function enter(path) {
    await open(path);
    element.querySelector(".row, .crumbs :last-child").focus();
  }

  await open(place.read() ?? "").catch(() => open(""));
  return element;
}

/** The path of the slide that was chosen, or nothing. With `wholeAction`, it may be `{ folder }`. */
export async function chooseFromFolder(title, rootName, wholeAction, listing) {
  let choose;
  const browser = await folderBrowser(rootName, (name) => choose(name), listing);
  return dialog(title, (close) => ((choose = close), [browser, h(".actions", button("Cancel", () => close()),
    wholeAction && button(wholeAction, () => close({ folder: browser.dataset.path }), "primary"))]));
}
