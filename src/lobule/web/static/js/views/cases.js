import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import { badge, button, card, empty, heading, table } from "../parts.js";
import { when } from "../words.js";
import { openDemo } from "./home.js";

const LONGEST_PAGE = 1000;
const SIGN_OFF = { unsigned: "Not signed", signed: "Signed", amended: "Amended", changed: "Changed since signing" };

export const caseTable = (cases) =>
  h(".case-table.stacking", table(["Patient", "Age", "Assessment", "Stage", "Report", "Updated"], cases.map((one) => [
    [h("a.covering", { href: `/cases/${one.id}`, dir: "auto" }, one.name || one.patient_id), h("p.hint.anywhere", [one.name && one.patient_id, one.id, one.specimens > 1 && `${one.specimens} specimens`].filter(Boolean).join(" · "))],
    one.age || "–",
    badge(one.outcome, one.headline),
    one.stage ?? "–",
    SIGN_OFF[one.sign_off],
    h("span.muted", when(one.updated)),
  ])));

function none({ search, unsigned }) {
  if (search) return empty("search", "No case matches", "Every word has to occur in the case.");
  if (unsigned) return empty("check", "No case awaits a signature", "Every specimen is signed, and has not changed since.");
  return empty("person", "No cases yet", "Start one, open a slide, or look at an example.", button("Try the demo", openDemo));
}

export async function caseList({ draft }) {
  const [list, left] = [h(".stack"), draft.read() ?? {}];
  const input = h("input", { type: "search", placeholder: "Search by name, number, notes, stage or file name", "aria-label": "Search", maxlength: 200, value: left.search, autocomplete: "off", spellcheck: "false" });
  const awaiting = h("input", { type: "checkbox", checked: left.unsigned });
  const wanted = () => ({ search: input.value, unsigned: awaiting.checked || null });

  function listed(asked, { cases, next }) {
    async function showMore() {
      const page = await get("/cases", { ...asked, after: next });
      if (JSON.stringify(asked) !== JSON.stringify(wanted())) return;
      const all = [...cases, ...page.cases];
      draft.write({ ...asked, limit: Math.min(all.length, LONGEST_PAGE) });
      fill(list, listed(asked, { ...page, cases: all }));
      list.querySelectorAll("a")[cases.length]?.focus();
    }
    return [card(null, cases.length ? caseTable(cases) : none(asked)), next && h(".actions", button("Show more", showMore))];
  }

  const found = async (asked, limit) => listed(asked, await get("/cases", { ...asked, limit }));
  const search = live(list, () => found(wanted()), 150);
  for (const control of [input, awaiting]) control.addEventListener("input", () => (draft.write(wanted()), search()));
  fill(list, await found(wanted(), left.limit));
  return h(".page.stack",
    heading("Cases", null, h("a.button.primary", { href: "/cases/new" }, icon("plus"), "New case")),
    h(".toolbar", h(".search", icon("search"), input), h("label.check", awaiting, "Awaiting a signature")), list);
}
