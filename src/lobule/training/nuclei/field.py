"""A picture in which every nucleus is marked."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.cells.nuclei import Floats

MPP = 0.5
UNKNOWN = -1
OUTLINE_POINTS = 48


@dataclass(frozen=True)
class MarkedField:
    """Everything is in pixels at `MPP`."""

    name: str
    patient: str
    pixels: NDArray[np.uint8]
    """RGBA: clear where the nuclei were not marked."""
    centres: Floats
    classes: NDArray[np.intp]
    """Places in `CLASSES`, or `UNKNOWN`."""
    outlines: Floats
    """`OUTLINE_POINTS` for each nucleus; NaN for a dot."""

    @property
    def is_outlined(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.outlines[:, 0, 0])


def evenly_spaced(polygons: NDArray[np.object_]) -> Floats:
    along = np.arange(OUTLINE_POINTS) / OUTLINE_POINTS
    rings = shapely.get_exterior_ring(polygons)[:, None]
    points = shapely.line_interpolate_point(rings, along, normalized=True)
    return shapely.get_coordinates(points).reshape(-1, OUTLINE_POINTS, 2).astype(np.float32)
