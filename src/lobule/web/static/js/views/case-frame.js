// The heading and tabs that a case's views share.

import { download, send } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { backTo, button, confirmed, heading, iconButton, tabs } from "../parts.js";
import { go } from "../router.js";
import { addressOf, specimenStrip } from "./case-specimens.js";

export const titleOf = ({ details }) => details.name ?? details.patient_id;

/** Which report the Report tab previews. Read at the click, as the view lags behind its address. */
export function reportSettings() {
  const query = new URLSearchParams(location.search);
  return { anonymous: query.has("anonymous") || null, signed: query.get("signed") };
}

export const downloadReport = (address, format) => download(`${address}/report`, { format, ...reportSettings() });

export function caseFrame(view, ...content) {
  const [record, base] = [view.case, addressOf(view)];
  const { name, patient_id, age } = record.details;
  const identity = [age && `${age} years`, name && patient_id, `Case ${record.id}`].filter(Boolean).join(" · ");
  async function remove() {
    const warning = "All its specimens, details, history, uploads, results and verdicts are erased for good. Slides in your own folder stay.";
    if (!(await confirmed(`Delete ${titleOf(record)}?`, `${identity}. ${warning}`, "Delete"))) return;
    await send("DELETE", `/cases/${record.id}`);
    await go("/cases", { replace: true, discard: true });
  }
  return h(".page.stack",
    h("div", backTo("/cases", "Cases"),
      heading(h("bdi", titleOf(record)), identity,
        button([icon("download"), "PDF report"], () => downloadReport(base, "pdf")), iconButton("bin", "Delete the case", remove))),
    specimenStrip(view),
    tabs([[base, "Overview"], [`${base}/details`, "Details"], [`${base}/history`, "History"], [`${base}/report`, "Report"]]),
    content);
}
