// The probability map, painted in the browser so that the threshold moves with no request.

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

export function heatLayer({ map, bounds, origin, topLevel }, { x_edges, y_edges, values, palette }, threshold) {
  const colours = new Uint32Array(Uint8Array.from(palette.flatMap(([red, green, blue]) => [red, green, blue, 255])).buffer);
  const painters = new Map();

  function paint(canvas, columns, rows) {
    const picture = new ImageData(SIDE, SIDE);
    const pixels = new Uint32Array(picture.data.buffer);
    rows.forEach((row, y) => {
      if (row < 0) return;
      if (row === rows[y - 1]) return pixels.copyWithin(y * SIDE, (y - 1) * SIDE, y * SIDE);
      columns.forEach((column, x) => {
        const value = column < 0 ? null : values[row * (x_edges.length - 1) + column];
        if (value !== null && value >= threshold) pixels[y * SIDE + x] = colours[Math.round(value * (colours.length - 1))];
      });
    });
    canvas.getContext("2d").putImageData(picture, 0, 0);
  }

  const layer = L.gridLayer({ tileSize: SIDE, bounds, zIndex: 2, className: "heat", updateWhenIdle: false, updateWhenZooming: false });
  layer.createTile = ({ x, y, z }) => {
    const [canvas, step] = [h("canvas", { width: SIDE, height: SIDE }), 2 ** (topLevel - z)];
    const cells = [cellsAlong(x_edges, origin[0] + x * SIDE * step, step), cellsAlong(y_edges, origin[1] + y * SIDE * step, step)];
    painters.set(canvas, () => paint(canvas, ...cells));
    painters.get(canvas)();
    return canvas;
  };
  layer.on("tileunload", ({ tile }) => painters.delete(tile)).addTo(map);

  return {
    setOpacity: (opacity) => layer.setOpacity(opacity),
    setThreshold(value) {
      threshold = value;
      for (const repaint of painters.values()) repaint();
    },
    gradient: `linear-gradient(to right, ${palette.filter((_, n) => n % 5 === 0).map((rgba) => `rgb(${rgba.slice(0, 3)})`)})`,
  };
}
