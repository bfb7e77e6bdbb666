// The heading and tabs that a case's views share.

import { download, send } from "../api.js";
import { h } from "../dom.js";
import { draft } from "../drafts.js";
import { icon } from "../icons.js";
import { backTo, button, confirmed, heading, iconButton, tabs } from "../parts.js";
import { go } from "../router.js";

export const titleOf = ({ details }) => details.name ?? details.patient_id;

export function caseFrame({ case: record }, ...content) {
  const [base, { name, patient_id, age }] = [`/cases/${record.id}`, record.details];
  async function remove() {
    const warning = "Its details, history, uploads, results and verdicts are erased for good. Slides in your own folder stay.";
    if (!(await confirmed("Delete this case?", warning, "Delete"))) return;
    await send("DELETE", base);
    draft(`case ${record.id}`).drop();
    await go("/cases", { replace: true });
  }
  return h(".page.stack",
    h("div", backTo("/cases", "Cases"),
      heading(h("bdi", titleOf(record)), [age && `${age} years`, name && patient_id, `Case ${record.id}`].filter(Boolean).join(" · "),
        button([icon("download"), "PDF report"], () => download(`${base}/report`)), iconButton("bin", "Delete the case", remove))),
    tabs([[base, "Overview"], [`${base}/details`, "Details"], [`${base}/history`, "History"], [`${base}/report`, "Report"]]),
    content);
}
