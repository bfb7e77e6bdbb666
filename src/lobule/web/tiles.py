"""A slide as JPEG tiles, numbered as Deep Zoom numbers them. Only the scanned image is served."""

import io
import math

import numpy as np
from PIL import Image

from lobule.cases.case import NotFoundError
from lobule.slides.reader import Box, UnreadableAreaError
from lobule.slides.slide import Area, Slide, on_white

TILE_PX = 512
QUALITY = 85
_LARGEST_BLOCK = 4  # past it, a tile is read piece by piece, to bound the memory


class Pyramid:
    """The top level has the slide's full resolution, and each one below has half the last's."""

    def __init__(self, slide: Slide) -> None:
        self.slide = slide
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
        number = self.slide.level_for(area[2] / size[0])
        level = self.slide.levels[number]
        x, y, width, height = (round(length / level.downsample) for length in area)
        factor = round(width / size[0])
        box = Box(
            x, y, min(size[0] * factor, level.width - x), min(size[1] * factor, level.height - y)
        )
        misfit = max(abs(width - size[0] * factor), abs(height - size[1] * factor))
        if not 1 <= factor <= _LARGEST_BLOCK or misfit > factor or min(box[2:]) <= 0:
            return None
        try:
            picture = self.slide.stored(number, box)
        except UnreadableAreaError:
            return None
        is_opaque = picture.mode == "RGB" or np.asarray(picture.getchannel("A")).min() == 255
        picture = picture.convert("RGB") if is_opaque else on_white(picture)
        picture = picture.reduce(factor) if factor > 1 else picture
        # A level's size is rounded down and a tile's up, so one at the edge can lack a pixel.
        return self.slide.to_srgb(picture if picture.size == size else picture.resize(size))
