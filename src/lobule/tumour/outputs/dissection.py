"""Outlines that a blade can follow, for macrodissection, and how much of each is tumour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from lobule.core.errors import InputError
from lobule.tissue.outline import outline_of_squares
from lobule.tissue.status import Status
from lobule.tumour.drawn import Drawn, area_mm2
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
        """The share of its tissue that is tumour, by area. It is not a share of cells."""
        return round(self.tumour_mm2 / self.tissue_mm2, 6) if self.tissue_mm2 else 0.0


def dissection_areas(
    probabilities: ProbabilityMap,
    regions: Sequence[Region | Drawn],
    narrowest_mm: float = NARROWEST_MM,
) -> tuple[DissectionArea, ...]:
    """These tumour regions with narrower gaps filled, and then narrower parts left out."""
    if not 0.05 <= narrowest_mm <= 5:
        raise InputError("the narrowest part of a dissection must be from 0.05 to 5 mm")
    to_mm, radius = np.array([probabilities.mpp_x, probabilities.mpp_y]) / 1000, narrowest_mm / 2
    tumour = shapely.union_all([one.outline for one in regions])
    shape = shapely.transform(tumour, lambda points: points * to_mm)
    shape = shape.buffer(radius).buffer(-2 * radius).buffer(radius).simplify(_CURVE_MM)
    shape = shapely.transform(shape, lambda points: points / to_mm)
    outlines = [one for one in shapely.get_parts(shapely.orient_polygons(shape)) if one.area]

    if probabilities.tissue:
        tissue = probabilities.tissue.outline | tumour
    else:
        tissue = (
            outline_of_squares(probabilities.status != Status.GLASS, probabilities.edges) | tumour
        )
    return tuple(
        DissectionArea(
            number,
            outline,
            *(area_mm2(outline & one, probabilities) for one in (outline, tissue, tumour)),
        )
        for number, outline in enumerate(sorted(outlines, key=lambda one: -one.area), 1)
    )
