"""A slide as JPEG tiles, numbered as Deep Zoom numbers them. Only the scanned image is served."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from lobule.cases.case import NotFoundError
from lobule.slides.opening import open_slide
from lobule.slides.reader import Box, UnreadableAreaError
from lobule.slides.slide import Area, Slide, on_white
from lobule.slides.tiff_reader import open_tiff

TILE_PX = 512
QUALITY = 85
_LARGEST_BLOCK = 4  # past it, a tile is read piece by piece, to bound the memory


class Pyramid:
    """The top level has the slide's full resolution, and each one below has half the last's."""

    def __init__(self, slide: Slide, source: Slide | None = None) -> None:
        """`source` is the same slide under a quicker reader."""
        self.slide = slide
        self._source = source or slide
        self.top_level = (max(slide.bounds[2:]) - 1).bit_length()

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
        area = (bounds.x + x * shrink, bounds.y + y * shrink, width * shrink, height * shrink)
        picture = self._averaged(area, (width, height)) or self.slide.display(area, (width, height))
        jpeg = io.BytesIO()
        picture.save(jpeg, "JPEG", quality=QUALITY)
        return jpeg.getvalue()

    def _averaged(self, area: Area, size: tuple[int, int]) -> Image.Image | None:
        """The quick way, for a tile whose pixels are whole blocks of a stored level's."""
        number = self._source.level_for(area[2] / size[0])
        level = self._source.levels[number]
        x, y, width, height = (round(length / level.downsample) for length in area)
        factor = round(width / size[0])
        box = Box(
            x, y, min(size[0] * factor, level.width - x), min(size[1] * factor, level.height - y)
        )
        misfit = max(abs(width - size[0] * factor), abs(height - size[1] * factor))
        if not 1 <= factor <= _LARGEST_BLOCK or misfit > factor or min(box[2:]) <= 0:
            return None
        try:
            picture = self._source.stored(number, box)
        except UnreadableAreaError:
            return None
        is_opaque = picture.mode == "RGB" or np.asarray(picture.getchannel("A")).min() == 255
        picture = picture.convert("RGB") if is_opaque else on_white(picture)
        picture = picture.reduce(factor) if factor > 1 else picture
        # A level's size is rounded down and a tile's up, so one at the edge can lack a pixel.
        return self.slide.to_srgb(picture if picture.size == size else picture.resize(size))


@contextmanager
def open_pyramid(path: Path) -> Iterator[Pyramid]:
    """An SVS file is decoded directly, in a third of OpenSlide's time, if the two agree on it."""
    with ExitStack() as held:
        slide, source = held.enter_context(open_slide(path)), None
        if slide.format == "aperio":
            with suppress(Exception):  # whatever tifffile cannot read, OpenSlide still serves
                direct = held.enter_context(Slide(path, open_tiff(path)))
                source = direct if _agree(slide, direct) else None
        yield Pyramid(slide, source)


def _agree(slide: Slide, other: Slide) -> bool:
    if [level[:2] for level in slide.levels] != [level[:2] for level in other.levels]:
        return False
    middle = Box(
        slide.width // 2, slide.height // 2, min(64, slide.width // 2), min(64, slide.height // 2)
    )
    one, two = (np.asarray(on_white(each.stored(0, middle)), int) for each in (slide, other))
    return bool(np.abs(one - two).max() <= 2)
