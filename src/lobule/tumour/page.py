"""The frame of a result's picture. Pillow draws it, as Matplotlib takes long to load."""

import textwrap
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lobule.core.fonts import font_file
from lobule.core.notice import RESEARCH_USE
from lobule.tumour.close_ups import CLOSE_UPS

MUTED = (100, 94, 110)
_NARROWEST = 820
_TEXT, _HATCH = (38, 34, 43), (70, 70, 78)


class Page:
    """A title, sentences, a picture, room for a legend from `below`, and a row of close-ups.

    Lengths are given for the narrowest page, and grow with the picture.
    """

    def __init__(
        self,
        picture: Image.Image,
        title: str,
        sentences: Sequence[str],
        is_synthetic: bool,
        has_close_ups: bool,
    ) -> None:
        self.width = width = max(picture.width, _NARROWEST)
        self.unit, px = (width / _NARROWEST) ** 0.8, self.px
        self.margin = margin = px(20)
        letters = int(width / self.unit / 8.8)
        lines = [part for each in sentences for part in textwrap.wrap(each, letters)]
        self._top = top = margin + px(34) + px(22) * len(lines) + px(30) * is_synthetic
        self._side = (width - (CLOSE_UPS - 1) * margin) // CLOSE_UPS
        self.below = top + picture.height + px(14)
        self._strip = self.below + px(76)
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

    def show(self, picture: Image.Image) -> tuple[int, int]:
        """Returns the place of its corner."""
        left, top = self.margin + (self.width - picture.width) // 2, self._top
        self.image.paste(picture, (left, top))
        frame = (left - 1, top - 1, left + picture.width, top + picture.height)
        self.pen.rectangle(frame, None, "#ccc")
        return left, top

    def close_up(self, number: int, image: Image.Image, label: str) -> None:
        x, side = self.margin + number * (self._side + self.margin), self._side
        self.image.paste(image.resize((side, side), Image.Resampling.BILINEAR), (x, self._strip))
        self.text(x, self._strip + side + self.px(5), label, 12)

    def hatch_key(self, x: int, y: int) -> None:
        stripes = Image.fromarray(_hatching(self.px(18), self.px(15), self.unit))
        self.image.paste(_HATCH, (x, y + self.px(1)), stripes)
        self.text(x + self.px(26), y, "Not examined")

    def scale_bar(self, mm_per_pixel: float) -> None:
        longest = self.px(170) * mm_per_pixel
        decade = 10.0 ** np.floor(np.log10(longest))
        mm = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= longest)
        x, y = self.margin + self.width, self.below + self.px(26)
        start = x - round(mm / mm_per_pixel)
        self.pen.rectangle((start, y, x - 1, y + self.px(4)), _TEXT)
        label = f"{mm:g} mm" if mm >= 1 else f"{mm * 1000:g} µm"
        self.text((start + x) / 2, y - self.px(6), label, anchor="md")


def hatch(picture: Image.Image, where: np.ndarray, unit: float) -> None:
    picture.paste(_HATCH, mask=Image.fromarray(where & _hatching(*picture.size, unit)))


def _hatching(width: int, height: int, unit: float) -> np.ndarray:
    stripe = np.arange(width + height) % round(9 * unit) < round(2 * unit)
    return np.lib.stride_tricks.sliding_window_view(stripe, width)[:height]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_file(), size, layout_engine=ImageFont.Layout.BASIC)
