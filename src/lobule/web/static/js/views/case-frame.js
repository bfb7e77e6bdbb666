// The heading and tabs that a case's views share.

import { download, send } from "../api.js";
import { h } from "../dom.js";
import { draft } from "../drafts.js";
import { icon } from "../icons.js";
import { backTo, button, confirmed, heading, iconButton, tabs } from "../parts.js";
import { go } from "../router.js";
import { addressOf, specimenStrip } from "./case-specimens.js";

export const titleOf = ({ details }) => details.name ?? details.patient_id;

/** The tick holds for the whole case, on every tab, so that no download names her by surprise. */
export const anonymity = (view) => draft(`anonymous ${view.case.id}`);

/** Which report the Report tab previews. Read at the click, as the view lags behind its settings. */
export const reportSettings = (view) => ({ anonymous: anonymity(view).read() || null, signed: new URLSearchParams(location.search).get("signed") });

export const downloadReport = (view, format) => download(`${addressOf(view)}/report`, { format, ...reportSettings(view) });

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
        button([icon("download"), anonymity(view).read() ? "Anonymous PDF report" : "PDF report"], () => downloadReport(view, "pdf")), iconButton("bin", "Delete the case", remove))),
    specimenStrip(view),
    tabs([[base, "Overview"], [`${base}/details`, "Details"], [`${base}/history`, "History"], [`${base}/report`, "Report"]]),
    content);
}
