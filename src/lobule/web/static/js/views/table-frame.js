// What a table's results and its clusters share.

import { download, Failure, get, send } from "../api.js";
import { h } from "../dom.js";
import { askWithForm, field, form, submit } from "../form.js";
import { icon } from "../icons.js";
import { backTo, button, card, confirmed, heading, iconButton, notice, tabs } from "../parts.js";
import { go, refresh, remember } from "../router.js";
import { count, when } from "../words.js";

const COLUMNS = {
  name: "columns", label: "Columns", kind: "lines",
  help: "With commas between: the columns to use, or a name for every column. Or wbc or wdbc, if they stand in that table's order. It is kept with the table.",
};

export const applySettings = (settings) => (remember(settings), refresh());

export const downloads = (path, query) =>
  [["csv", "CSV"], ["xlsx", "Excel"]].map(([format, text]) => button([icon("download"), text], () => download(path, { ...query, format })));

/** `content(table)` may refuse the table's columns. Then the reason is shown, with a way to name them. */
export async function tableFrame(id, content) {
  const table = await get(`/tables/${id}`);
  const [base, values] = [`/cytology/tables/${id}`, { columns: table.columns ?? "" }];
  async function nameColumns(given) {
    await send("PATCH", `/tables/${id}`, given);
    await applySettings({ decision: null, offset: null });
  }
  async function remove() {
    if (!(await confirmed(`Delete ${table.name}?`, "Lobule's copy is erased. Your own file stays.", "Delete"))) return;
    await send("DELETE", `/tables/${id}`);
    await go("/cytology/tables", { replace: true });
  }
  const body = await content(table).catch((failure) => {
    if (!(failure instanceof Failure && failure.status === 422)) throw failure;
    const settings = form({ values, onSubmit: nameColumns }, field(COLUMNS), h(".actions", submit("Try again")));
    return card(null, h(".stack", notice("unsure", failure.message), settings.element));
  });
  return h(".page.stack",
    h("div", backTo("/cytology/tables", "Tables"),
      heading(table.name, `${count(table.rows, "row")} · added ${when(table.added)}`,
        button("Name the columns", () => askWithForm("What are its columns?", field(COLUMNS), "Save", nameColumns, values)), iconButton("bin", "Delete the table", remove))),
    tabs([[base, "Results"], [`${base}/clusters`, "Clusters"]]),
    body);
}
