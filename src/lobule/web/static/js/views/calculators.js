import { constant, Failure, send } from "../api.js";
import { calculation } from "../calculation.js";
import { h } from "../dom.js";
import { foldedFields, form } from "../form.js";
import { live } from "../live.js";
import { button, card, empty, heading, tabs } from "../parts.js";
import { refresh } from "../router.js";

const SHORT_TITLES = { stage: "Stage", grade: "Grade", npi: "NPI", rcb: "RCB", gail: "Gail", predict: "PREDICT" };

export async function calculators({ draft }, name = "stage") {
  const all = await constant("/calculators");
  const chosen = all.find((one) => one.name === name);
  if (!chosen) throw new Failure("there is no such calculator", 404);
  const [values, result] = [draft.read() ?? {}, h("section.card.result", { "aria-live": "polite" })];
  const version = { name: "version", label: "Version", kind: "choice", alwaysChosen: true, choices: chosen.versions.map((one) => [one, one]) };
  const inputs = [...chosen.inputs, ...(chosen.versions.length ? [version] : [])];

  function refusal(failure, given) {
    // A field that is still empty is not a mistake yet. One that is folded away has to be shown.
    const wanted = failure.code === "missing" && !given[failure.field] && inputs.find((input) => input.name === failure.field);
    if (!wanted || wanted.advanced) entry.showMistake(failure);
    return empty("chart", wanted ? `Next: ${wanted.label}` : "No result", failure.message);
  }

  const calculate = live(result, async (isStale) => {
    const given = entry.read();
    const outcome = chosen.inputs.some((input) => given[input.name]) && (await send("POST", `/calculators/${name}`, given).catch((failure) => failure));
    if (isStale()) return;
    entry.clearMistakes();
    if (!outcome) return empty("chart", chosen.title, "The result appears here as you fill in the form.");
    if (outcome.status === 422) return refusal(outcome, given);
    if (outcome instanceof Error) throw outcome;
    return calculation(outcome);
  }, 250);

  const entry = form({ values, onInput: (now) => (draft.write({ ...values, ...now }), calculate()), onSubmit: calculate }, foldedFields(inputs, values));
  calculate();
  return h(".page.stack",
    heading("Calculators", chosen.summary, button("Clear", () => (draft.drop(), refresh()))),
    // The tabs are about one patient, so a fact that is typed in one is known to all.
    h(".one-draft", tabs(all.map((one) => [`/calculators/${one.name}`, SHORT_TITLES[one.name] ?? one.title]), `/calculators/${name}`)),
    h(".split", card(null, entry.element), result));
}
