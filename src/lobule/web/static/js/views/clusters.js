import { Failure, get, source } from "../api.js";
import { h } from "../dom.js";
import { field, form, submit } from "../form.js";
import { card, notice, points, table } from "../parts.js";
import { count, percent } from "../words.js";
import { applySettings, downloads, tableFrame } from "./table-frame.js";

const SETTINGS = [
  { name: "method", label: "Method", kind: "choice", alwaysChosen: true, choices: [["fuzzy", "Fuzzy c-means"], ["interval", "Interval clustering"]] },
  { name: "clusters", label: "Clusters", kind: "number" },
  { name: "columns", label: "Columns", kind: "text", help: "Those to cluster on, with commas between. By default, all the features." },
];

function summary({ sizes, agreement, left_out, notes }) {
  const matched = agreement?.accuracy;
  return [
    table(["Cluster", "Cases", ...(agreement?.labels ?? [])], sizes.map((size, n) => [n + 1, size, ...(agreement?.table[n] ?? [])])),
    points([
      matched && `They agree with the labels on ${percent(matched.value)} of ${count(matched.n, "case")} (95% interval ${percent(matched.low)} to ${percent(matched.high)}). The labels played no part in the clustering.`,
      left_out && `${count(left_out, "row")} left out; the download says why.`,
      ...notes,
    ].filter(Boolean)),
  ];
}

export function tableClusters({ query }, id) {
  const [path, settings] = [`/tables/${id}/clusters`, Object.fromEntries(query)];
  return tableFrame(id, async () => {
    const found = await get(path, settings).catch((failure) => failure);
    const choices = form({ values: { method: "fuzzy", clusters: 2, ...settings }, onSubmit: applySettings }, SETTINGS.map(field), h(".actions", submit("Cluster")));
    return h(".split.narrow-left", card("Settings", choices.element),
      found instanceof Failure
        ? notice("unsure", found.message)
        : card(null, h(".stack",
            h("img.plot", { src: source(`${path}/plot`, settings), alt: "The cases, coloured by cluster" }),
            summary(found), h(".actions", downloads(`${path}/export`, settings)))));
  });
}
