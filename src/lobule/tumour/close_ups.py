"""The pixels that a result keeps so that it can be checked: the whole picture, and close-ups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL import Image

from lobule.slides.slide import Slide
from lobule.tissue.tissue import Tissue
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

PICTURE_PX = 2048
CLOSE_UPS = 4
CLOSE_UP_PX = 400
_SIDE_UM = 400
_FEWEST_PIXELS = 150
_LARGEST_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class CloseUp:
    box: tuple[int, int, int]
    """x, y and side, in level-0 pixels."""
    image: Image.Image
    region: Region | None = None
    """The region at its centre. With none, it shows the most probable tissue."""

    def among(self, regions: Sequence[Region]) -> "CloseUp":
        x, y, side = self.box
        square = shapely.box(x, y, x + side, y + side)
        shown = [one for one in regions if shapely.intersects_xy(square, *one.peak)]
        shown = shown or [one for one in regions if one.outline.intersects(square)]
        return CloseUp(self.box, self.image, max(shown, key=lambda one: one.score, default=None))


def picture_of(tissue: Tissue) -> Image.Image:
    """The survey's thumbnail or, where that is small, a sharper one from the slide."""
    slide, small = tissue.slide, tissue.thumbnail
    longest = max(slide.bounds[2:])
    if max(small.size) >= min(PICTURE_PX / 2, longest):
        return small
    # A level's own pixels need no resampling, and the next finer level is many times the work.
    level_px = longest / slide.levels[slide.level_for(longest / (PICTURE_PX / 2))].downsample
    zoom = min(level_px, PICTURE_PX) / longest
    width, height = (max(1, round(side * zoom)) for side in slide.bounds[2:])
    return slide.display(slide.bounds, (width, height))


def take_close_ups(
    slide: Slide, cells: ProbabilityMap, regions: Sequence[Region]
) -> tuple[CloseUp, ...]:
    """Of the strongest regions or, with none, of the most probable tissue."""
    side = close_up_side(slide.bounds, slide.require_scale().mpp)
    if side < _FEWEST_PIXELS or not cells.examined.any():
        return ()
    strongest = sorted(regions, key=lambda region: -region.score)[:CLOSE_UPS]
    peaks = [one.peak for one in strongest] or [cells.centre(int(np.nanargmax(cells.values)))]
    boxes = dict.fromkeys(square_around(peak, side, slide.bounds) for peak in peaks)
    size = (CLOSE_UP_PX, CLOSE_UP_PX)
    return tuple(CloseUp(box, slide.display((*box, side), size)) for box in boxes)


def close_up_side(bounds: Sequence[int], mpp: float) -> int:
    side = max(round(_SIDE_UM / mpp), _FEWEST_PIXELS)
    return min(side, round(_LARGEST_SHARE * max(bounds[2:])), *bounds[2:])


def square_around(point: tuple[int, int], side: int, bounds: Sequence[int]) -> tuple[int, int, int]:
    left, top, width, height = bounds
    x = min(max(point[0] - side // 2, left), left + width - side)
    return x, min(max(point[1] - side // 2, top), top + height - side), side
