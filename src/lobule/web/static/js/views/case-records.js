// A case's history and its report.

import { followCase } from "../analysis.js";
import { get, source } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, card, pairs } from "../parts.js";
import { refresh, remember } from "../router.js";
import { sentence, when } from "../words.js";
import { anonymity, caseFrame, downloadReport, reportSettings } from "./case-frame.js";
import { addressOf } from "./case-specimens.js";

const FORMATS = [["pdf", "PDF"], ["html", "HTML"], ["fhir", "FHIR"]];

export async function caseHistory({ signal }, id) {
  const [view, changes] = [await get(`/cases/${id}`), await get(`/cases/${id}/history`)];
  followCase(view, signal);
  const edit = ([label, [before, after]]) => [label, [before && h("del", before), before && after && " → ", after]];
  return caseFrame(view, card(null, h("ol.timeline", changes.map((change) =>
    h("li", h("p", h("strong", change.specimen ? `Specimen ${change.specimen}: ${change.action}` : sentence(change.action)), h("span.muted", ` ${when(change.time)} · ${change.author}`)),
      pairs([...(change.reason ? [["Reason", change.reason]] : []), ...Object.entries(change.edits).map(edit)]))))));
}

export async function caseReport({ signal }, id) {
  const view = await get(`/cases/${id}`);
  followCase(view, signal);
  const { anonymous, signed } = reportSettings(view);
  const versions = view.case.signatures.map((one, index) => [`${index + 1}`, `Signed version ${index + 1}, ${when(one.time)}`]);
  const version = h("select", { id: "version", "aria-label": "Version", style: { width: "auto" }, onchange: (event) => (remember({ signed: event.target.value || null }), refresh()) },
    [["", "The case as it is now"], ...versions].map(([value, text]) => h("option", { value, selected: value === signed }, text)));
  const onchange = (event) => (anonymity(view).write(event.target.checked), refresh());
  return caseFrame(view,
    h(".toolbar",
      h("label.check", h("input", { id: "anonymous", type: "checkbox", checked: anonymous, onchange }), "Leave out who the patient is"),
      h(".actions", versions.length > 0 && version, FORMATS.map(([format, text]) => button([icon("download"), text], () => downloadReport(view, format))))),
    h("iframe.report", { title: "The report", src: source(`${addressOf(view)}/report`, { format: "html", anonymous, signed }) }));
}
