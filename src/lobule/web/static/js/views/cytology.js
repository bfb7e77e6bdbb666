import { constant, get, send } from "../api.js";
import { h } from "../dom.js";
import { dropzone, sendAsking } from "../dropzone.js";
import { form } from "../form.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import { badge, button, card, empty, heading, notice, tabs } from "../parts.js";
import { go, refresh } from "../router.js";
import { asNumbers, drivers, gauge, scoreInputs } from "../scores.js";
import { called, count, percent, sentence, size, when } from "../words.js";

const top = (...actions) => [
  heading("Cytology", "A calibrated probability of malignancy for a fine-needle aspirate.", actions),
  tabs([["/cytology", "One aspirate"], ["/cytology/tables", "Tables"]]),
];

function answer(call, described) {
  const isAnswered = call.probability !== null;
  return h(".stack",
    h(".verdict", h("div", h("p.eyebrow", "Probability of malignancy"), h("p.big", isAnswered ? percent(call.probability) : "–")), badge(call.decision, called(call))),
    isAnswered && gauge(call.probability, described),
    call.reason && notice("unsure", `${sentence(call.reason)}.`),
    call.drivers.length > 0 && h("div", h("h3", `What drove it toward ${call.drivers[0].effect > 0 ? "malignant" : "benign"}`), drivers(call)),
    h("p.hint", `Model ${described.model}.`));
}

export async function cytologyScores({ draft, signal }) {
  const described = await constant("/classify/form");
  const result = h("section.card.result", { "aria-live": "polite" });
  const inputs = scoreInputs(described.scores);
  const classify = live(result, async () => {
    if (inputs.unfinished()) return empty("cells", "No answer yet", inputs.unfinished());
    const values = scores.read();
    const given = Object.values(values).filter(Boolean).length;
    const call = given > 0 && (await send("POST", "/classify", asNumbers(values)));
    const isEarly = !call || (call.probability === null && given < described.scores.length / 2);
    return isEarly ? empty("cells", "Score the aspirate", `${given} of ${described.scores.length} scored. The answer appears here as you go.`) : answer(call, described);
  });
  const onInput = (values) => (draft.write(inputs.unfinished() ? {} : values), classify());
  const scores = form({ values: draft.read() ?? {}, onInput }, inputs.element);
  for (const name of ["keydown", "paste"]) addEventListener(name, inputs.takeTyping, { signal });
  const use = (values) => (draft.write(values), refresh());
  const example = Object.fromEntries(described.scores.map((score) => [score.name, score.example]));
  classify();
  return h(".page.stack",
    top(button("Fill in an example", () => use(example)), button("Clear", () => use({}))),
    h(".split.wide-left", card(null, scores.element), result));
}

export async function cytologyTables() {
  const [about, tables] = await Promise.all([constant("/about"), get("/tables")]);
  return h(".page.stack", top(),
    dropzone({
      title: "Drop a table here, or choose one",
      hint: `CSV, Excel, ARFF or Parquet with the nine scores or WDBC's 30 measurements, up to ${size(about.max_table_bytes)}`,
      limit: about.max_table_bytes,
      take: (sendFile) => sendAsking(sendFile, "/tables", ["several_sheets", "header_mismatch"]),
      opened: (table) => go(`/cytology/tables/${table.id}`),
    }),
    tables.length > 0 && card("Kept tables", h(".rows", tables.map((table) =>
      h("a.button.row", { href: `/cytology/tables/${table.id}` },
        icon("table"), h("span.grow", table.name), h("span.muted", `${count(table.rows, "row")} · ${when(table.added)}`))))));
}
