"""Connected areas at or above a threshold, as polygons with their measurements."""

from dataclasses import dataclass

import numpy as np
import shapely

from lobule.tumour.probability_map import ProbabilityMap


@dataclass(frozen=True)
class Region:
    id: int
    outline: shapely.Polygon
    """In level-0 pixels, with its holes."""
    area_mm2: float
    extent_mm: float
    """The greatest distance between two of its points."""
    mean_probability: float
    max_probability: float


def find_regions(cells: ProbabilityMap, threshold: float) -> tuple[Region, ...]:
    """Cells that share a side belong together. Regions are numbered from 1, largest first."""
    above = cells.values >= threshold
    if not above.any():
        return ()
    rows, turns = np.nonzero(np.diff(above, axis=1, prepend=False, append=False))
    rows, starts, stops = rows[::2], turns[::2], turns[1::2]
    left, right = cells.x_edges[starts], cells.x_edges[stops]
    top, bottom = cells.y_edges[rows], cells.y_edges[rows + 1]
    merged = shapely.get_parts(shapely.union_all(shapely.box(left, top, right, bottom)))
    outlines = shapely.orient_polygons(shapely.simplify(shapely.normalize(merged), 0))
    order = np.lexsort((*shapely.bounds(outlines).T, -shapely.area(outlines)))
    outlines = outlines[order]

    centres = shapely.points((left + right) / 2, (top + bottom) / 2)
    owners, runs = shapely.STRtree(centres).query(outlines, predicate="contains")
    owner = np.repeat(owners[np.argsort(runs)], stops - starts)
    values, areas = cells.values[above], cells.cell_areas_mm2[above]
    area = np.bincount(owner, areas)
    mean = np.bincount(owner, areas * values) / area
    highest = np.zeros(len(outlines))
    np.maximum.at(highest, owner, values)
    mm_per_pixel = np.array([cells.mpp_x, cells.mpp_y]) / 1000
    extent = [
        _diameter(shapely.get_coordinates(hull) * mm_per_pixel)
        for hull in shapely.convex_hull(outlines)
    ]
    measures = np.column_stack([area, extent, mean, highest]).round(6).tolist()
    return tuple(Region(n + 1, outline, *measures[n]) for n, outline in enumerate(outlines))


def _diameter(points: np.ndarray) -> float:
    return float(np.sqrt(np.square(points[:, None] - points).sum(axis=2).max()))
