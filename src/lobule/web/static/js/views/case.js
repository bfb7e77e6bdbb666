import { analysisPanel } from "../analysis.js";
import { get, send } from "../api.js";
import { calculation } from "../calculation.js";
import { h } from "../dom.js";
import { askWithForm, field } from "../form.js";
import { button, card, notice, pairs, points } from "../parts.js";
import { refresh } from "../router.js";
import { tone } from "../words.js";
import { attachments } from "./case-attachments.js";
import { caseFrame } from "./case-frame.js";
import { offersCard, outdatedNotices } from "./case-offers.js";
import { addressOf } from "./case-specimens.js";

const SIGNER = { name: "author", label: "Your name", kind: "text" };
const REASON = { name: "reason", label: "Reason for the amendment", kind: "lines", required: true, help: "The report gives it, with what changed." };

function signOff({ reference, revision, sign_off, may_sign, standing, author }) {
  const isAmendment = sign_off !== "unsigned";
  const action = isAmendment ? "Sign the amendment" : "Sign";
  async function sign() {
    const content = [h("p.muted", "The specimen is frozen as this page shows it. A later change needs an amendment."), field(SIGNER), isAmendment && field(REASON)];
    await askWithForm("Sign the report", content, action, (given) => send("POST", `/cases/${reference}/signatures`, { ...given, revision }), { author });
    await refresh();
  }
  return notice(sign_off === "changed" ? "unsure.standing" : "plain.standing", h("span.grow", standing), may_sign && button(action, sign, "primary"));
}

export async function caseOverview({ signal }, id) {
  const view = await get(`/cases/${id}`);
  const { assessment } = view.case;
  const isWaiting = view.case.attachments.some(({ number, finding }) => view.findings[number].is_due && !finding?.needs_scale);
  const facts = Object.entries(view.details).filter(([name]) => name !== "name").map(([, pair]) => pair);
  return caseFrame(view,
    analysisPanel(view, isWaiting, signal),
    h(".split.wide-left",
      h(".stack",
        h(`section.card.assessment.${tone(assessment.outcome)}`,
          h("p.eyebrow", assessment.by_pathologist ? "The pathologist's conclusion" : "Assessment, not a diagnosis"),
          h("h2.headline", assessment.headline),
          signOff(view),
          view.doubts.filter((text) => !Object.values(view.outdated).includes(text)).map((text) => notice("alert", text)),
          outdatedNotices(view),
          view.synopsis.length > 0 && h(".synopsis", pairs(view.synopsis)),
          view.origins.map((text) => h("p.hint", text)),
          points(view.basis),
          view.next_steps.length > 0 && [h("h3", "Next"), points(view.next_steps)]),
        offersCard(view),
        await attachments(view, signal),
        Object.values(assessment.calculations).map((result) => card(null, calculation(result, { explained: false })))),
      card("Recorded", h(".stack", facts.length > 0 && pairs(facts),
        h(".actions", h("a.button", { href: `${addressOf(view)}/details` }, "Edit the details"))))));
}
