import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import { badge, button, card, empty, heading, table } from "../parts.js";
import { when } from "../words.js";
import { openDemo } from "./home.js";

const LONGEST_PAGE = 1000;
const SIGN_OFF = { unsigned: "–", signed: "Signed", amended: "Amended", changed: "Changed since signing" };

export const caseTable = (cases) =>
  h(".case-table.stacking", table(["Patient", "Age", "Assessment", "Stage", "Report", "Updated"], cases.map((one) => [
    [h("a.covering", { href: `/cases/${one.id}`, dir: "auto" }, one.name || one.patient_id), h("p.hint.anywhere", [one.name && one.patient_id, one.id, one.specimens > 1 && `${one.specimens} specimens`].filter(Boolean).join(" · "))],
    one.age || "–",
    badge(one.outcome, one.headline),
    one.stage ?? "–",
    SIGN_OFF[one.sign_off],
    h("span.muted", when(one.updated)),
  ])));

export async function caseList({ draft }) {
  const [list, left] = [h(".stack"), draft.read() ?? {}];
  const input = h("input", { type: "search", placeholder: "Search by name, number, notes, stage or file name", "aria-label": "Search", maxlength: 200, value: left.search, autocomplete: "off", spellcheck: "false" });

  function listed(search, { cases, next }) {
    async function showMore() {
      const page = await get("/cases", { search, after: next });
      if (search !== input.value) return;
      const all = [...cases, ...page.cases];
      draft.write({ search, limit: Math.min(all.length, LONGEST_PAGE) });
      fill(list, listed(search, { ...page, cases: all }));
      list.querySelectorAll("a")[cases.length]?.focus();
    }
    const none = search
      ? empty("search", "No case matches", "Every word has to occur in the case.")
      : empty("person", "No cases yet", "Start one, open a slide, or look at an example.", button("Try the demo", openDemo));
    return [card(null, cases.length ? caseTable(cases) : none), next && h(".actions", button("Show more", showMore))];
  }

  const found = async (search, limit) => listed(search, await get("/cases", { search, limit }));
  const search = live(list, () => found(input.value), 150);
  input.addEventListener("input", () => (draft.write({ search: input.value }), search()));
  fill(list, await found(input.value, left.limit));
  return h(".page.stack",
    heading("Cases", null, h("a.button.primary", { href: "/cases/new" }, icon("plus"), "New case")),
    h(".search", icon("search"), input), list);
}
