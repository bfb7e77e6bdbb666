import { analysisPanel } from "../analysis.js";
import { get } from "../api.js";
import { calculation } from "../calculation.js";
import { h } from "../dom.js";
import { card, pairs, points } from "../parts.js";
import { tone } from "../words.js";
import { attachments } from "./case-attachments.js";
import { caseFrame } from "./case-frame.js";

export async function caseOverview({ signal }, id) {
  const view = await get(`/cases/${id}`);
  const { assessment } = view.case;
  const isWaiting = view.case.attachments.some(({ finding }) => !finding?.model && !finding?.needs_scale);
  const facts = Object.entries(view.details).filter(([name]) => name !== "name").map(([, pair]) => pair);
  return caseFrame(view,
    analysisPanel(view, isWaiting, signal),
    h(".split.wide-left",
      h(".stack",
        h(`section.card.assessment.${tone(assessment.outcome)}`,
          h("p.eyebrow", assessment.by_pathologist ? "The pathologist's conclusion" : "Assessment, not a diagnosis"),
          h("h2.headline", assessment.headline),
          points(assessment.basis),
          view.next_steps.length > 0 && [h("h3", "Next"), points(view.next_steps)]),
        await attachments(view, signal),
        Object.values(assessment.calculations).map((result) => card(null, calculation(result, { explained: false })))),
      card("Recorded", h(".stack", facts.length > 0 && pairs(facts),
        h(".actions", h("a.button", { href: `/cases/${id}/details` }, "Edit the details"))))));
}
