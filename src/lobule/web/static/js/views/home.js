import { constant, get, send } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, card } from "../parts.js";
import { go } from "../router.js";
import { caseTable } from "./cases.js";

const PARTS = [
  ["/slides", "slide", "Map a slide", "Find carcinoma on an H&E slide, and review each region."],
  ["/cytology", "cells", "Classify cytology", "A calibrated probability for one aspirate, or for a whole table."],
  ["/calculators", "chart", "Stage and prognosis", "Stage, grade, NPI, Gail and PREDICT, with their working."],
  ["/cases/new", "person", "Start a case", "Keep findings and facts together, and write the report."],
  ["/learn", "check", "Learn from my cases", "Teach it your own diagnoses, and see whether that does better."],
];

export async function openDemo() {
  const demo = await send("POST", "/demo");
  await go(`/cases/${demo.case}/slides/${demo.slide}`);
}

export async function home() {
  const [{ cases }, about] = await Promise.all([get("/cases", { limit: 5 }), constant("/about")]);
  const isFirst = !cases.length;
  return h(".page.stack",
    h(`section.hero${isFirst ? "" : ".returning"}`,
      h("div",
        h("h1", isFirst ? "Welcome to Lobule" : "Your workbench"),
        h("p", "Breast pathology, from slide to report. It works offline, and sends nothing anywhere."),
        h(".actions", button(isFirst ? "Try the demo" : "Open the demo", openDemo, isFirst ? "primary.large" : "")),
        isFirst && h("p.hint", "It adds a synthetic slide, made-up cytology and an example case. You can delete them.")),
      h("img", { src: "/static/mark.svg", alt: "" })),
    h(".tiles", PARTS.map(([href, picture, title, text]) => h("a.card.tile", { href }, icon(picture), h("h2", title), h("p", text)))),
    !isFirst && card("Newest cases", caseTable(cases)),
    h("p.hint.centred", `Lobule ${about.version}. ${about.notice}`));
}
