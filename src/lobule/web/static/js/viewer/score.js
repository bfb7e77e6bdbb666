// Reviewing an immunostain: its index, what is counted, the limit of positivity, and accepting it.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { poll } from "../activity.js";
import { get, send } from "../api.js";
import { fill, h, latest, refill } from "../dom.js";
import { icon } from "../icons.js";
import { button, confirmed, iconButton, notice, stat } from "../parts.js";
import { figure, sentence } from "../words.js";
import { keyList, slider, turns } from "./controls.js";
import { countsByClass, outlineLayer, outlinesButton } from "./measures.js";
import { pen } from "./pen.js";
import { onKeys } from "./slide-map.js";

const KEYS = [["D", "draw"], ["H", "hot spot"], ["C", "outlines"], ["M", "measure"]];
const KINDS = {
  count: { label: "Draw an area to count (D)", help: "Draw around what to count, or mark its corners.", ink: "#0f6a62" },
  leave_out: { help: "Draw around what to leave out, or mark its corners.", ink: "#55505e" },
};
const GRADES = ["negative", "weak", "moderate", "strong"];
const whole = (number) => number.toLocaleString("en");

/** The drawn areas and the hot spot, on the slide. */
function landmarks({ map, origin, mpp, topLevel }) {
  const group = L.layerGroup().addTo(map);
  const place = ([x, y]) => L.latLng(y - origin[1], x - origin[0]);
  const label = (at, text, kind) => L.marker(at, { icon: L.divIcon({ html: h("span", text), className: `region-number ${kind}`, iconSize: [0, 0] }), interactive: false, keyboard: false });
  return {
    draw({ outlines, hot_spot: spot }) {
      group.clearLayers();
      outlines.forEach(({ is_left_out, corners }, at) => {
        const [ring, color] = [corners.map(place), KINDS[is_left_out ? "leave_out" : "count"].ink];
        group.addLayer(L.polygon(ring, { color, weight: 3, dashArray: is_left_out ? "4 7" : null, fillColor: "white", fillOpacity: is_left_out ? 0.55 : 0, interactive: false }));
        group.addLayer(label(ring.reduce((top, one) => (one.lat < top.lat ? one : top)), at + 1, is_left_out ? "reject" : "counted"));
      });
      if (!spot) return;
      const [centre, radius] = [place([spot.x, spot.y]), spot.radius_um / mpp];
      for (const [color, weight] of [["white", 6], ["#181224", 2.5]]) group.addLayer(L.circle(centre, { radius, color, weight, fill: false, interactive: false }));
      group.addLayer(label([centre.lat - radius, centre.lng], `Hot spot ${figure(spot.percent_positive)}%`, "hot-spot"));
    },
    goTo({ x, y, radius_um }) {
      const radius = radius_um / mpp;
      map.fitBounds([place([x - radius, y - radius]), place([x + radius, y + radius])], { padding: [50, 50], maxZoom: topLevel });
    },
  };
}

export async function scorePanel(path, slide, number, signal) {
  let kept = await get(`${path}/score`);
  if (signal.aborted) return null;
  let [shown, wanted, view] = [kept, kept.kept_limit, null]; // `shown` is at the limit that is being tried
  const [index, offer, trial] = [h(".stack.tight", { "aria-live": "polite" }), h("div"), h("div")];
  const [calls, areas] = [h("section.stack.tight"), h("section.stack.tight")];
  const [marks, inTurn] = [landmarks(slide), turns()];
  const nuclei = outlineLayer(slide, `${path}/ihc`, kept, () => ({ positive_from: wanted })).addTo(slide.map);
  const drawing = pen(slide, path, signal, (corners, kind) => save({ [kind]: corners }), KINDS);
  const isTrying = () => wanted !== kept.kept_limit;
  const marker = () => view?.findings[number].stain ?? "";
  slide.tools.append(drawing.tool);

  /** The index needs no request. The figures that do are dimmed until they have caught up. */
  function renderIndex() {
    const { figures, why, positive_from } = shown;
    const [total, isCurrent] = [figures.positive + figures.negative, positive_from === wanted];
    const positive = isCurrent ? figures.positive : kept.positive_by_limit[Math.round(wanted * 1000)];
    const pending = { "aria-busy": isCurrent ? null : "true" };
    fill(index, why ? h(".finding.unsure", h("h2", "Cannot assess"), h("p", `${sentence(why)}.`)) : [
      h(".finding.plain.index", h("h2", `${marker()} `, h("output", `${figure(isCurrent ? figures.percent_positive : (100 * positive) / total)}%`)),
        h("p", `Positive tumour nuclei: ${whole(positive)} of ${whole(total)}. `,
          h("span", pending, `The 95% interval is ${figure(figures.percent_positive_low)} to ${figure(figures.percent_positive_high)}%.`))),
      h(".stats", pending,
        shown.hot_spot && stat(button("Hot spot", () => marks.goTo(shown.hot_spot), "link", { title: "Go to the hot spot (H)" }), figure(shown.hot_spot.percent_positive), "%"),
        "h_score" in figures && [stat("H-score", figure(figures.h_score), "of 300"), stat("Allred", `${figures.allred}`, "of 8")])],
      kept.remarks.map((text) => h("p.hint", text)));
  }

  const offerIn = ({ offers }) => offers.find((one) => one.offer.slide === number);

  function renderOffer() {
    if (!view || shown.why) return fill(offer);
    const [offered, { stain }] = [offerIn(view), view.case.attachments.find((one) => one.number === number)];
    const recorded = view.details[stain]?.[1];
    if (!offered && !isTrying()) return fill(offer, recorded && notice("clear", icon("check"), `The case records ${marker()} as ${recorded}.`));
    refill(offer, h(".stack.tight", button(isTrying() ? "Keep the limit, and accept into the case" : "Accept into the case", accept, "primary", { id: "accept" }),
      recorded && h("p.hint", `It would replace ${recorded}.`)));
  }

  function renderLimit() {
    const back = (text, value) => button(text, () => (limit.set(value), limit.input.focus()), "small");
    fill(trial, isTrying()
      ? notice("plain", h("span.grow", "Not kept yet."), button("Keep", () => keep().then(() => limit.input.focus()), "small.primary"), back(`Back to ${kept.kept_limit}`, kept.kept_limit))
      : wanted !== kept.usual_limit && back(`Try the usual limit, ${kept.usual_limit}`, kept.usual_limit));
  }

  function renderCalls() {
    const others = Object.entries(shown.counts).filter(([name]) => !GRADES.includes(name)).reduce((sum, [, count]) => sum + count, 0);
    refill(calls, h(".toolbar", h("h2", "Tumour nuclei"), outlinesButton(slide, nuclei, "ihc", toggle)),
      countsByClass(Object.fromEntries(GRADES.map((name) => [name, shown.counts[name]])), kept.colours),
      h("p.hint", `Another ${whole(others)} nuclei, in grey, are lymphocytes or stroma and are not counted.`));
  }

  function renderAreas() {
    const row = ({ is_left_out }, at) =>
      h(".toolbar.area", h("span", `Area ${at + 1}: ${is_left_out ? "left out" : "counted"}`), iconButton("bin", `Erase area ${at + 1}`, () => erase(at + 1)));
    refill(areas, h("h2", "What is counted"),
      kept.outlines.length ? h(".rows", kept.outlines.map(row)) : h("p.hint", "All the tissue. Benign ducts, carcinoma in situ and a control count too, until you draw."),
      h(".actions", button([icon("pen"), "Count only an area"], () => drawing.start("count"), "small"), button([icon("pen"), "Leave an area out"], () => drawing.start("leave_out"), "small")));
  }

  function showing(found) {
    shown = found;
    marks.draw(shown);
    for (const render of [renderIndex, renderOffer, renderCalls]) render();
  }

  function toggle() {
    if (slide.map.hasLayer(nuclei)) nuclei.remove();
    else nuclei.addTo(slide.map);
    renderCalls();
  }

  /** Show what the case holds now. A limit that is being tried stays. */
  function take(found) {
    const tried = isTrying() ? wanted : found.kept_limit;
    kept = found;
    wanted = tried;
    renderAreas();
    showing(kept);
    limit.set(tried);
  }

  const save = (change, revision) =>
    inTurn(() => send("PATCH", `${path}/score`, { ...change, revision: revision ?? kept.revision }).then(take).then(() => true).finally(() => void poll()));
  const keep = () => save({ positive_from: wanted });

  async function erase(area) {
    const { revision } = kept;
    if (await confirmed(`Erase area ${area}?`, "The figures are counted again without it.", "Erase")) await save({ erase: area }, revision);
  }

  async function accept() {
    if (isTrying()) await keep();
    await inTurn(async () => {
      const now = await get(`/cases/${view.reference}`);
      const offered = offerIn(now);
      if (now.revision !== kept.revision) return poll(); // what it offers now is not what is on show
      view = offered ? await send("POST", `/cases/${view.reference}/accepted`, [offered.offer]) : now;
      renderOffer();
    });
  }

  const catchUp = latest(async (isStale) => {
    const [found] = await Promise.all([isTrying() ? get(`${path}/score`, { positive_from: wanted }) : kept, nuclei.repaint()]);
    if (!isStale() && found !== shown) showing(found);
  }, 120);
  const limit = slider("limit", "Positive from", { min: 0.01, max: Math.max(0.8, wanted), step: 0.005 }, (value) => value.toFixed(3), (value) => {
    wanted = value;
    for (const render of [renderIndex, renderLimit, renderOffer]) render();
    catchUp();
  });
  limit.input.style.setProperty("--track", "linear-gradient(to right, #ece4d8, #6b3d14)");
  take(kept);
  slide.map.on("zoomend", renderCalls);
  onKeys({ c: toggle, h: () => shown.hot_spot && marks.goTo(shown.hot_spot) }, signal);

  const update = (latestView) =>
    inTurn(async () => {
      view = latestView;
      if (view.revision > kept.revision) take(await get(`${path}/score`));
      else showing(shown);
    });

  const elements = [
    h("section.stack.tight.ihc", index, offer),
    h("section.stack.tight.limit", h("h2", "Limit of positivity"), limit.element, trial, h("p.hint", "The optical density of brown from which a nucleus is positive.")),
    areas,
    calls,
    h("footer.stack.tight", h("details.more", h("summary", "About these figures"), h("p.hint", kept.caveats)), keyList(KEYS),
      h("p.hint", "A model's count, not a diagnosis. The case records it only when you accept it.")),
  ];
  return { elements, update };
}
