// The heading and tabs that a case's views share.

import { download, send } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { backTo, button, confirmed, heading, iconButton, tabs } from "../parts.js";
import { go } from "../router.js";

export const titleOf = ({ details }) => details.name ?? details.patient_id;

/** Which report the Report tab previews. Read at the click, as the view lags behind its address. */
export function reportSettings() {
  const query = new URLSearchParams(location.search);
  return { anonymous: query.has("anonymous") || null, signed: query.get("signed") };
}

export const downloadReport = (id, format) => download(`/cases/${id}/report`, { format, ...reportSettings() });

export function caseFrame({ case: record }, ...content) {
  const [base, { name, patient_id, age }] = [`/cases/${record.id}`, record.details];
  const identity = [age && `${age} years`, name && patient_id, `Case ${record.id}`].filter(Boolean).join(" · ");
  async function remove() {
    const warning = "Its details, history, uploads, results and verdicts are erased for good. Slides in your own folder stay.";
    if (!(await confirmed(`Delete ${titleOf(record)}?`, `${identity}. ${warning}`, "Delete"))) return;
    await send("DELETE", base);
    await go("/cases", { replace: true, discard: true });
  }
  return h(".page.stack",
    h("div", backTo("/cases", "Cases"),
      heading(h("bdi", titleOf(record)), identity,
        button([icon("download"), "PDF report"], () => downloadReport(record.id, "pdf")), iconButton("bin", "Delete the case", remove))),
    tabs([[base, "Overview"], [`${base}/details`, "Details"], [`${base}/history`, "History"], [`${base}/report`, "Report"]]),
    content);
}
