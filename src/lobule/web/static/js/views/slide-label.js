// A slide's block, stain and role, and the specimen that it belongs to.

import { startAnalysis } from "../analysis.js";
import { constant, send } from "../api.js";
import { askWithForm, fields } from "../form.js";
import { notice } from "../parts.js";
import { sentence } from "../words.js";

export const labelWords = (view, one) =>
  [view.findings[one.number].label, one.block && `block ${one.block}`, one.kind !== "cytology" && view.findings[one.number].stain, one.role].filter(Boolean).join(" · ");

/** Gives the case's view once it is saved, and starts the analysis that now fits. */
export async function editLabel(view, one) {
  const { label, is_reviewed } = view.findings[one.number];
  const own = one.kind === "cytology" ? [] : (await constant("/cases/form/labels")).map((input) => ({ ...input, alwaysChosen: input.name === "stain" }));
  const choices = view.specimens.map(({ number, description }) => [`${number}`, `${number}. ${sentence(description)}`]);
  const inputs = choices.length > 1 ? [...own, { name: "specimen", label: "Specimen", kind: "choice", choices, alwaysChosen: true }] : own;
  const values = { block: one.block ?? "", stain: one.stain, role: one.role ?? "", specimen: `${one.specimen}` };
  const changes = (given) => Object.fromEntries(Object.entries(given).filter(([name, value]) => value !== values[name]));
  const loss = is_reviewed && notice("unsure", "With another stain, or as a node, it loses its map and your verdicts.");
  const saved = await askWithForm(`${label}: ${one.name}`, [fields(inputs), loss], "Save",
    (given) => send("PATCH", `/cases/${view.case.id}/attachments/${one.number}`, changes(given)), values);
  if (saved?.findings[one.number].is_due) await startAnalysis(saved.reference);
  return saved;
}
