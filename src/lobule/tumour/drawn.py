"""Regions that a reviewer drew, where the model found none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from lobule.core.errors import InputError
from lobule.tissue.outline import as_polygons
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import largest_extent_mm

Corners = Sequence[Sequence[float]]
Ring = tuple[tuple[int, int], ...]
MAX_CORNERS = 5000
_NO_AREA = "a drawn region needs three or more corners that enclose a part of the slide"


@dataclass(frozen=True)
class Drawn:
    """It has no score, which is a model's to give."""

    id: int
    outline: shapely.Polygon
    area_mm2: float
    extent_mm: float
    body: shapely.Geometry
    """The part of it that lies on tissue, which is what is measured."""

    @property
    def is_suspicious(self) -> bool:
        return True

    @property
    def corners(self) -> Ring:
        return _corners(self.outline)

    @property
    def peak(self) -> tuple[int, int]:
        inside = self.outline.point_on_surface()
        return round(inside.x), round(inside.y)


def tidied(corners: Corners, bounds: Sequence[int]) -> list[Ring]:
    """All that a stroke encloses on a slide, as simple rings in whole pixels.

    It may cross itself. It gives several rings only where the slide's edge cuts it apart.
    """
    if len(corners) > MAX_CORNERS:
        raise InputError(f"a drawn region has {MAX_CORNERS:,} corners at most")
    if len(corners) < 3 or any(len(one) != 2 for one in corners) or not np.isfinite(corners).all():
        raise InputError(_NO_AREA)
    left, top, width, height = bounds
    stroke = shapely.LinearRing(np.clip(corners, -1e8, 1e8))
    enclosed = shapely.union_all(shapely.polygonize([shapely.node(stroke)]))
    if len(shapely.get_parts(enclosed)) > 1:  # the lobes of a figure of eight touch at a point
        enclosed = enclosed.buffer(1, join_style="bevel")
    slide = shapely.box(left, top, left + width, top + height)
    parts = shapely.get_parts(shapely.intersection(enclosed, slide, grid_size=1))
    if not (rings := [_corners(part) for part in parts if part.area]):
        raise InputError(_NO_AREA)
    return rings


def _corners(outline: shapely.Polygon) -> Ring:
    return tuple(map(tuple, shapely.get_coordinates(outline.exterior).astype(int).tolist()))


def measured(
    rings: Sequence[Corners], first_id: int, probabilities: ProbabilityMap
) -> tuple[Drawn, ...]:
    """Glass does not count, unless a stroke holds nothing else: then its tissue was missed."""
    drawn, tissue = [], probabilities.tissue
    for number, outline in enumerate(map(shapely.Polygon, rings), first_id):
        on_tissue = as_polygons(outline & tissue.outline) if tissue else outline
        body = on_tissue if on_tissue.area else outline
        extent = largest_extent_mm([body], probabilities)
        drawn.append(Drawn(number, outline, area_mm2(body, probabilities), extent, body))
    return tuple(drawn)


def area_mm2(shape: shapely.Geometry, probabilities: ProbabilityMap) -> float:
    return round(shape.area * probabilities.mpp_x * probabilities.mpp_y / 1e6, 6)
