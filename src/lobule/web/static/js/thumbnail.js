import { get, source } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** The highest level at which a slide fits one tile. */
export const wholeSlide = (path, image) => source(`${path}/tiles/${Math.min(image.top_level, Math.log2(image.tile_px))}/0_0.jpg`);

const MOST_KEPT = 300;
const frames = new Map(); // a live list is drawn again and again
const loads = new WeakMap();

// Each thumbnail opens its slide on the server, and a tray may hold hundreds.
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((one) => one.isIntersecting)) {
    inSight.unobserve(target);
    due.push(loads.get(target));
    loadNext();
  }
}, { rootMargin: "200px" });

// A browser has six connections. If slow slides took them all, not even Cancel would get through.
const MOST_AT_ONCE = 2;
const due = [];
let loading = 0;

function loadNext() {
  if (loading >= MOST_AT_ONCE || !due.length) return;
  loading++;
  due.shift()().finally(() => (loading--, loadNext()));
}

async function draw(frame, path) {
  const picture = h("img", { src: wholeSlide(path, await get(path)), alt: "" });
  await picture.decode();
  fill(frame, picture);
}

/** A slide that cannot be opened keeps its icon; its own page says why. */
export function thumbnail(path) {
  if (frames.has(path)) return frames.get(path);
  const frame = h(".thumbnail", icon("slide"));
  const forget = () => frames.delete(path);
  if (frames.size >= MOST_KEPT) frames.clear();
  frames.set(path, frame);
  loads.set(frame, () => draw(frame, path).catch(forget));
  inSight.observe(frame);
  return frame;
}
