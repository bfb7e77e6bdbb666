import { get, source } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** The highest level at which a slide fits one tile. */
export const wholeSlide = (path, image) => source(`${path}/tiles/${Math.min(image.top_level, Math.log2(image.tile_px))}/0_0.jpg`);

/** A slide that cannot be opened keeps its icon; its own page says why. */
export function thumbnail(path) {
  const frame = h(".thumbnail", icon("slide"));
  get(path).then((image) => fill(frame, h("img", { src: wholeSlide(path, image), alt: "" })), () => {});
  return frame;
}
