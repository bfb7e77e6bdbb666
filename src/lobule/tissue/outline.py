"""Smooth outlines from values on a grid, in a slide's level-0 pixels."""

import numpy as np
import shapely
from contourpy import FillType, contour_generator
from numpy.typing import NDArray

Edges = tuple[NDArray, NDArray]
"""Of a grid's squares, across and down."""


def outline_above(values: NDArray, level: float, edges: Edges) -> shapely.MultiPolygon:
    """Where the values, interpolated between the centres of the squares, reach `level`."""
    x, y = (np.concatenate([each[:1], (each[:-1] + each[1:]) / 2, each[-1:]]) for each in edges)
    padded = np.pad(values.astype(float), 1, "edge")
    contours = contour_generator(x, y, padded, fill_type=FillType.ChunkCombinedOffsetOffset)
    (points,), (rings,), (polygons,) = contours.filled(level - 1e-9, np.inf)  # type: ignore[misc]
    if points is None:
        return shapely.MultiPolygon()
    found = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, polygons))
    return as_polygons(shapely.set_precision(shapely.make_valid(found), 1))


def outline_of_squares(marked: NDArray[np.bool_], edges: Edges) -> shapely.MultiPolygon:
    """The marked squares exactly. Those that share a side join."""
    rows, turns = np.nonzero(np.diff(marked, axis=1, prepend=False, append=False))
    x, y = edges
    runs = shapely.box(x[turns[::2]], y[rows[::2]], x[turns[1::2]], y[rows[::2] + 1])
    return as_polygons(shapely.union_all(runs))


def as_polygons(shapes: shapely.Geometry | NDArray) -> shapely.MultiPolygon:
    """Without the points and lines that cutting and rounding leave behind."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


def regridded(values: NDArray, source: Edges, target: Edges) -> NDArray[np.float64]:
    """For each square of `target`, the mean by area of the `values` on those of `source`."""
    for axis, old, new in zip((1, 0), source, target, strict=True):
        lines = np.moveaxis(values, axis, 0)
        sums = np.cumsum(lines * np.diff(old)[:, None], axis=0, dtype=float)
        square = (np.searchsorted(old, new) - 1).clip(0, len(lines) - 1)
        totals = sums[square] - lines[square] * (old[square + 1] - new)[:, None]
        widths = np.maximum(np.diff(new), 1)[:, None]
        values = np.moveaxis(np.diff(totals, axis=0) / widths, 0, axis)
    return values
