"""A slide as JPEG tiles, numbered as Deep Zoom numbers them. Only the scanned image is served."""

import io
import math

from PIL import Image

from lobule.cases.case import NotFoundError
from lobule.slides.slide import Slide

TILE_PX = 512
QUALITY = 85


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
        jpeg = io.BytesIO()
        self._picture(area, (width, height), shrink).save(jpeg, "JPEG", quality=QUALITY)
        return jpeg.getvalue()

    def _picture(self, area: tuple[int, ...], size: tuple[int, int], shrink: int) -> Image.Image:
        return self.slide.display(area, size)
