// Reviewing a map: the heat map's controls, the regions, and the verdicts.

import { download, get, send } from "../api.js";
import { fill, h, latest, refill } from "../dom.js";
import { draft } from "../drafts.js";
import { icon } from "../icons.js";
import { button, confirmed, notice } from "../parts.js";
import { remember } from "../router.js";
import { count } from "../words.js";
import { heatLayer } from "./heat-layer.js";
import { outlines } from "./outlines.js";
import { measurements, regionRow } from "./region-list.js";
import { onKeys } from "./slide-map.js";

const LISTED = 100;
const KEYS = [["N", "next"], ["P", "previous"], ["A", "accept"], ["R", "reject"], ["H", "heat map"], ["M", "measure"]];

function slider(id, label, attributes, show, onInput) {
  const [output, input] = [h("output", { for: id }), h("input", { id, type: "range", step: 0.01, ...attributes })];
  const set = (value) => {
    input.value = value;
    output.value = show(value);
    onInput(value);
  };
  input.addEventListener("input", () => set(input.valueAsNumber));
  return { element: h(".slider", h("label", { for: id }, label), input, output), input, set, value: () => input.valueAsNumber };
}

export async function reviewPanel(path, slide, finding, query, signal) {
  let [kept, cells] = await Promise.all([get(`${path}/review`), get(`${path}/map`)]);
  if (signal.aborted) return null;
  let review = kept; // or what another threshold would give, while one is being tried
  let [selected, listed, wanted, saving] = [Number(query.get("region")) || null, LISTED, kept.threshold, Promise.resolve()];
  const [summary, trial, list] = [h(".stack.tight", { "aria-live": "polite" }), h("div"), h("section.regions")];
  const [heat, drawn] = [heatLayer(slide, cells, wanted), outlines(slide, select)];
  const judged = (one) => one.regions.filter((region) => region.verdict).length;

  function render() {
    if (signal.aborted) return;
    const { regions } = review;
    const shown = regions.slice(0, Math.max(listed, selected));
    remember({ region: selected, threshold: review === kept ? null : review.threshold });
    drawn.draw(regions, selected);
    fill(summary, measurements(review));
    refill(trial, review !== kept && notice("plain", h("span.grow", "Not kept yet."),
      button("Keep", () => save({}), "small.primary", { id: "keep" }), button(`Back to ${kept.threshold}`, () => threshold.set(kept.threshold), "small", { id: "back" })));
    refill(list,
      h(".toolbar", h("h2", "Regions"), regions.length > 0 && h("span.hint", `${judged(review)} of ${regions.length} reviewed`)),
      regions.length ? h("ol", shown.map((region) => regionRow(region, region.id === selected, jumpTo, judge))) : h("p.muted", "None at this threshold."),
      regions.length > shown.length && button("Show more", () => ((listed += LISTED), render()), "small", { id: "more" }));
  }

  function select(id) {
    selected = id;
    render();
    document.getElementById(`region-${id}`).scrollIntoView({ block: "nearest" });
  }

  function jumpTo(id) {
    const region = review.regions.find((one) => one.id === id);
    if (!region) return;
    select(id);
    drawn.jumpTo(region);
  }

  /** One at a time, so that quick verdicts reach the case in order. */
  function save(verdicts) {
    const seen = review.threshold;
    const next = saving.then(async () => {
      const loses = seen !== kept.threshold && judged(kept);
      if (loses && !(await confirmed("Keep this threshold?", `It makes other regions, so ${count(loses, "verdict")} will be withdrawn.`, "Keep it"))) return;
      try {
        kept = await send("PATCH", `${path}/review`, { verdicts, threshold: seen, revision: kept.revision });
      } catch (failure) {
        if (failure.status === 409) kept = await get(`${path}/review`);
        throw failure;
      } finally {
        if (wanted === seen) threshold.set(kept.threshold);
      }
    });
    saving = next.catch(() => {});
    return next;
  }

  function judge(id, verdict) {
    const region = review.regions.find((one) => one.id === id);
    return region && save({ [id]: region.verdict === verdict ? null : verdict });
  }

  const tryThreshold = latest(async (isStale) => {
    const found = wanted === kept.threshold ? kept : await get(`${path}/review`, { threshold: wanted });
    if (isStale()) return;
    if (found.threshold !== review.threshold && list.isConnected) selected = null;
    review = found;
    render();
  }, 30);

  const [strength, percent] = [draft("opacity"), (value) => `${Math.round(value * 100)}%`];
  const opacity = slider("opacity", "Opacity", { min: 0, max: 1 }, percent, (value) => {
    heat.setOpacity(value);
    if (value) strength.write(value);
  });
  const threshold = slider("threshold", "Threshold", { min: 0.01, max: 0.99 }, (value) => value.toFixed(2), (value) => {
    heat.setThreshold((wanted = value));
    tryThreshold();
  });
  threshold.input.style.setProperty("--track", heat.gradient);
  const usual = () => strength.read() ?? 0.45;
  const tried = Number(query.get("threshold"));
  if (tried > 0 && tried < 1 && tried !== kept.threshold) review = await get(`${path}/review`, { threshold: tried });
  opacity.set(usual());
  threshold.set(review.threshold);
  render();

  onKeys({
    n: () => jumpTo((selected ?? 0) + 1),
    p: () => jumpTo(selected - 1),
    a: () => judge(selected, "accept"),
    r: () => judge(selected, "reject"),
    h: () => opacity.set(opacity.value() ? 0 : usual()),
  }, signal);

  return [
    summary,
    h("section.stack.tight", h("h2", "Heat map"), opacity.element, threshold.element, trial),
    list,
    h("footer.stack.tight",
      button([icon("download"), "Export verdicts as GeoJSON"], () => saving.then(() => download(`${path}/verdicts.geojson`))),
      h("p.keys", KEYS.map(([key, text]) => h("span", h("kbd", key), text))),
      h("p.hint", `Model: ${finding.model}. Not a diagnosis.`)),
  ];
}
