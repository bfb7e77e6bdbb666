"""Connected areas at or above a threshold, as polygons with their measurements and scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.special import expit

from lobule.inference.odds import log_odds
from lobule.inference.rule import Rule, moved
from lobule.tissue.outline import as_polygons, outline_above, outline_of_squares
from lobule.tissue.status import Status
from lobule.tumour.probability_map import ProbabilityMap

SUSPICIOUS_FROM = 0.5
"""The score from which a region, and so its slide, is suspicious."""
ONE_TUMOUR_WITHIN_MM = 1.0
"""Regions of one piece of tissue that lie this close are measured across as one."""
_BODY_SHARE = 0.6
"""Of a region's mean log-odds above the threshold: the level that its body reaches."""
_BODY_RIM_MM = 0.25
_FRAGMENT_SHARE = 0.5
"""A region that fills this much of its piece ends where the tissue does, and not the lesion."""


@dataclass(frozen=True)
class Region:
    id: int
    outline: shapely.Polygon
    """In level-0 pixels, with its holes."""
    area_mm2: float
    extent_mm: float
    """The greatest distance across its `body`."""
    mean_probability: float
    max_probability: float
    score: float
    peak: tuple[int, int]
    """The centre of its most probable square."""
    piece: str | None
    """The name of the piece of tissue that holds it."""
    squares: NDArray[np.intp] = field(compare=False, repr=False)
    """Its flat indices in the map."""
    body: shapely.Geometry = field(compare=False, repr=False)
    """Its outline without faint lobes, which come and go with a picture's compression."""

    @property
    def is_suspicious(self) -> bool:
        return self.score >= SUSPICIOUS_FROM


def least_area_mm2(rule: Rule, examined_mm2: float) -> float:
    return min(rule.least_mm2, examined_mm2 / 2)


def score_of(margin: float, area_mm2: float, examined_mm2: float, rule: Rule) -> float:
    """For an area whose strongest part lies `margin` above the threshold's log-odds; see `Rule`."""
    focus = min(rule.focus_mm2, examined_mm2)
    evidence = (
        margin
        - rule.needed
        - rule.per_log_shortfall * math.log(max(focus / max(area_mm2, 1e-6), 1))
        - rule.per_log_search * math.log(examined_mm2 / focus)
        + rule.per_log_smallness * math.log(rule.focus_mm2 / focus)
    )
    score = float(expit(rule.slope * evidence))
    if area_mm2 < (least := least_area_mm2(rule, examined_mm2)):
        score = min(score, SUSPICIOUS_FROM) * area_mm2 / least
    # Rounding must not lift it to suspicious.
    return math.floor(moved(score, rule.operating_point) * 1e6) / 1e6


def find_regions(
    probabilities: ProbabilityMap, threshold: float, rule: Rule | None = None
) -> tuple[Region, ...]:
    """The map's regions at this threshold, numbered from 1, largest first."""
    rule, examined = rule or Rule(), probabilities.area_mm2(Status.TISSUE)
    found = [
        (outline, squares)
        for outline in _outlines(probabilities, threshold)
        if len(squares := _squares_in(outline, probabilities, threshold))
    ]
    if not found:
        return ()
    outlines = np.array([outline for outline, _ in found])
    areas = (shapely.area(outlines) * probabilities.pixel_mm2).round(6)
    pieces = probabilities.pieces_holding(outlines)
    own = [
        (probabilities.values.flat[squares], probabilities.cell_areas_mm2.flat[squares])
        for _, squares in found
    ]
    margins = np.array([_strongest(*each, min(rule.focus_mm2, examined)) for each in own])
    margins -= log_odds(threshold)
    is_fragment = np.array(
        [
            piece is not None and outline.area >= _FRAGMENT_SHARE * piece.outline.area
            for outline, piece in zip(outlines, pieces, strict=True)
        ]
    )

    regions = []
    for index, ((outline, squares), (values, weights)) in enumerate(zip(found, own, strict=True)):
        piece, others = pieces[index], is_fragment & is_fragment[index]
        others[index] = False
        pooled = _pooled(margins[index], areas[index], margins[others], areas[others], rule)
        level = _body_level(values, threshold, examined, rule)
        body = (
            _body(outline, probabilities, level, rule) if areas[index] > rule.focus_mm2 else outline
        )
        region = Region(
            id=index + 1,
            outline=outline,
            area_mm2=float(areas[index]),
            extent_mm=largest_extent_mm([body], probabilities),
            mean_probability=round(float(np.average(values, weights=weights)), 6),
            max_probability=round(float(values.max()), 6),
            score=max(score_of(margin, area, examined, rule) for margin, area in pooled),
            peak=probabilities.centre(squares[values.argmax()]),
            piece=piece.name if piece else None,
            squares=squares,
            body=body,
        )
        regions.append(region)
    return tuple(regions)


def extent_mm(shape: shapely.Geometry, probabilities: ProbabilityMap) -> float:
    points = (
        shapely.get_coordinates(shape.convex_hull)
        * (probabilities.mpp_x, probabilities.mpp_y)
        / 1000
    )
    return round(float(np.sqrt(np.square(points[:, None] - points).sum(axis=2).max())), 6)


def largest_extent_mm(bodies: Sequence[shapely.Geometry], probabilities: ProbabilityMap) -> float:
    """Across the largest tumour, which a thin bridge that breaks does not cut in two."""
    shapes = shapely.get_parts(as_polygons(shapely.union_all(bodies)))
    if len(shapes) < 2 or not probabilities.is_smooth:
        return max((extent_mm(shape, probabilities) for shape in shapes), default=0.0)
    pieces = probabilities.pieces_holding(shapes)
    reach_px = ONE_TUMOUR_WITHIN_MM * 1000 / max(probabilities.mpp_x, probabilities.mpp_y)
    tumours = np.arange(len(shapes))
    for one, other in shapely.STRtree(shapes).query(shapes, "dwithin", reach_px).T:
        if pieces[one] is not None and pieces[one] is pieces[other]:
            tumours[tumours == tumours[one]] = tumours[other]
    return max(
        extent_mm(shapely.multipolygons(shapes[tumours == one]), probabilities)
        for one in set(tumours)
    )


def _outlines(probabilities: ProbabilityMap, threshold: float) -> NDArray:
    """Largest first. A map that was stored without its tissue's outline has whole squares."""
    if probabilities.is_smooth:
        shape = outline_above(
            probabilities.log_odds_everywhere, float(log_odds(threshold)), probabilities.edges
        )
    else:
        shape = shapely.simplify(
            outline_of_squares(probabilities.values >= threshold, probabilities.edges), 0
        )
    if probabilities.tissue:
        shape = shapely.intersection(shape, probabilities.examined_outline, grid_size=1)
    outlines = shapely.orient_polygons(shapely.normalize(shapely.get_parts(as_polygons(shape))))
    return outlines[np.lexsort((*shapely.bounds(outlines).T, -shapely.area(outlines)))]


def _body_level(values: NDArray, threshold: float, examined_mm2: float, rule: Rule) -> float | None:
    """In log-odds. It is never so high as to drop a lobe that would be suspicious by itself."""
    mean = (log_odds(values) - log_odds(threshold)).mean()
    margin = min(_BODY_SHARE * mean, rule.margin_needed(examined_mm2))
    return float(log_odds(threshold) + margin) if margin > 0 else None


def _body(
    outline: shapely.Polygon, probabilities: ProbabilityMap, level: float | None, rule: Rule
) -> shapely.Geometry:
    """What lies near a sizeable part of the region that reaches `level`."""
    if level is None or not probabilities.is_smooth:
        return outline
    rows, columns = probabilities.window_around(outline)
    edges = (
        probabilities.x_edges[columns.start : columns.stop + 1],
        probabilities.y_edges[rows.start : rows.stop + 1],
    )
    contour = outline_above(probabilities.log_odds_everywhere[rows, columns], level, edges)
    cores = shapely.get_parts(as_polygons(contour.intersection(outline)))
    if not len(cores):
        return outline
    areas = shapely.area(cores) * probabilities.pixel_mm2
    kept = shapely.multipolygons(cores[areas >= min(rule.focus_mm2, areas.max())])
    return outline.intersection(kept.buffer(_BODY_RIM_MM * 1000 / probabilities.mpp_x, quad_segs=4))


def _squares_in(
    outline: shapely.Polygon, probabilities: ProbabilityMap, threshold: float
) -> NDArray:
    squares = probabilities.squares_in(outline)
    return squares[probabilities.values.flat[squares] >= threshold]


def _strongest(values: NDArray, areas: NDArray, focus_mm2: float) -> float:
    """The mean log-odds of the most probable squares, up to that area."""
    order = np.argsort(-values, kind="stable")
    counted = np.diff(np.minimum(np.cumsum(areas[order]), focus_mm2), prepend=0)
    return float(np.average(log_odds(values[order]), weights=counted))


def _pooled(
    margin: float, area: float, margins: NDArray, areas: NDArray, rule: Rule
) -> list[tuple[float, float]]:
    """A region's margin and area alone, and then as each further fragment is laid beside it.

    They lend it area, as if no glass lay between them, but never a higher margin than its own.
    """
    pooled = [(margin, area)]
    for index in np.argsort(-margins, kind="stable"):
        mean, total = pooled[-1]
        if (lent := min(areas[index], max(rule.focus_mm2, rule.least_mm2) - total)) <= 0:
            break
        mean = (mean * total + min(margins[index], margin) * lent) / (total + lent)
        pooled.append((mean, round(total + lent, 6)))
    return pooled
