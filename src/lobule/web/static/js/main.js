import { poll } from "./activity.js";
import { Failure } from "./api.js";
import { h } from "./dom.js";
import { empty, toast } from "./parts.js";
import { start } from "./router.js";
import { apiDocs } from "./views/api-docs.js";
import { calculators } from "./views/calculators.js";
import { caseForm } from "./views/case-form.js";
import { caseHistory, caseReport } from "./views/case-records.js";
import { caseOverview } from "./views/case.js";
import { caseList } from "./views/cases.js";
import { tableClusters } from "./views/clusters.js";
import { cytologyScores, cytologyTables } from "./views/cytology.js";
import { home } from "./views/home.js";
import { learn, learnedEvidence } from "./views/learn.js";
import { slides } from "./views/slides.js";
import { tableResults } from "./views/table.js";

const viewer = async (...given) => (await import("./views/viewer.js")).viewer(...given);
const nowhere = () => h(".page", empty("search", "There is nothing at this address", "Choose a part of the workbench above."));

// The one place where a failure that no form shows becomes a message.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Failure)) return;
  event.preventDefault();
  toast(event.reason.message);
});
// A file dropped beside its target would replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

start([
  [/^\/$/, "", "", home],
  [/^\/slides$/, "/slides", "Slides", slides],
  [/^\/cases\/([\w-]+)\/slides\/(\d+)$/, "/slides", "Slide", viewer],
  [/^\/cytology$/, "/cytology", "Cytology", cytologyScores],
  [/^\/cytology\/tables$/, "/cytology", "Tables", cytologyTables],
  [/^\/cytology\/tables\/([\w-]+)$/, "/cytology", "Table", tableResults],
  [/^\/cytology\/tables\/([\w-]+)\/clusters$/, "/cytology", "Clusters", tableClusters],
  [/^\/calculators(?:\/(\w+))?$/, "/calculators", "Calculators", calculators],
  [/^\/cases$/, "/cases", "Cases", caseList],
  [/^\/cases\/new$/, "/cases", "New case", caseForm],
  [/^\/cases\/([\w-]+)$/, "/cases", "Case", caseOverview],
  [/^\/cases\/([\w-]+)\/details$/, "/cases", "Case details", caseForm],
  [/^\/cases\/([\w-]+)\/history$/, "/cases", "Case history", caseHistory],
  [/^\/cases\/([\w-]+)\/report$/, "/cases", "Report", caseReport],
  [/^\/learn$/, "/learn", "Learn", learn],
  [/^\/learn\/([\w-]+)$/, "/learn", "Evidence", learnedEvidence],
  [/^\/docs$/, "/docs", "API", apiDocs],
  [/^/, "", "Not found", nowhere],
]);
poll();
