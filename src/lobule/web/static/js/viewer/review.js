// Reviewing a map: the heat map's controls, the regions, and the verdicts.

import { poll } from "../activity.js";
import { download, get, send } from "../api.js";
import { fill, h, latest, refill } from "../dom.js";
import { icon } from "../icons.js";
import { button, confirmed, notice, toast } from "../parts.js";
import { remember } from "../router.js";
import { count } from "../words.js";
import { classLegend } from "./classes.js";
import { keyList, opacitySlider, slider, turns } from "./controls.js";
import { classLayer, hatchLayer, heatLayer } from "./heat-layer.js";
import { measuresSection } from "./measures.js";
import { outlines } from "./outlines.js";
import { pen } from "./pen.js";
import { closeUps, inOrder, isDrawn, measurements, regionRow } from "./region-list.js";
import { onKeys } from "./slide-map.js";

const LISTED = 100;
const KEYS = [["N", "next"], ["P", "previous"], ["A", "accept"], ["R", "reject"], ["D", "draw"], ["H", "heat map"], ["C", "cells"], ["M", "measure"]];

/** `kept` is the review that the case holds. */
export async function reviewPanel(path, slide, { kept, map, offered }, query, signal) {
  let review = kept; // or what another threshold would give, while one is being tried
  let [selected, listed, wanted] = [Number(query.get("region")) || null, LISTED, kept.threshold];
  let numberedAt = kept.revision; // since when each number has meant the region that it does now
  const [summary, trial, list] = [h(".stack.tight", { "aria-live": "polite" }), h("div"), h("section.regions")];
  const [drawing, inTurn] = [pen(slide, path, signal, add), turns()];
  slide.tools.append(drawing.tool);
  const [heat, drawn] = [heatLayer(slide, map, wanted), outlines(slide, (id) => slide.isMeasuring() || drawing.isOn() || select(id))];
  const [closeUpOf, analyses] = [closeUps(path), offered.map((one) => measuresSection(path, one, slide, render))];
  const judged = (one) => one.regions.filter((region) => region.verdict && !isDrawn(region)).length;
  if (map.unseen.length) hatchLayer(slide, map);

  function render() {
    if (signal.aborted) return;
    const regions = inOrder(review.regions);
    const [rank, found] = [regions.findIndex(({ id }) => id === selected), regions.filter((region) => !isDrawn(region)).length];
    const shown = regions.filter((region, place) => place < Math.max(listed, rank + 1) || isDrawn(region));
    if (rank < 0) selected = null;
    const row = (region, isSelected = region.id === selected) =>
      regionRow(region, { isSelected, closeUp: closeUpOf(region), below: isSelected && review === kept && analyses.map((one) => one.countsIn(region, numberedAt)), jumpTo, judge });
    remember({ region: selected, threshold: review === kept ? null : review.threshold });
    drawn.draw(regions, selected);
    fill(summary, measurements(review));
    fill(trial, review !== kept && notice("plain", h("span.grow", "Not kept yet."),
      button("Keep", () => save({}).then(() => threshold.input.focus()), "small.primary"),
      button(`Back to ${kept.threshold}`, () => (threshold.set(kept.threshold), threshold.input.focus()), "small")));
    refill(list,
      h(".toolbar", h("h2", "Regions, strongest first"), found > 0 && h("span.hint", `${judged(review)} of ${found} reviewed`)),
      regions.length ? h("ol", shown.map((region) => row(region))) : h("p.muted", "None at this threshold."),
      regions.length > shown.length && button("Show more", () => ((listed += LISTED), render()), "small", { id: "more" }));
  }

  function select(id) {
    selected = id;
    render();
    document.getElementById(`region-${id}`)?.parentElement.scrollIntoView({ block: "nearest" });
  }

  function jumpTo(id) {
    const region = review.regions.find((one) => one.id === id);
    if (!region) return;
    select(id);
    drawn.jumpTo(region);
  }

  function step(by) {
    const ids = inOrder(review.regions).map(({ id }) => id);
    jumpTo(ids[ids.indexOf(selected) + by]);
  }

  /** Show what the case holds now. A threshold that is being tried stays. */
  function take(latest) {
    const numbering = ({ threshold, regions }) => JSON.stringify([threshold, regions.filter(isDrawn)]);
    const isTrying = wanted !== kept.threshold;
    if (numbering(latest) !== numbering(kept)) numberedAt = latest.revision;
    kept = latest;
    if (!isTrying || wanted === kept.threshold) showing(kept);
    threshold.set(isTrying ? wanted : kept.threshold);
  }

  function showing(found) {
    if (found.threshold !== review.threshold && list.isConnected) selected = null;
    review = found;
    render();
  }

  function save(change, numbering = numberedAt) {
    const seen = review.threshold;
    return inTurn(async () => {
      if (numbering !== numberedAt && change.verdicts) return toast("The regions have just changed, so that verdict was not recorded.");
      if (seen !== kept.threshold && !(await mayKeep(seen, change))) return;
      await send("PATCH", `${path}/review`, { ...change, threshold: seen, revision: kept.revision }).then(take).finally(() => void poll());
      return true;
    });
  }

  function mayKeep(tried, change) {
    const [loses, isMeant] = [judged(kept), !Object.keys(change).length];
    const text = [!isMeant && `You are only trying ${tried}. To record this, it has to replace the kept threshold of ${kept.threshold}.`,
      loses && `It makes other regions, so ${count(loses, "verdict")} will be withdrawn.`].filter(Boolean).join(" ");
    return !text || confirmed("Keep this threshold?", text, "Keep it");
  }

  async function judge(id, verdict) {
    const region = review.regions.find((one) => one.id === id);
    if (!region || (isDrawn(region) && verdict === "accept")) return;
    if (!isDrawn(region)) return save({ verdicts: { [id]: region.verdict === verdict ? null : verdict } });
    if (review !== kept) return toast("Keep the threshold that you are trying, or go back, before you erase a region.");
    const numbering = numberedAt;
    if (await confirmed(`Erase region ${id}?`, "You drew it. It will no longer be measured or exported.", "Erase")) await save({ verdicts: { [id]: "reject" } }, numbering);
  }

  async function add(corners) {
    const isSaved = await save({ draw: corners });
    if (isSaved) select(kept.regions.at(-1).id);
    return isSaved;
  }

  async function exportVerdicts() {
    await inTurn(() => {});
    const text = `You are only trying ${wanted}. The verdicts belong to the regions at the kept threshold of ${kept.threshold}.`;
    if (wanted !== kept.threshold && !(await confirmed("Export the kept regions?", text, `Export at ${kept.threshold}`))) return;
    threshold.set(kept.threshold);
    await download(`${path}/verdicts.geojson`);
  }

  const update = (view, attachment) =>
    inTurn(async () => view.revision > kept.revision && take(await get(`${path}/review`))).then(() => Promise.all(analyses.map((one) => one.update(view, attachment))));

  const tryThreshold = latest(async (isStale) => {
    const found = wanted === kept.threshold ? kept : await get(`${path}/review`, { threshold: wanted });
    if (!isStale() && found !== review) showing(found); // a list that is drawn anew loses a tap
  }, 30);

  const classes = kept.classes && classLayer(slide, map);
  const choices = h(".ways");
  let showsClasses = map.colours.length > 2; // of two classes, the heat map says more
  const opacity = opacitySlider((value) => {
    heat.setOpacity(showsClasses && classes ? 0 : value);
    classes?.setOpacity(showsClasses ? value : 0);
  });

  function chooseMap(isOfClasses) {
    showsClasses = isOfClasses;
    opacity.set(opacity.value());
    const choice = (text, value) => button(text, () => chooseMap(value), "chip.small", { id: `map-${value}`, "aria-pressed": showsClasses === value });
    refill(choices, choice("Classes", true), choice("Heat map", false));
  }
  if (classes) chooseMap(showsClasses);

  const threshold = slider("threshold", "Threshold", { min: 0.01, max: 0.99 }, (value) => value.toFixed(2), (value) => {
    heat.setThreshold((wanted = value));
    tryThreshold();
  });
  threshold.input.style.setProperty("--track", heat.gradient);
  const tried = Number(query.get("threshold"));
  if (tried > 0 && tried < 1 && tried !== kept.threshold) review = await get(`${path}/review`, { threshold: tried });
  threshold.set(review.threshold);
  render();

  onKeys({
    n: () => step(1),
    p: () => step(-1),
    a: () => judge(selected, "accept"),
    r: () => judge(selected, "reject"),
    c: () => analyses.forEach((one) => one.toggle()),
    h: opacity.toggle,
  }, signal);

  const elements = [
    summary,
    h("section.stack.tight",
      classes ? [h(".toolbar", h("h2", "Map"), choices), classLegend(kept.classes, map.colours)] : h("h2", "Heat map"),
      opacity.element, threshold.element, trial),
    ...analyses.map((one) => one.element),
    list,
    h("footer.stack.tight",
      button([icon("download"), "Export verdicts as GeoJSON"], exportVerdicts),
      keyList(KEYS)),
  ];
  return { elements, update };
}
