"""The frame of a result's picture. Pillow draws it, as Matplotlib takes long to load."""

import textwrap
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lobule.core.fonts import font_file
from lobule.core.notice import RESEARCH_USE
from lobule.results.provenance import SlideRecord
from lobule.tissue.tissue import Tissue

CLOSE_UPS = 4
CLOSE_UP_PX = 400
MUTED = (100, 94, 110)
OUTLINE = (24, 18, 36)
_THUMBNAIL_PX = 2048
_NARROWEST = 820
_TEXT, _HATCH = (38, 34, 43), (70, 70, 78)


@dataclass(frozen=True, eq=False)
class CloseUp:
    """A square of the slide that a result keeps, so that it can be checked by eye."""

    box: tuple[int, int, int]
    """x, y and side, in level-0 pixels."""
    image: Image.Image


class Page:
    """The slide's name, sentences, its picture, room for a legend from `below`, and close-ups.

    Draw on `picture`, call `show`, and then add outlines and the legend to the page's `image`.
    Lengths are given for the narrowest page, and grow with the picture.
    """

    def __init__(
        self,
        thumbnail: Image.Image,
        slide: SlideRecord,
        sentences: Sequence[str],
        has_close_ups: bool = False,
        min_picture_px: int = 800,
        legend_rows: int = 3,
    ) -> None:
        zoom = max(1, min_picture_px / max(thumbnail.size))
        size = (round(thumbnail.width * zoom), round(thumbnail.height * zoom))
        self.picture = picture = thumbnail.resize(size, Image.Resampling.BICUBIC)
        self._slide, title, is_synthetic = slide, slide.file, slide.synthetic
        self.um_per_px = slide.mpp_x * slide.bounds[2] / picture.width
        self.width = width = max(picture.width, _NARROWEST)
        self.unit, px = (width / _NARROWEST) ** 0.8, self.px
        self.margin = margin = px(20)
        letters = int(width / self.unit / 8.8)
        lines = [part for each in sentences for part in textwrap.wrap(each, letters)]
        top = margin + px(34) + px(22) * len(lines) + px(30) * is_synthetic
        self._corner = (margin + (width - picture.width) // 2, top)
        self._side = (width - (CLOSE_UPS - 1) * margin) // CLOSE_UPS
        self.below = top + picture.height + px(14)
        self._strip = self.below + px(13 + 21 * max(legend_rows, 3))
        foot = self._strip + (self._side + px(34)) * has_close_ups
        self.image = Image.new("RGB", (width + 2 * margin, foot + px(34)), "white")
        self.pen = ImageDraw.Draw(self.image)

        title, room = " ".join(title.split()), int(width / self.unit / 14)
        self.text(margin, margin - 4, title if len(title) <= room else f"{title[: room - 1]}…", 20)
        for number, words in enumerate(lines):
            self.text(margin, margin + px(26) + px(22) * number, words, 15)
        if is_synthetic:
            self.pen.rectangle((margin, top - px(30), margin + width - 1, top - 5), (255, 226, 150))
            label = "SYNTHETIC: a drawn phantom, not tissue. It is no evidence of accuracy."
            self.text(margin + 8, top - px(17), label, 15, anchor="lm")
        self.text(margin, foot + px(6), RESEARCH_USE, fill=MUTED)

    def px(self, length: float) -> int:
        return round(length * self.unit)

    def text(self, x: float, y: float, words: str, size: int = 13, **style: object) -> None:
        style = {"fill": _TEXT} | style
        self.pen.text((x, y), words, font=_font(self.px(size)), **style)  # type: ignore[arg-type]

    def on_picture(self, points: NDArray) -> NDArray[np.float64]:
        """Points in level-0 pixels, in the pixels of `picture`."""
        bounds = self._slide.bounds
        return (points - bounds[:2]) * np.divide(self.picture.size, bounds[2:])

    def on_page(self, points: NDArray) -> list[float]:
        """Points in level-0 pixels, as x, y, x, y... in the pixels of the page."""
        inside = self.on_picture(points).clip(0, np.subtract(self.picture.size, 1))
        return (inside + self._corner).round().ravel().tolist()

    def hatch(self, where: NDArray[np.bool_]) -> None:
        """Mark these pixels of `picture` as not examined."""
        stripes = _hatching(*self.picture.size, self.unit)
        self.picture.paste(_HATCH, mask=Image.fromarray(where & stripes))

    def show(self) -> None:
        """Put `picture` on the page, with its frame and its scale bar."""
        (left, top), (width, height) = self._corner, self.picture.size
        self.image.paste(self.picture, (left, top))
        self.pen.rectangle((left - 1, top - 1, left + width, top + height), None, "#ccc")
        self._scale_bar(self.um_per_px / 1000)

    def close_up(self, number: int, image: Image.Image, label: str) -> None:
        x, side = self.margin + number * (self._side + self.margin), self._side
        self.image.paste(image.resize((side, side), Image.Resampling.BILINEAR), (x, self._strip))
        self.text(x, self._strip + side + self.px(5), label, 12)

    def hatch_key(self, x: int, y: int) -> None:
        stripes = Image.fromarray(_hatching(self.px(18), self.px(15), self.unit))
        self.image.paste(_HATCH, (x, y + self.px(1)), stripes)
        self.text(x + self.px(26), y, "Not examined")

    def _scale_bar(self, mm_per_pixel: float) -> None:
        longest = self.px(170) * mm_per_pixel
        decade = 10.0 ** np.floor(np.log10(longest))
        mm = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= longest)
        x, y = self.margin + self.width, self.below + self.px(26)
        start = x - round(mm / mm_per_pixel)
        self.pen.rectangle((start, y, x - 1, y + self.px(4)), _TEXT)
        label = f"{mm:g} mm" if mm >= 1 else f"{mm * 1000:g} µm"
        self.text((start + x) / 2, y - self.px(6), label, anchor="md")


def thumbnail_of(tissue: Tissue) -> Image.Image:
    """The overview's thumbnail or, where that is small, a sharper one from the slide."""
    slide, small = tissue.slide, tissue.thumbnail
    longest = max(slide.bounds[2:])
    if max(small.size) >= min(_THUMBNAIL_PX / 2, longest):
        return small
    # A level's own pixels need no resampling, and the next finer level is many times the work.
    level_px = longest / slide.levels[slide.level_for(longest / (_THUMBNAIL_PX / 2))].downsample
    zoom = min(level_px, _THUMBNAIL_PX) / longest
    width, height = (max(1, round(side * zoom)) for side in slide.bounds[2:])
    return slide.display(slide.bounds, (width, height))


def png(image: Image.Image) -> bytes:
    # Tissue hardly compresses: Pillow's default takes ten times as long to save a fifth.
    quickly = {"level": 1, "strategy": zlib.Z_RLE, "filter": imagecodecs.PNG.FILTER.SUB}
    return bytes(imagecodecs.png_encode(np.asarray(image), **quickly))


def _hatching(width: int, height: int, unit: float) -> np.ndarray:
    stripe = np.arange(width + height) % round(9 * unit) < round(2 * unit)
    return np.lib.stride_tricks.sliding_window_view(stripe, width)[:height]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_file(), size, layout_engine=ImageFont.Layout.BASIC)
