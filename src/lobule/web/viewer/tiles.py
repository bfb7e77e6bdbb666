"""A slide as JPEG tiles, numbered as Deep Zoom numbers them. Only the scanned image is served.

The functions run in the processes of `decoders`, each of which keeps a few slides open.
"""

import io
import math
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

from lobule.cases.case import NotFoundError
from lobule.slides.opening import open_slide
from lobule.slides.slide import Slide

TILE_PX = 512
QUALITY = 85
_CLOSE_UP_PX = 192
_MAX_OPEN = 6

Opening = tuple[str, Path]
"""A name that is new each time the server takes up a slide, and the file."""


@dataclass(frozen=True)
class SlideImage:
    """Places are in level-0 pixels. The tiles cover `bounds`: x, y, width and height."""

    bounds: tuple[int, int, int, int]
    mpp: tuple[float, float] | None
    tile_px: int
    top_level: int


def top_level_of(bounds: tuple[int, int, int, int]) -> int:
    """The level that has the slide's full resolution. Each one below has half the last's."""
    return (max(bounds[2:]) - 1).bit_length()


class Pyramid:
    def __init__(self, slide: Slide) -> None:
        self.slide = slide
        self.top_level = top_level_of(slide.bounds)

    def tile(self, level: int, column: int, row: int) -> bytes:
        bounds = self.slide.bounds
        if not 0 <= level <= self.top_level:
            raise NotFoundError("the slide has no such level")
        shrink = 2 ** (self.top_level - level)
        x, y = column * TILE_PX, row * TILE_PX
        width = min(TILE_PX, math.ceil(bounds.width / shrink) - x)
        height = min(TILE_PX, math.ceil(bounds.height / shrink) - y)
        if min(x, y) < 0 or min(width, height) <= 0:
            raise NotFoundError("the slide has no such tile")
        # A tile's size is rounded up, but it shows nothing from beyond the slide's edge.
        x, y = x * shrink, y * shrink
        across, down = (
            min(width * shrink, bounds.width - x),
            min(height * shrink, bounds.height - y),
        )
        area = (bounds.x + x, bounds.y + y, across, down)
        return self._jpeg(area, (width, height))

    def close_up(self, x: int, y: int, side: int) -> bytes:
        left, top, width, height = self.slide.bounds
        if not (side > 0 and left <= x <= left + width - side and top <= y <= top + height - side):
            raise NotFoundError("the slide has no such square")
        return self._jpeg((x, y, side, side), (_CLOSE_UP_PX, _CLOSE_UP_PX))

    def _jpeg(self, area: tuple[int, int, int, int], size: tuple[int, int]) -> bytes:
        jpeg = io.BytesIO()
        self.slide.display(area, size).save(jpeg, "JPEG", quality=QUALITY)
        return jpeg.getvalue()


_open: OrderedDict[str, Pyramid] = OrderedDict()


def describe(opening: Opening) -> SlideImage:
    pyramid = _pyramid(*opening)
    stated = pyramid.slide.scale
    mpp = (stated.mpp_x, stated.mpp_y) if stated else None
    return SlideImage(pyramid.slide.bounds, mpp, TILE_PX, pyramid.top_level)


def tile(opening: Opening, level: int, column: int, row: int) -> bytes:
    return _pyramid(*opening).tile(level, column, row)


def close_up(opening: Opening, x: int, y: int, side: int) -> bytes:
    return _pyramid(*opening).close_up(x, y, side)


def close_all_but(names: set[str]) -> None:
    for name in _open.keys() - names:
        _open.pop(name).slide.close()


def _pyramid(name: str, path: Path) -> Pyramid:
    if name not in _open:
        _open[name] = Pyramid(open_slide(path))
        close_all_but(set(list(_open)[-_MAX_OPEN:]))
    _open.move_to_end(name)
    return _open[name]
