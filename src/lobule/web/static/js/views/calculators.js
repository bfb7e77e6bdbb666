import { constant, Failure, send } from "../api.js";
import { calculation } from "../calculation.js";
import { fill, h, latest } from "../dom.js";
import { draft } from "../drafts.js";
import { foldedFields, form } from "../form.js";
import { button, card, empty, heading, tabs } from "../parts.js";
import { refresh } from "../router.js";

const SHORT_TITLES = { stage: "Stage", grade: "Grade", npi: "NPI", gail: "Gail", predict: "PREDICT" };

export async function calculators(_, name = "stage") {
  const all = await constant("/calculators");
  const chosen = all.find((one) => one.name === name);
  if (!chosen) throw new Failure("there is no such calculator", 404);
  const [typed, result] = [draft(`calculator ${name}`), h("section.card.result", { "aria-live": "polite" })];
  const values = typed.read() ?? {};
  const version = { name: "version", label: "Version", kind: "choice", alwaysChosen: true, choices: chosen.versions.map((one) => [one, one]) };
  const inputs = [...chosen.inputs, ...(chosen.versions.length ? [version] : [])];

  const calculate = latest(async (isStale) => {
    const given = entry.read();
    const outcome = chosen.inputs.some((input) => given[input.name]) && (await send("POST", `/calculators/${name}`, given).catch((failure) => failure));
    if (isStale()) return;
    entry.clearMistakes();
    if (!outcome) return fill(result, empty("chart", chosen.title, "The result appears here as you fill in the form."));
    if (!(outcome instanceof Failure)) return fill(result, calculation(outcome));
    // A field that is still empty is not a mistake yet.
    const wanted = !given[outcome.field] && inputs.find((input) => input.name === outcome.field);
    if (!wanted) entry.showMistake(outcome);
    fill(result, empty("chart", wanted ? `Next: ${wanted.label}` : "No result", wanted ? outcome.message : "See the note in the form."));
  }, 250);

  const entry = form({ values, onInput: (now) => (typed.write(now), calculate()), onSubmit: calculate }, foldedFields(inputs, values));
  calculate();
  return h(".page.stack",
    heading("Calculators", chosen.summary, button("Clear", () => (typed.drop(), refresh()))),
    tabs(all.map((one) => [`/calculators/${one.name}`, SHORT_TITLES[one.name] ?? one.title]), `/calculators/${name}`),
    h(".split", card(null, entry.element), result));
}
