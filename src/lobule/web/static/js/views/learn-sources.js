// The two kinds of material that a model learns from, each with what it holds.

import { get } from "../api.js";
import { h } from "../dom.js";
import { chooseFromFolder } from "../folder.js";
import { fields, form, submit } from "../form.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import { button, notice, points, table } from "../parts.js";
import { figure, sentence } from "../words.js";

const HEADER = ["Class", "Slides", "Patients"];
const SCALE = { name: "mpp", label: "Microns per pixel", kind: "number", help: "Only for files that state no scale." };
const cells = ({ name, slides, patients }) => [h("span.anywhere", sentence(name)), figure(slides), figure(patients)];

export function fromCases(start) {
  const material = h(".stack.tight", h("p.muted", "Counting the cases…"));
  live(material, async () => {
    const { classes, notes, obstacle } = await get("/learning/cases");
    return [table(HEADER, classes.map(cells)), points(notes), obstacle && notice("plain", obstacle),
      h(".actions", button("Learn from these cases", () => start(), "primary", { disabled: Boolean(obstacle) }))];
  })();
  return h(".stack.tight", h("p.muted", "It takes the H&E slides of each specimen that you concluded as benign, in situ or malignant, with your verdicts on their regions."), material);
}

/** `draft` holds the table that was chosen, and its columns. */
export function fromFolder(rootName, draft, start) {
  if (!rootName) return h(".stack", h("p.muted", "To learn from an archive of slides with a table of their diagnoses, name its folder at start."), h("pre", "lobule serve --folder DIR"));
  const material = h(".stack.tight");
  const update = live(material, async () => content(await get("/learning/folder", draft.read())));
  const ask = (asked) => (draft.write(asked), update());

  async function choose() {
    const chosen = await chooseFromFolder("Which table has the diagnoses?", rootName, "This folder has a folder for each class", { tables: true });
    if (chosen) ask({ path: chosen.folder ?? chosen });
  }

  function content({ classes, notes, obstacle, columns, label, group }) {
    const { path } = draft.read();
    const column = (name, text, chosen) => ({ name, label: text, kind: "choice", alwaysChosen: Boolean(chosen), choices: columns.map((one) => [one, one]) });
    const ticks = classes.map(({ name, is_tumour }) => h("input", { type: "checkbox", checked: is_tumour, "aria-label": `${name} is tumour` }));
    const onSubmit = ({ mpp }) => start({ path, label, group, tumour: classes.filter((_, at) => ticks[at].checked).map(({ name }) => name), mpp: mpp.replace(",", ".").trim() || null });
    const made = form({ values: { label: label ?? "", group: group ?? "" }, onSubmit },
      h("p", h("strong.anywhere", path || rootName)),
      columns.length > 0 && fields([column("label", "Column of the diagnoses", label), column("group", "Column of the patients", group)]),
      obstacle ? notice("plain", sentence(obstacle)) : [
        table([...HEADER, "Is tumour"], classes.map((one, at) => [...cells(one), ticks[at]])),
        h("p.hint", "A ticked class makes a slide suspicious. With none ticked, the model only tells the classes apart."),
        points(notes), fields([SCALE]), h(".actions", submit("Learn from these slides"))]);
    made.element.addEventListener("change", ({ target }) => target.matches("select") && ask({ path, label, group, [target.name]: target.value }));
    return made.element;
  }

  if (draft.read()) update();
  return h(".stack.tight",
    h("p.muted", "Choose a table with a row for each slide: its file, its diagnosis and its patient. A folder of slides for each class does as well."),
    h(".actions", button([icon("table"), "Choose a table or folder"], choose)),
    material);
}
