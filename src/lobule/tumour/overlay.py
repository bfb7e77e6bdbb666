"""The picture of a result. Pillow draws it, as Matplotlib takes longer to load than to map."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from lobule.core.answers import Answer
from lobule.core.notice import RESEARCH_USE
from lobule.core.rounding import two_places
from lobule.tissue.status import Status
from lobule.tumour.close_ups import CLOSE_UPS, CloseUp
from lobule.tumour.colours import OUTLINE, heat_rgba
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

_NARROWEST = 820
_SMALLEST_PICTURE = 400
_MOST_WEAK_NUMBERED = 30
_TEXT, _MUTED, _HATCH = (38, 34, 43), (100, 94, 110), (70, 70, 78)
_LOOKS = {
    ("first", "close"): "first look and close look",
    ("first",): "first look only",
    ("close",): "close look only",
}


@dataclass(frozen=True)
class Caption:
    file: str
    decision: Answer
    reason: str
    synthetic: bool
    finds: str
    score: float | None
    looks: tuple[str, ...]
    unseen: str | None
    notes: tuple[str, ...]

    @property
    def sentences(self) -> list[str]:
        answer = self.decision.replace("_", " ").capitalize()
        answer += f" for {self.finds}" * (self.decision is not Answer.CANNOT_ASSESS)
        facts = [] if self.score is None else [f"Score {two_places(self.score)}"]
        facts += [_LOOKS[self.looks]] if self.looks in _LOOKS else []
        second = (", ".join(facts).capitalize() + ". ") * bool(facts) + (self.unseen or "")
        return [f"{answer}: {self.reason}.", second, *self.notes]


class _Page:
    """Lengths are given for the narrowest page, and grow with the picture."""

    def __init__(self, width: int, height: int, unit: float) -> None:
        self.image, self.unit = Image.new("RGB", (width, height), "white"), unit
        self.pen = ImageDraw.Draw(self.image)

    def px(self, length: float) -> int:
        return round(length * self.unit)

    def text(self, x: float, y: float, words: str, size: int = 13, **style: object) -> None:
        style = {"fill": _TEXT} | style
        self.pen.text((x, y), words, font=_font(self.px(size)), **style)  # type: ignore[arg-type]


def draw_overlay(
    thumbnail: Image.Image,
    cells: ProbabilityMap,
    regions: Sequence[Region],
    threshold: float,
    caption: Caption,
    close_ups: Sequence[CloseUp],
) -> Image.Image:
    zoom = max(1, _SMALLEST_PICTURE / max(thumbnail.size))
    size = (round(thumbnail.width * zoom), round(thumbnail.height * zoom))
    picture = thumbnail.resize(size, Image.Resampling.BICUBIC)
    width = max(picture.width, _NARROWEST)
    unit = (width / _NARROWEST) ** 0.8
    margin, line = round(20 * unit), round(22 * unit)
    letters = int(width / unit / 8.8)
    lines = [part for each in caption.sentences for part in textwrap.wrap(each, letters)]
    top = margin + round(34 * unit) + line * len(lines) + round(30 * unit) * caption.synthetic
    side = (width - (CLOSE_UPS - 1) * margin) // CLOSE_UPS
    below = top + picture.height + round(14 * unit)
    strip = below + round(76 * unit)
    foot = strip + (side + round(34 * unit)) * bool(close_ups)
    page = _Page(width + 2 * margin, foot + round(34 * unit), unit)

    title, room = " ".join(caption.file.split()), int(width / unit / 14)
    page.text(margin, margin - 4, title if len(title) <= room else f"{title[: room - 1]}…", 20)
    for number, words in enumerate(lines):
        page.text(margin, margin + page.px(26) + line * number, words, 15)
    if caption.synthetic:
        page.pen.rectangle(
            (margin, top - page.px(30), margin + width - 1, top - 5), (255, 226, 150)
        )
        label = "SYNTHETIC: a drawn phantom, not tissue. It is no evidence of accuracy."
        page.text(margin + 8, top - page.px(17), label, 15, anchor="lm")
    _paint_cells(picture, cells, unit)
    left = margin + (width - picture.width) // 2
    page.image.paste(picture, (left, top))
    page.pen.rectangle((left - 1, top - 1, left + size[0], top + size[1]), None, "#ccc")
    _outline(page, (left, top), size, cells, regions, close_ups)
    _legend(page, margin, below, threshold, caption.finds, regions)
    mm_per_px = (cells.x_edges[-1] - cells.x_edges[0]) * cells.mpp_x / 1000 / picture.width
    _scale_bar(page, (margin + width, below + page.px(26)), mm_per_px)
    for number, one in enumerate(close_ups):
        x = margin + number * (side + margin)
        page.image.paste(one.image.resize((side, side), Image.Resampling.BILINEAR), (x, strip))
        page.text(x, strip + side + page.px(5), close_up_label(one, cells.mpp_x), 12)
    page.text(margin, foot + page.px(6), RESEARCH_USE, fill=_MUTED)
    return page.image


def close_up_label(close_up: CloseUp, mpp: float) -> str:
    region = close_up.region
    what = f"{region.id}: score {two_places(region.score)}" if region else "Most probable"
    return f"{what}, {close_up.box[2] * mpp / 1000:.2g} mm wide"


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font, found without importing it. Pillow's own has no accents, µ or ²."""
    package = find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def _hatching(width: int, height: int, unit: float) -> np.ndarray:
    stripe = np.arange(width + height) % round(9 * unit) < round(2 * unit)
    return np.lib.stride_tricks.sliding_window_view(stripe, width)[:height]


def _paint_cells(picture: Image.Image, cells: ProbabilityMap, unit: float) -> None:
    rows, columns = cells.cells_at(picture.size)

    def enlarged(values: np.ndarray) -> np.ndarray:
        return values.take(columns, axis=1).take(rows[:, 0], axis=0)

    heat = Image.fromarray(enlarged(heat_rgba(cells.values)))
    picture.paste(heat, mask=heat)
    left_out = cells.status > Status.TISSUE
    if left_out.any():
        stripes = enlarged(left_out) & _hatching(*picture.size, unit)
        picture.paste(_HATCH, mask=Image.fromarray(stripes))


def _outline(
    page: _Page,
    origin: tuple[int, int],
    size: tuple[int, int],
    cells: ProbabilityMap,
    regions: Sequence[Region],
    close_ups: Sequence[CloseUp],
) -> None:
    corner = np.array([cells.x_edges[0], cells.y_edges[0]])
    zoom = (np.array(size) - 1) / ([cells.x_edges[-1], cells.y_edges[-1]] - corner)

    def placed(points: np.ndarray) -> list[float]:
        return ((points - corner) * zoom + origin).round().ravel().tolist()

    for region in regions:
        for ring in shapely.get_rings(region.outline):
            _stroke(page, placed(shapely.get_coordinates(ring)), region.is_suspicious)
    shown = {one.region.id for one in close_ups if one.region}
    for region in regions:
        if region.is_suspicious or region.id in shown or len(regions) <= _MOST_WEAK_NUMBERED:
            x, y = placed(shapely.get_coordinates(region.outline.point_on_surface()))
            left, top, right, bottom = placed(np.reshape(region.outline.bounds, (2, 2)))
            if min(right - left, bottom - top) < page.px(36):  # beside it, so as not to hide it
                x = (
                    right + page.px(12)
                    if right + page.px(24) < origin[0] + size[0]
                    else left - page.px(12)
                )
            halo = {"stroke_width": page.px(2), "stroke_fill": "white"}
            page.text(x, y, str(region.id), 15 if region.is_suspicious else 11, anchor="mm", **halo)


def _stroke(page: _Page, points: list[float], is_suspicious: bool) -> None:
    if is_suspicious:
        page.pen.line(points, (255, 232, 40), page.px(4))
    page.pen.line(points, OUTLINE, page.px(2 if is_suspicious else 0.8))


def _legend(
    page: _Page, left: int, top: int, threshold: float, finds: str, regions: Sequence[Region]
) -> None:
    px, length = page.px, page.px(220)
    page.text(left, top, textwrap.shorten(f"Probability of {finds}", 34, placeholder="…"))
    ramp = Image.fromarray(heat_rgba(np.tile(np.linspace(0, 1, length), (px(16), 1))))
    page.image.paste((205, 150, 196), (left, top + px(20), left + length, top + px(20) + px(16)))
    page.image.paste(ramp, (left, top + px(20)), ramp)  # as over tissue
    for value, anchor in ((0, "la"), (0.5, "ma"), (1, "ra")):
        page.text(left + value * length, top + px(40), f"{value:g}", fill=_MUTED, anchor=anchor)
    mark = left + round(threshold * length)
    page.pen.line((mark, top + px(17), mark, top + px(39)), OUTLINE, px(2))

    left += length + px(40)
    strong = sum(region.is_suspicious for region in regions)
    keys = (
        f"Suspicious regions: {strong}",
        f"Weaker regions at {threshold:.3g} or more: {len(regions) - strong}",
        "Not examined",
    )
    for number, key in enumerate(keys):
        y = top + px(21 * number)
        page.text(left + px(26), y, key)
        x0, y0, x1, y1 = left, y + px(1), left + px(17), y + px(14)
        if number < 2:
            _stroke(page, [x0, y0, x1, y0, x1, y1, x0, y1, x0, y0], is_suspicious=number == 0)
        else:
            page.image.paste(
                _HATCH, (x0, y0), Image.fromarray(_hatching(px(18), px(15), page.unit))
            )


def _scale_bar(page: _Page, end: tuple[int, int], mm_per_pixel: float) -> None:
    longest = page.px(170) * mm_per_pixel
    decade = 10.0 ** np.floor(np.log10(longest))
    mm = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= longest)
    x, y = end
    start = x - round(mm / mm_per_pixel)
    page.pen.rectangle((start, y, x - 1, y + page.px(4)), _TEXT)
    label = f"{mm:g} mm" if mm >= 1 else f"{mm * 1000:g} µm"
    page.text((start + x) / 2, y - page.px(6), label, anchor="md")
