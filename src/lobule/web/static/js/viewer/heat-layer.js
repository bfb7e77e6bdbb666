// The probability map, painted in the browser so that the threshold moves with no request,
// and the hatching of what was not examined.

import * as L from "/static/leaflet/leaflet-src.esm.js";
import { h } from "../dom.js";

const SIDE = 256;

/** For each pixel along a tile's side, the cell that it lies in, or -1. */
function cellsAlong(edges, start, step) {
  let cell = -1;
  return Int32Array.from({ length: SIDE }, (_, pixel) => {
    while (edges[cell + 1] <= start + (pixel + 0.5) * step) cell++;
    return cell < edges.length - 1 ? cell : -1;
  });
}

function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) ring.forEach(([x, y], at) => (at ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}

/** `colourOf(cell, x, y)` gives a pixel as RGBA in one number. Nothing shows outside `outline`, if there is one. */
function cellLayer({ map, bounds, origin, topLevel }, { x_edges, y_edges }, options, colourOf, outline) {
  const painters = new Map();

  function paint(canvas, left, top, step, columns, rows) {
    const picture = new ImageData(SIDE, SIDE);
    const pixels = new Uint32Array(picture.data.buffer);
    rows.forEach((row, y) => {
      const first = row * (x_edges.length - 1);
      for (let x = 0; row >= 0 && x < SIDE; x++) if (columns[x] >= 0) pixels[y * SIDE + x] = colourOf(first + columns[x], x, y);
    });
    const pen = canvas.getContext("2d");
    pen.putImageData(picture, 0, 0);
    if (!outline || !pixels.some(Boolean)) return;
    pen.globalCompositeOperation = "destination-in";
    pen.setTransform(1 / step, 0, 0, 1 / step, -left / step, -top / step);
    pen.fill(outline, "evenodd");
  }

  const layer = L.gridLayer({ tileSize: SIDE, bounds, updateWhenIdle: false, updateWhenZooming: false, ...options });
  layer.createTile = ({ x, y, z }) => {
    const [canvas, step] = [h("canvas", { width: SIDE, height: SIDE }), 2 ** (topLevel - z)];
    const [left, top] = [origin[0] + x * SIDE * step, origin[1] + y * SIDE * step];
    const cells = [cellsAlong(x_edges, left, step), cellsAlong(y_edges, top, step)];
    painters.set(canvas, () => paint(canvas, left, top, step, ...cells));
    painters.get(canvas)();
    return canvas;
  };
  layer.on("tileunload", ({ tile }) => painters.delete(tile)).addTo(map);
  return { layer, painters };
}

const packed = (colours) => new Uint32Array(Uint8Array.from(colours.flat()).buffer);

const [STRIPE, VEIL] = packed([[40, 36, 48, 190], [235, 235, 235, 90]]);
const HATCH_PX = 16;
const hatching = (x, y) => ((x + y) % HATCH_PX < 3 ? STRIPE : VEIL);

/** The same hatching, for a canvas's pen. */
export function hatchPattern(pen) {
  const pixels = Uint32Array.from({ length: HATCH_PX ** 2 }, (_, at) => hatching(at % HATCH_PX, Math.floor(at / HATCH_PX)));
  const swatch = h("canvas", { width: HATCH_PX, height: HATCH_PX });
  swatch.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), HATCH_PX), 0, 0);
  return pen.createPattern(swatch, "repeat");
}

/** It stays when the heat map is hidden, or the tissue would pass for cleared. */
export function hatchLayer(slide, cells) {
  const isUnseen = new Uint8Array(cells.values.length);
  for (const cell of cells.unseen) isUnseen[cell] = 1;
  cellLayer(slide, cells, { zIndex: 3, className: "hatch" }, (cell, x, y) => isUnseen[cell] && hatching(x, y));
}

export function heatLayer(slide, cells, threshold) {
  const { values, palette } = cells;
  const colours = packed(palette.map(([red, green, blue]) => [red, green, blue, 255]));
  const colourOf = (cell) => (values[cell] !== null && values[cell] >= threshold ? colours[Math.round(values[cell] * (colours.length - 1))] : 0);
  const { layer, painters } = cellLayer(slide, cells, { zIndex: 2, className: "heat" }, colourOf, pathOf(cells.tissue));
  return {
    setOpacity: (opacity) => layer.setOpacity(opacity),
    setThreshold(value) {
      threshold = value;
      for (const repaint of painters.values()) repaint();
    },
    gradient: `linear-gradient(to right, ${palette.filter((_, n) => n % 5 === 0).map((rgba) => `rgb(${rgba.slice(0, 3)})`)})`,
  };
}

/** Each cell in the colour of its most probable class. */
export function classLayer(slide, cells) {
  const colours = packed(cells.colours.map(([, rgb]) => [...rgb, 255]));
  const colourOf = (cell) => (cells.values[cell] === null ? 0 : colours[cells.leading[cell]]);
  return cellLayer(slide, cells, { zIndex: 2, className: "heat classes" }, colourOf, pathOf(cells.tissue)).layer;
}
