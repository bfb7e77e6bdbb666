import { follow, isActive } from "../activity.js";
import { cancelAnalysis, progress, startAnalysis } from "../analysis.js";
import { constant, get, send } from "../api.js";
import { fill, h, latest, refill } from "../dom.js";
import { dropzone } from "../dropzone.js";
import { folderBrowser } from "../folder.js";
import { badge, button, card, heading, notice, synthetic } from "../parts.js";
import { go, remember } from "../router.js";
import { thumbnail } from "../thumbnail.js";
import { sentence, size } from "../words.js";
import { openDemo } from "./home.js";

const PAGE = 24;
const STATES = { waiting: "Waiting", running: "Being analysed", failed: "Analysis failed" };
const addressOf = (slide) => `/cases/${slide.case}/slides/${slide.number}`;

/** It does nothing for one that has its map, and finds that another needs its scale. */
async function analysed(slide) {
  await startAnalysis(slide.case);
  return slide;
}

function slideCard(slide, analysis) {
  const state = slide.needs_scale && !isActive(analysis) ? "Needs its scale" : (STATES[analysis?.state] ?? "Not analysed");
  return h("a.card.slide-card", { id: `slide-${slide.case}-${slide.number}`, href: addressOf(slide) },
    thumbnail(addressOf(slide)),
    h("div", h("strong", slide.name), h("span.muted", slide.patient),
      h(".actions", slide.signal ? badge(slide.signal) : badge("not_analysed", slide.is_due ? state : slide.stain === "H&E" ? "Read by eye" : slide.stain), slide.synthetic && synthetic()),
      slide.unseen && h("p.hint", slide.unseen)));
}

/** The analyses that run, wait or have failed. Its rows stay put, so that a click always lands. */
function queueCard(signal) {
  const [element, bars] = [h("div"), new Map()];
  let shown = "";
  function row({ case: id, title, analysis }) {
    const link = h("a", { href: `/cases/${id}` }, h("strong", h("bdi", title)));
    if (!isActive(analysis)) return notice("unsure", h(".grow", link, h("p", sentence(analysis.message))), button("Dismiss", () => cancelAnalysis(id)));
    if (!bars.has(id)) bars.set(id, progress(() => cancelAnalysis(id), link));
    return bars.get(id).element;
  }
  follow((news) => {
    const rows = news?.queue.map((job) => `${job.case} ${isActive(job.analysis)}`).join() ?? shown;
    if (rows !== shown) fill(element, rows && card("Analyses", h(".stack.tight.queue", news.queue.map(row))));
    shown = rows;
    for (const [id, bar] of bars) bar.show(news?.queue.find((job) => job.case === id)?.analysis);
  }, signal);
  return element;
}

async function slideList(query, signal) {
  let [wanted, queue, standing] = [Math.max(Number(query.get("shown")) || 0, PAGE), [], null];
  const element = h(".stack");

  async function load(isStale) {
    const lines = [];
    for (let page; !page || (page.length >= PAGE && lines.length <= wanted); lines.push(...page)) {
      page = await get("/slides", { limit: PAGE + 1, after: lines.at(-1)?.position });
    }
    if (isStale()) return;
    const cards = lines.slice(0, wanted).map((slide) => slideCard(slide, queue.find((job) => job.case === slide.case)?.analysis));
    refill(element,
      cards.length ? h(".tiles", cards) : h("p.muted", "None yet. ", button("Try the synthetic one", openDemo, "link")),
      lines.length > wanted && h(".actions", button("Show more", () => (remember({ shown: (wanted += PAGE) }), reload()), "", { id: "more" })));
  }
  const reload = latest(load);
  await load(() => false);
  follow((news) => {
    const now = news ? JSON.stringify([news.ended, news.queue.map((job) => [job.case, job.analysis.state])]) : standing;
    if (now === standing) return;
    [standing, queue] = [now, news.queue];
    reload();
  }, signal);
  return element;
}

export async function slides({ query, signal }) {
  const [about, list] = await Promise.all([constant("/about"), slideList(query, signal)]);
  const openLinked = async (path) => go(addressOf(await analysed(await send("POST", "/folder/open", { path }))));
  return h(".page.stack",
    heading("Slides", "Each slide is kept as a case, with its map and your verdicts."),
    h(".halves",
      dropzone({
        title: "Drop slides here, or choose some",
        hint: `SVS, NDPI, TIFF and other scans, or pictures, up to ${size(about.max_slide_bytes)} each`,
        limit: about.max_slide_bytes,
        take: async (sendFile) => analysed(await sendFile("/slides")),
        opened: (slide) => go(addressOf(slide)),
      }),
      card("Open from the folder", about.folder
        ? await folderBrowser(about.folder, openLinked)
        : h(".stack", h("p.muted", "To open slides where they lie, with no copy, name their folder at start. Slides of several files (MRXS, DICOM, VMS) open this way."),
            h("pre", "lobule serve --folder DIR")))),
    queueCard(signal),
    h("h2", "Your slides, newest first"),
    list);
}
