"""The picture of a map."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps
from scipy.special import expit

from lobule.core.answers import Answer
from lobule.core.rounding import two_places
from lobule.tissue.status import Status
from lobule.tumour.close_ups import CloseUp
from lobule.tumour.colours import OUTLINE, heat_rgb
from lobule.tumour.drawn import Drawn
from lobule.tumour.page import MUTED, Page, hatch
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

_SMALLEST_PICTURE = 400
_MOST_WEAK_NUMBERED = 30
_MAX_NAMED_PIECES = 200
_HEAT_OPACITY = 215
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


def draw_overlay(
    thumbnail: Image.Image,
    cells: ProbabilityMap,
    regions: Sequence[Region],
    threshold: float,
    caption: Caption,
    close_ups: Sequence[CloseUp],
    drawn: Sequence[Drawn],
) -> Image.Image:
    zoom = max(1, _SMALLEST_PICTURE / max(thumbnail.size))
    size = (round(thumbnail.width * zoom), round(thumbnail.height * zoom))
    picture = thumbnail.resize(size, Image.Resampling.BICUBIC)
    page = Page(picture, caption.file, caption.sentences, caption.synthetic, bool(close_ups))
    _paint_heat(picture, cells, regions)
    _hatch_unseen(picture, cells, page.unit)
    _outline(page, page.show(picture), size, cells, regions, close_ups, drawn)
    _legend(page, page.margin, page.below, threshold, caption.finds, regions, len(drawn))
    page.scale_bar((cells.x_edges[-1] - cells.x_edges[0]) * cells.mpp_x / 1000 / picture.width)
    for number, one in enumerate(close_ups):
        page.close_up(number, one.image, close_up_label(one, cells.mpp_x))
    return page.image


def close_up_label(close_up: CloseUp, mpp: float) -> str:
    region = close_up.region
    what = f"{region.id}: score {two_places(region.score)}" if region else "Most probable"
    return f"{what}, {close_up.box[2] * mpp / 1000:.2g} mm wide"


def _paint_heat(picture: Image.Image, cells: ProbabilityMap, regions: Sequence[Region]) -> None:
    """As in the viewer, only what reaches the threshold has a colour. Detail shows through it."""
    if not regions:
        return
    corner = np.array([cells.x_edges[0], cells.y_edges[0]])
    zoom = picture.size / ([cells.x_edges[-1], cells.y_edges[-1]] - corner)
    opacity = Image.new("L", picture.size)
    pen = ImageDraw.Draw(opacity)
    for region in sorted(regions, key=lambda one: -one.outline.envelope.area):  # islands last
        for number, ring in enumerate(shapely.get_rings(region.outline)):
            points = (shapely.get_coordinates(ring) - corner) * zoom
            pen.polygon(points.ravel().tolist(), 0 if number else _HEAT_OPACITY)
    box = opacity.getbbox() or (0, 0, 1, 1)
    rows, columns = cells.cells_at(picture.size)
    colours = heat_rgb(expit(cells.log_odds_everywhere))
    heat = Image.fromarray(colours[rows[box[1] : box[3], 0]].take(columns[box[0] : box[2]], axis=1))
    heat = heat.filter(ImageFilter.BoxBlur(picture.width / cells.values.shape[1] / 2))
    # Over grey, a colour stays the one in the legend. Over pink, it would not.
    grey = ImageOps.autocontrast(picture.crop(box).convert("L"), cutoff=(0, 10)).convert("RGB")
    picture.paste(
        ImageChops.multiply(heat, grey.point(lambda v: 64 + 0.75 * v)), box, opacity.crop(box)
    )


def _hatch_unseen(picture: Image.Image, cells: ProbabilityMap, unit: float) -> None:
    if (left_out := cells.status > Status.TISSUE).any():
        rows, columns = cells.cells_at(picture.size)
        hatch(picture, left_out.take(columns, axis=1).take(rows[:, 0], axis=0), unit)


def _outline(
    page: Page,
    origin: tuple[int, int],
    size: tuple[int, int],
    cells: ProbabilityMap,
    regions: Sequence[Region],
    close_ups: Sequence[CloseUp],
    drawn: Sequence[Drawn],
) -> None:
    corner = np.array([cells.x_edges[0], cells.y_edges[0]])
    zoom = (np.array(size) - 1) / ([cells.x_edges[-1], cells.y_edges[-1]] - corner)

    def placed(points: np.ndarray) -> list[float]:
        return ((points - corner) * zoom + origin).round().ravel().tolist()

    halo = {"stroke_width": page.px(2), "stroke_fill": "white"}
    for piece in cells.pieces if 1 < len(cells.pieces) <= _MAX_NAMED_PIECES else ():
        left, top, right, bottom = placed(np.reshape(piece.outline.bounds, (2, 2)))
        if max(right - left, bottom - top) >= page.px(12):
            ring = shapely.get_coordinates(piece.outline.exterior)
            x, y = placed(ring[ring.sum(axis=1).argmin()])
            x, y = max(x, origin[0] + page.px(14)), max(y, origin[1] + page.px(14))
            page.text(x, y, piece.name, 12, fill=MUTED, anchor="rb", **halo)
    marked: list[Region | Drawn] = [*regions, *drawn]
    for region in marked:
        for ring in shapely.get_rings(region.outline):
            _stroke(page, placed(shapely.get_coordinates(ring)), region.is_suspicious)
    shown = {one.region.id for one in close_ups if one.region}
    for region in marked:
        if region.is_suspicious or region.id in shown or len(regions) <= _MOST_WEAK_NUMBERED:
            x, y = placed(shapely.get_coordinates(region.outline.point_on_surface()))
            left, top, right, bottom = placed(np.reshape(region.outline.bounds, (2, 2)))
            if min(right - left, bottom - top) < page.px(36):  # beside it, so as not to hide it
                x = (
                    right + page.px(12)
                    if right + page.px(24) < origin[0] + size[0]
                    else left - page.px(12)
                )
            page.text(x, y, str(region.id), 15 if region.is_suspicious else 11, anchor="mm", **halo)


def _stroke(page: Page, points: list[float], is_suspicious: bool) -> None:
    if is_suspicious:
        page.pen.line(points, (255, 232, 40), page.px(4))
    page.pen.line(points, OUTLINE, page.px(2 if is_suspicious else 0.8))


def _legend(
    page: Page,
    left: int,
    top: int,
    threshold: float,
    finds: str,
    regions: Sequence[Region],
    drawn: int,
) -> None:
    px, length = page.px, page.px(220)
    page.text(left, top, textwrap.shorten(f"Probability of {finds}", 34, placeholder="…"))
    ramp = Image.fromarray(heat_rgb(np.tile(np.linspace(0, 1, length), (px(16), 1))))
    page.image.paste(ramp, (left, top + px(20)))
    for value, anchor in ((0, "la"), (0.5, "ma"), (1, "ra")):
        page.text(left + value * length, top + px(40), f"{value:g}", fill=MUTED, anchor=anchor)
    mark = left + round(threshold * length)
    page.pen.line((mark, top + px(17), mark, top + px(39)), OUTLINE, px(2))

    left += length + px(40)
    strong = sum(region.is_suspicious for region in regions)
    keys = (
        f"Suspicious regions: {strong}" + f", and {drawn} drawn" * bool(drawn),
        f"Weaker regions at {threshold:.3g} or more: {len(regions) - strong}",
    )
    for number, key in enumerate(keys):
        y = top + px(21 * number)
        page.text(left + px(26), y, key)
        x0, y0, x1, y1 = left, y + px(1), left + px(17), y + px(14)
        _stroke(page, [x0, y0, x1, y0, x1, y1, x0, y1, x0, y0], is_suspicious=number == 0)
    page.hatch_key(left, top + px(42))
