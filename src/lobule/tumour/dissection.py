"""Outlines that a blade can follow, for macrodissection, and how much of each is tumour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from lobule.core.errors import InputError
from lobule.tissue.status import Status
from lobule.tumour.drawn import Drawn
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

NARROWEST_MM = 0.5
_CURVE_MM = 0.01


@dataclass(frozen=True)
class DissectionArea:
    id: int
    outline: shapely.Polygon
    """In level-0 pixels, with its holes."""
    area_mm2: float
    tissue_mm2: float
    """Within the outline, whether or not it was examined."""
    tumour_mm2: float

    @property
    def tumour_share(self) -> float:
        """Of its tissue, by area. It is not the share of the cells that are tumour's."""
        return round(self.tumour_mm2 / self.tissue_mm2, 6) if self.tissue_mm2 else 0.0


def dissection_areas(
    cells: ProbabilityMap, regions: Sequence[Region | Drawn], narrowest_mm: float = NARROWEST_MM
) -> tuple[DissectionArea, ...]:
    """The suspicious regions with narrower gaps filled, and then narrower parts left out."""
    if not 0.05 <= narrowest_mm <= 5:
        raise InputError("the narrowest part of a dissection must be from 0.05 to 5 mm")
    to_mm, radius = np.array([cells.mpp_x, cells.mpp_y]) / 1000, narrowest_mm / 2
    tumour = shapely.union_all([one.outline for one in regions if one.is_suspicious])
    shape = shapely.transform(tumour, lambda points: points * to_mm)
    shape = shape.buffer(radius).buffer(-2 * radius).buffer(radius).simplify(_CURVE_MM)
    shape = shapely.transform(shape, lambda points: points / to_mm)
    outlines = [one for one in shapely.get_parts(shapely.orient_polygons(shape)) if one.area]

    x, y = ((edges[:-1] + edges[1:]) / 2 for edges in (cells.x_edges, cells.y_edges))
    tissue_mm2 = cells.cell_areas_mm2 * (cells.status != Status.GLASS)
    tumour_mm2 = tissue_mm2 * shapely.intersects_xy(tumour, x, y[:, None])
    areas = []
    for number, outline in enumerate(sorted(outlines, key=lambda one: -one.area), 1):
        left, top, right, bottom = outline.bounds
        rows, columns = slice(*y.searchsorted([top, bottom])), slice(*x.searchsorted([left, right]))
        inside = shapely.intersects_xy(outline, x[columns], y[rows, None])
        sums = (float(each[rows, columns][inside].sum()) for each in (tissue_mm2, tumour_mm2))
        measures = (round(value, 6) for value in (float(outline.area * to_mm.prod()), *sums))
        areas.append(DissectionArea(number, outline, *measures))
    return tuple(areas)
