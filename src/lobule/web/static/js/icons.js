import { svg } from "./dom.js";

const STROKES = {
  slide: "M2.5 7h19v10h-19zM7.5 7v10M12 12a2.5 2.2 0 1 0 5 0a2.5 2.2 0 1 0-5 0",
  cells: "M3 9a5 5 0 1 0 10 0a5 5 0 1 0-10 0M13 16.5a4 4 0 1 0 8 0a4 4 0 1 0-8 0M7 9a1 1 0 1 0 2 0a1 1 0 1 0-2 0M17 16.5h.01M18 6h.01M6 19h.01",
  chart: "M4 4v16h16M8 8c5 0 6 3 12 7",
  person: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4.5 20c1-6.5 14-6.5 15 0",
  table: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 5v14",
  folder: "M3 6h6l2 2h10v11H3z",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4 15v5h16v-5",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M4 16v4h16v-4",
  report: "M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  ruler: "M3 16L16 3l5 5L8 21zM7 12l2 2M10 9l2 2M13 6l2 2",
  pen: "M4 20l1-4.5L16.5 4L20 7.5L8.5 19zM14 6.5l3.5 3.5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  back: "M14.5 6l-6 6l6 6",
  forward: "M9.5 6l6 6l-6 6",
  bin: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: STROKES[name] }));
