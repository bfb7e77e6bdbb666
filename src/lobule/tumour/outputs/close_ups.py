"""The close-ups that a map keeps, so that its strongest regions can be checked by eye."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from lobule.results.overlay import CLOSE_UP_PX, CLOSE_UPS, CloseUp
from lobule.slides.slide import Slide
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

_SIDE_UM = 400
_MIN_SIDE_PX = 150
_MAX_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class RegionCloseUp(CloseUp):
    region: Region | None = None
    """The region at its centre. With none, it shows the most probable tissue."""

    def among(self, regions: Sequence[Region]) -> "RegionCloseUp":
        """The same picture, with the strongest of these regions that it shows."""
        x, y, side = self.box
        square = shapely.box(x, y, x + side, y + side)
        shown = [one for one in regions if shapely.intersects_xy(square, *one.peak)]
        shown = shown or [one for one in regions if one.outline.intersects(square)]
        return RegionCloseUp(
            self.box, self.image, max(shown, key=lambda one: one.score, default=None)
        )


def take_close_ups(
    slide: Slide, probabilities: ProbabilityMap, regions: Sequence[Region]
) -> tuple[RegionCloseUp, ...]:
    """Pictures of the strongest regions or, if there is none, of the most probable tissue."""
    side = close_up_side(slide.bounds, slide.require_scale().mpp)
    if side < _MIN_SIDE_PX or not probabilities.examined.any():
        return ()
    strongest = sorted(regions, key=lambda region: -region.score)[:CLOSE_UPS]
    peaks = [one.peak for one in strongest] or [
        probabilities.centre(int(np.nanargmax(probabilities.values)))
    ]
    boxes = dict.fromkeys(square_around(peak, side, slide.bounds) for peak in peaks)
    size = (CLOSE_UP_PX, CLOSE_UP_PX)
    return tuple(RegionCloseUp(box, slide.display((*box, side), size)) for box in boxes)


def close_up_side(bounds: Sequence[int], mpp: float) -> int:
    side = max(round(_SIDE_UM / mpp), _MIN_SIDE_PX)
    return min(side, round(_MAX_SHARE * max(bounds[2:])), *bounds[2:])


def square_around(point: tuple[int, int], side: int, bounds: Sequence[int]) -> tuple[int, int, int]:
    left, top, width, height = bounds
    x = min(max(point[0] - side // 2, left), left + width - side)
    return x, min(max(point[1] - side // 2, top), top + height - side), side
