// Values that were measured, or recorded for an earlier specimen. None is entered until it is accepted.

import { send } from "../api.js";
import { h } from "../dom.js";
import { button, card, notice } from "../parts.js";
import { refresh } from "../router.js";
import { sentence } from "../words.js";

const accept = (view, offers) => send("POST", `/cases/${view.reference}/accepted`, offers.map(({ offer }) => offer)).finally(refresh);

export function offersCard(view) {
  const row = (one) =>
    h(".offer",
      h(".grow", h("strong", `${one.label}: ${one.value}`),
        h("p.hint", `${sentence(one.offer.origin)}.`, one.recorded && ` It would replace ${one.recorded}.`)),
      button("Accept", () => accept(view, [one]), "small", { "aria-label": `Accept ${one.label}, ${one.value}` }));
  const earlier = Map.groupBy(view.offers.filter(({ offer, recorded }) => offer.specimen && !recorded), ({ offer }) => offer.specimen);
  const together = [...earlier].filter(([, offers]) => offers.length > 1).map(([number, offers]) =>
    button(`Take ${offers.map(({ label }) => label).join(", ")} from specimen ${number}`, () => accept(view, offers), "small"));
  return view.offers.length > 0 && card("Offered values", h(".stack.tight", view.offers.map(row), together.length > 0 && h(".actions", together)));
}

/** Saving a value as it stands makes it the pathologist's own, which no slide can outdate. */
export const outdatedNotices = (view) =>
  Object.entries(view.outdated).map(([name, text]) => {
    const keep = () => send("PATCH", `/cases/${view.reference}`, { [name]: view.case.details[name] }, { revision: view.revision }).finally(refresh);
    return notice("alert", h("span.grow", text), button("Keep it as my own", keep, "small"));
  });
