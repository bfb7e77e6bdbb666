// The intake form, for a new case or an existing one.

import { constant, get, send } from "../api.js";
import { fill, h } from "../dom.js";
import { fields, foldedFields, form, submit } from "../form.js";
import { backTo, button, card, heading, notice } from "../parts.js";
import { go, newKey } from "../router.js";
import { saveDetails } from "./case-clashes.js";
import { caseFrame } from "./case-frame.js";
import { addressOf } from "./case-specimens.js";

const PURPOSES = {
  Specimen: "Side, kind, date, type, DCIS and invasion",
  Margins: "The nearest, or each one",
  "After treatment": "The tumour bed, for residual cancer burden",
  Receptors: "ER, PR, HER2 and Ki-67",
  Stage: "Size, nodes and spread",
  Grade: "The grade, or its three scores",
  Prognosis: "Detection and treatment, for PREDICT",
  "Future risk": "For the Gail model, if nothing is suspicious",
};

function sections({ Text, Patient, Conclusion, ...facts }, values) {
  const texts = (...names) => Text.filter(({ name }) => names.includes(name));
  facts.Specimen = facts.Specimen.toSpliced(2, 0, ...texts("date"));
  return [
    card("Patient", fields([...texts("name", "patient_id"), ...Patient, ...texts("symptoms", "history")])),
    Object.entries(facts).map(([title, inputs]) =>
      h("details.card.fold", { open: inputs.some(({ name }) => values[name]) },
        h("summary", h("h2", title), h("span.muted", PURPOSES[title])), h(".stack", foldedFields(inputs, values)))),
    card("Conclusion", fields([...Conclusion, ...texts("diagnosis", "notes")])),
  ];
}

/** Hide the facts that this kind of specimen is not asked for, unless they hold a value. */
function askOnly(element, kinds, values, stored) {
  const asked = kinds[values.specimen];
  for (const [name, usual] of Object.entries(kinds[""])) {
    const field = element.elements.namedItem(name).closest(".field");
    field.hidden = !(name in asked || values[name] || stored[name]);
    field.querySelector("label").firstChild.data = asked[name] ?? usual;
  }
  for (const fold of element.querySelectorAll("details")) fold.hidden = !fold.querySelector(".field:not([hidden])");
}

export async function caseForm({ draft, guard, signal }, id) {
  // What was typed belongs to its specimen, although a later one has been added since.
  const reference = id && (draft.read()?.reference ?? id);
  const [groups, kinds, view] = await Promise.all([constant("/cases/form"), constant("/cases/form/kinds"), id && get(`/cases/${reference}`)]);
  const [stored, inputs, status] = [view?.case.details ?? {}, Object.values(groups).flat(), h("p.grow.unsaved-note", { role: "status" })];
  // Only what was changed is kept and sent, so that a colleague's other edits stand.
  const { changes: resumed = {}, revision = view?.revision, once = newKey() } = draft.read() ?? {};
  let changes;

  function note(values) {
    changes = Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== (stored[name] ?? "")));
    const labels = inputs.filter(({ name }) => name in changes).map(({ label }) => label);
    if (labels.length) draft.write({ changes, revision, once, reference: view?.reference });
    else draft.drop();
    fill(status, labels.length > 0 && `Not saved: ${labels.join("; ")}.`);
    if (id) entry.markUnsaved(changes);
    askOnly(entry.element, kinds, values, stored);
  }

  const leave = (to) => signal.aborted || go(to ? addressOf(to) : "/cases", { replace: true, discard: true });

  async function save(values) {
    note(values);
    const saved = await (id ? saveDetails(view.reference, changes, revision) : send("POST", "/cases", values, { once }));
    if (saved) await leave(saved);
  }

  const values = { ...stored, ...resumed };
  const entry = form({ values, onInput: note, onSubmit: save },
    sections(groups, { ...values, ...stored }), // what was cleared is in sight too
    h(".actions.pinned", submit(id ? "Save" : "Add the case"), button("Discard", () => leave(view)), status));
  entry.element.classList.add("intake");
  note(entry.read());
  guard(() => status.textContent);
  const isSigned = ["signed", "amended"].includes(view?.sign_off);
  if (id) return caseFrame(view, isSigned && notice("plain", "This specimen is signed. A change makes its report preliminary until an amendment is signed."), entry.element);
  return h(".page.stack",
    h("div", backTo("/cases", "Cases"), heading("New case", "A name or a number is enough to start. Slides and cytology come next.")), entry.element);
}
