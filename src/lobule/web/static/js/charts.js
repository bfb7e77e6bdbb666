// A calculator's result as a picture: curves over time, or a place on a scale.

import { h, svg } from "./dom.js";

const COLOURS = ["#5b3a8e", "#d55e00", "#009e73", "#0072b2", "#cc79a7", "#e69f00"];
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [520, 270, 44, 14, 12, 42];

function ticks(low, high) {
  const rough = (high - low || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((one) => one >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, n) => Number(((first + n) * step).toPrecision(6)));
}

export function curves(chart) {
  const series = Object.entries(chart.curves);
  const levels = ticks(0, Math.max(...series.flatMap(([, values]) => values), 0.1));
  const [start, end] = [chart.x[0], chart.x.at(-1)];
  const x = (value) => LEFT + ((value - start) / (end - start)) * (WIDTH - LEFT - RIGHT);
  const y = (value) => HEIGHT - BOTTOM - (value / levels.at(-1)) * (HEIGHT - TOP - BOTTOM);
  return h("figure.chart",
    h("figcaption", chart.title, h("span.muted", ` · ${chart.y_label}`)),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": chart.title },
      levels.map((level) => [
        svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(level), y2: y(level) }),
        svg("text", { x: LEFT - 8, y: y(level) + 4, "text-anchor": "end" }, `${level}%`),
      ]),
      ticks(start, end).filter((tick) => start <= tick && tick <= end)
        .map((tick) => svg("text", { x: x(tick), y: HEIGHT - BOTTOM + 18, "text-anchor": "middle" }, `${tick}`)),
      svg("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, chart.x_label),
      series.map(([, values], n) =>
        svg("polyline", { stroke: COLOURS[n], points: values.map((value, at) => `${x(chart.x[at])},${y(value)}`).join(" ") }))),
    h("ul.legend", series.map(([name], n) => h("li", { style: { "--colour": COLOURS[n] } }, name))));
}

export const ladder = (steps, reached) =>
  h("ol.ladder", steps.map((step, n) =>
    h("li", { "aria-current": step === reached ? "true" : null, style: { "--height": (n + 1) / steps.length } }, step)));
