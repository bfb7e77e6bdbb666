// Learning a model from diagnosed slides, and choosing the model that maps new ones.

import { follow, isActive, poll } from "../activity.js";
import { progress } from "../analysis.js";
import { constant, get, send, source } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { backTo, badge, button, card, confirmed, heading, iconButton, notice, points, table, toast } from "../parts.js";
import { refresh } from "../router.js";
import { sentence, when } from "../words.js";
import { fromCases, fromFolder } from "./learn-sources.js";

const KEPT = "Earlier results and signed reports keep the model that made them, and you can switch back here.";

const cancelLearning = () => send("DELETE", "/learning").then(poll);

/** Why a learned model is no better choice than the one in use, or nothing. */
function doubt({ learned, is_recommended }) {
  if (!learned || is_recommended) return null;
  return learned.objection ? `Not recommended: ${learned.objection}.` : "It showed a gain on the model that was in use then, and was not compared with the one in use now.";
}

async function use(model) {
  const blind = model.learned?.has_decision === false && `New slides will not be searched for tumour: this model only tells apart ${model.learned.classes.join(", ")}.`;
  const text = [doubt(model), blind, KEPT].filter(Boolean).join(" ");
  if (!(await confirmed(`Map new slides with ${model.key === "shipped" ? "the shipped model" : model.name}?`, text, "Switch"))) return;
  await send("PUT", "/models/in-use", { key: model.key });
  await refresh();
  toast(`${model.name} is now in use.`);
}

async function remove({ key, name }) {
  if (!(await confirmed(`Delete ${name}?`, "The model and its evidence go. The results that it made stay.", "Delete"))) return;
  await send("DELETE", `/models/${key}`).then(refresh);
}

function evidence({ key, learned }) {
  const scores = ({ title, lead, header, rows }) => h(".stack.tight", h("h3", title), h("p", lead), table(header.map(sentence), rows));
  return h(".stack",
    learned.scores.map(scores),
    h("p.hint", "Each slide was scored by a model that had not seen its patient. In brackets are 95% intervals. The figures may not hold in another laboratory."),
    points(learned.notes),
    h(".actions", h("a.button", { href: `/learn/${key}` }, icon("chart"), "Curves, errors and telling tiles")));
}

function modelCard(model, place) {
  const { key, name, learned, is_in_use, is_recommended } = model;
  const about = learned ? `Learned ${when(learned.time)} from ${learned.source}. Classes: ${learned.classes.join(", ")}.`
    : key === "shipped" ? "It comes with Lobule, and looks for carcinoma." : "It was named with --model when the workbench was started.";
  const action = is_recommended ? "Use this model" : learned?.objection ? "Use it anyway" : "Switch to it";
  return h("section.card.model.stack.tight", { "aria-label": name, "aria-current": is_in_use ? "true" : null },
    h(".toolbar",
      h(".grow", h("h2.anywhere", name, " ", is_in_use && badge("in_use")), h("p.hint", about)),
      !is_in_use && h(".actions", button(action, () => use(model), is_recommended ? "primary" : ""), learned && iconButton("bin", `Delete ${name}`, () => remove(model)))),
    learned && !is_in_use && (is_recommended
      ? notice("clear", "Recommended: on patients that it had not seen, it did better than the model in use.")
      : notice("unsure", doubt(model))),
    learned?.warnings.map((text) => notice("alert", text)),
    learned && h("details.more", { open: place === 0 }, h("summary", "What cross-validation showed"), evidence(model)));
}

/** The learning that runs or has failed, in place of the ways to start one. */
function status(first, sources, signal) {
  const [element, bar] = [h("div"), progress(cancelLearning, h("strong", "Learning a model"))];
  const running = h(".stack.tight", bar.element, h("p.hint", "You can leave this page. Other analyses wait until it has ended, and a restart takes it up again."));
  let was;
  function show(learning) {
    const now = isActive(learning) ? "active" : learning.state;
    if (now === "active") bar.show(learning);
    if (now === was) return;
    if (was && now === "finished") return refresh();
    was = now;
    sources.hidden = now === "active";
    fill(element, now === "active" && running,
      now === "failed" && notice("alert", h("span.grow", `Nothing was learned: ${learning.message}`), button("Dismiss", cancelLearning)));
  }
  show(first);
  follow((news) => (news ? show(news.learning) : bar.show()), signal);
  return element;
}

export async function learn({ signal, draft }) {
  const [about, learning] = await Promise.all([constant("/about"), get("/learning")]);
  const models = await get("/models"); // after the state, so that a learning cannot end unseen between the two
  const start = (diagnosed) => send("POST", "/learning", diagnosed).then(poll);
  const sources = h(".split.sources", card("From my cases", fromCases(start)), card("From a folder with diagnoses", fromFolder(about.folder, draft, start)));
  return h(".page.stack",
    heading("Learn from my cases", "Teach Lobule your laboratory's own diagnoses. Nothing leaves this machine, and nothing changes until you switch."),
    status(learning, sources, signal),
    sources,
    h("h2", "Models"),
    models.map(modelCard));
}

export async function learnedEvidence(_, key) {
  const model = (await get("/models")).find((one) => one.key === key && one.learned);
  return h(".page.stack", h("div", backTo("/learn", "Learn from my cases")),
    model ? h("iframe.report", { title: "The evidence", src: source(`/models/${key}/page`) }) : notice("plain", "That model has been deleted."));
}
