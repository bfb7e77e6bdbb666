// A case's specimens: switching between them, adding one and removing one.

import { constant, send } from "../api.js";
import { h } from "../dom.js";
import { askWithForm, fields } from "../form.js";
import { icon } from "../icons.js";
import { button, confirmed } from "../parts.js";
import { go, newKey } from "../router.js";
import { sentence, tone } from "../words.js";

const SIGN_OFF = { unsigned: "not signed", signed: "signed", amended: "amended", changed: "changed since signing" };

export const specimenOf = (view) => view.specimens.find(({ reference }) => reference === view.reference);

/** The address of the specimen on show. A case with only one needs no more than its id. */
export const addressOf = (view) => `/cases/${view.specimens.length > 1 ? view.reference : view.case.id}`;

async function add(view) {
  const inputs = Object.values(await constant("/cases/form")).flat();
  const asked = ["specimen", "side", "date"].map((name) => inputs.find((input) => input.name === name));
  const once = newKey();
  const added = await askWithForm("Add a specimen", fields(asked), "Add", (given) => send("POST", `/cases/${view.case.id}/specimens`, given, { once }));
  if (added) await go(addressOf(added));
}

async function remove(view) {
  const { number, description } = specimenOf(view);
  if (!(await confirmed(`Remove specimen ${number}?`, `The details of this ${description} then stay only in the history.`, "Remove"))) return;
  await go(addressOf(await send("DELETE", `/cases/${view.case.id}/specimens/${number}`)), { replace: true, discard: true });
}

/** Each link leads to the same tab of another specimen. */
export function specimenStrip(view) {
  const [tab] = location.pathname.match(/\/(details|history|report)$/) ?? [""];
  const link = ({ number, reference, description, date, outcome, headline, sign_off }) =>
    h(`a.specimen.${tone(outcome)}`, { href: `/cases/${reference}${tab}`, "aria-current": reference === view.reference ? "true" : null },
      h("strong", `${number}. ${sentence(description)}`),
      h("span.hint", [date, headline, SIGN_OFF[sign_off]].filter(Boolean).join(" · ")));
  const isEmpty = view.specimens.length > 1 && !view.case.attachments.length && !view.case.signatures.length;
  return h("nav.specimens", { "aria-label": "Specimens" },
    view.specimens.length > 1 && view.specimens.map(link),
    button([icon("plus"), "Add a specimen"], () => add(view), "small"),
    isEmpty && button("Remove this specimen", () => remove(view), "small.quiet"));
}
