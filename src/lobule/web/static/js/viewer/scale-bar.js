import { h } from "../dom.js";
import { length } from "../words.js";

const LONGEST_PX = 140;

export function scaleBar(map, { mpp, top_level }) {
  const [bar, text] = [h("i"), h("span")];
  function update() {
    const micronsPerPx = mpp[0] * 2 ** (top_level - map.getZoom());
    const power = 10 ** Math.floor(Math.log10(micronsPerPx * LONGEST_PX));
    const microns = [5, 2, 1].map((factor) => factor * power).find((one) => one <= micronsPerPx * LONGEST_PX);
    bar.style.width = `${microns / micronsPerPx}px`;
    text.textContent = length(microns);
  }
  map.on("zoom", update);
  update();
  return h(".scale-bar", text, bar);
}
