"""Connected areas at or above a threshold, as polygons with their measurements and scores."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.special import expit

from lobule.inference.odds import log_odds
from lobule.inference.rule import Rule, moved
from lobule.tissue.status import Status
from lobule.tumour.components import components, members, runs_of
from lobule.tumour.probability_map import ProbabilityMap

SUSPICIOUS_FROM = 0.5
"""The score from which a region, and so its slide, is suspicious."""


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
    score: float
    peak: tuple[int, int]
    """The centre of its most probable cell."""

    @property
    def is_suspicious(self) -> bool:
        return self.score >= SUSPICIOUS_FROM


def least_area_mm2(rule: Rule, examined_mm2: float) -> float:
    return min(rule.least_mm2, examined_mm2 / 2)


def score_of(margins: NDArray, areas: NDArray, examined_mm2: float, rule: Rule) -> float:
    """The score of cells whose log-odds lie `margins` above the threshold's; see `Rule`."""
    focus, area = min(rule.focus_mm2, examined_mm2), round(float(areas.sum()), 6)
    order = np.argsort(-margins, kind="stable")
    counted = np.diff(np.minimum(np.cumsum(areas[order]), focus), prepend=0)
    evidence = (
        np.average(margins[order], weights=counted)
        - rule.needed
        - rule.per_log_shortfall * math.log(max(focus / max(area, 1e-6), 1))
        - rule.per_log_search * math.log(examined_mm2 / focus)
    )
    score = float(expit(rule.slope * evidence))
    if area < (least := least_area_mm2(rule, examined_mm2)):
        score = min(score, SUSPICIOUS_FROM) * area / least
    # Rounding must not lift it to suspicious.
    return math.floor(moved(score, rule.operating_point) * 1e6) / 1e6


def find_regions(
    cells: ProbabilityMap, threshold: float, rule: Rule | None = None
) -> tuple[Region, ...]:
    """Cells that share a side belong together. Regions are numbered from 1, largest first."""
    above = cells.values >= threshold
    if not above.any():
        return ()
    owner = components(above)
    rows, starts, stops = runs_of(above)
    x, y = cells.x_edges, cells.y_edges
    boxes = shapely.box(x[starts], y[rows], x[stops], y[rows + 1])
    owner_of_run = owner[np.cumsum(stops - starts) - 1]
    merged = [shapely.union_all(boxes[runs]) for runs in members(owner_of_run)]
    outlines = shapely.orient_polygons(shapely.simplify(shapely.normalize(merged), 0))
    order = np.lexsort((*shapely.bounds(outlines).T, -shapely.area(outlines)))

    values, areas, places = cells.values[above], cells.cell_areas_mm2[above], np.flatnonzero(above)
    margins, examined = log_odds(values) - log_odds(threshold), cells.area_mm2(Status.TISSUE)
    groups, regions = members(owner), []
    for number, index in enumerate(order, 1):
        own, outline = groups[index], outlines[index]
        measures = (
            areas[own].sum(),
            extent_mm(outline, cells),
            np.average(values[own], weights=areas[own]),
            values[own].max(),
        )
        area, extent, mean, highest = np.round(measures, 6).tolist()
        score = score_of(margins[own], areas[own], examined, rule or Rule())
        peak = cells.centre(places[own[values[own].argmax()]])
        regions.append(Region(number, outline, area, extent, mean, highest, score, peak))
    return tuple(regions)


def extent_mm(shape: shapely.Geometry, cells: ProbabilityMap) -> float:
    points = shapely.get_coordinates(shape.convex_hull) * (cells.mpp_x, cells.mpp_y) / 1000
    return round(float(np.sqrt(np.square(points[:, None] - points).sum(axis=2).max())), 6)
