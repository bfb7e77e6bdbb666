"""The picture of a slide's cells, with close-ups of their outlines."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE, STROMAL, Cells, Coverage
from lobule.cells.exports import COLOURS
from lobule.cells.nuclei import CLASSES
from lobule.cells.summary import CellSummary
from lobule.cells.words import sentences
from lobule.slides.slide import Slide
from lobule.tissue.status import Status
from lobule.tumour.close_ups import CLOSE_UP_PX, CLOSE_UPS, CloseUp
from lobule.tumour.page import Page, hatch
from lobule.tumour.probability_map import cells_at
from lobule.tumour.provenance import SlideRecord
from lobule.tumour.regions import Region

_CLOSE_UP_UM = 80
_OUTLINED_UP_TO_MPP = 1.2
_DOT_UM = 8
_DRAWN_PX = 1000
_GAP_PX = 16


def take_close_ups(slide: Slide, cells: Cells) -> tuple[CloseUp, ...]:
    """Where each class is densest, and then where the epithelial nuclei are largest."""
    bounds = np.array(slide.bounds)
    side = min(round(_CLOSE_UP_UM / slide.require_scale().mpp), *slide.bounds[2:])
    columns, rows = ((cells.centres - bounds[:2]) // side).astype(np.int64).T
    across = int(bounds[2] // side) + 1
    squares, place = np.unique(rows * across + columns, return_inverse=True)
    is_epithelial = cells.classes == EPITHELIAL
    merits = [cells.classes == one for one in (EPITHELIAL, LYMPHOCYTE, STROMAL)]
    chosen: list[int] = []
    for merit in (*merits, is_epithelial * cells.measured("area_um2") ** 2)[:CLOSE_UPS]:
        totals = np.bincount(place, merit, len(squares))
        totals[chosen] = 0
        if totals.any():
            chosen.append(int(totals.argmax()))
    corners = np.stack(np.divmod(squares[chosen], across)[::-1], axis=1) * side
    corners = np.minimum(corners, bounds[2:] - side) + bounds[:2]
    size = (CLOSE_UP_PX, CLOSE_UP_PX)
    return tuple(
        CloseUp((x, y, side), slide.display((x, y, side, side), size)) for x, y in corners.tolist()
    )


def draw_overlay(
    summary: CellSummary,
    cells: Cells,
    coverage: Coverage,
    regions: Sequence[Region],
    thumbnail: Image.Image,
    close_ups: Sequence[CloseUp],
) -> Image.Image:
    slide = summary.provenance.slide
    zoom = max(1, _DRAWN_PX / max(thumbnail.size))
    size = (round(thumbnail.width * zoom), round(thumbnail.height * zoom))
    picture = thumbnail.resize(size, Image.Resampling.BICUBIC)
    words = [*sentences(summary), *summary.notes]
    page = Page(picture, slide.file, words, slide.synthetic, bool(close_ups))
    corner, per_px = np.array(slide.bounds[:2]), np.divide(size, slide.bounds[2:])
    um_per_px = slide.mpp_x / per_px[0]
    if um_per_px <= _OUTLINED_UP_TO_MPP:
        outlines = (cells.outlines(slide.mpp_x, slide.mpp_y) - corner) * per_px
        _outline(picture, outlines, cells.classes, 2 if um_per_px < 0.4 else 1)
    elif len(cells):
        _tint(picture, (cells.centres - corner) * per_px, cells.classes, um_per_px)
    rows, columns = cells_at(coverage.x_edges, coverage.y_edges, size)
    hatch(picture, (coverage.status > Status.TISSUE)[rows, columns], page.unit)
    origin = page.show(picture)
    for region in regions:
        for ring in shapely.get_rings(region.outline):
            points = (shapely.get_coordinates(ring) - corner) * per_px + origin
            page.pen.line(points.ravel().tolist(), "black", page.px(1.6))
    _legend(page, summary)
    page.scale_bar(um_per_px / 1000)
    for number, one in enumerate(close_ups):
        x, y, side = one.box
        label = f"{side * slide.mpp_x:.0f} µm at {x}, {y}"
        page.close_up(number, _outlined(one, cells, slide), label)
    return page.image


def close_up_strip(cells: Cells, slide: SlideRecord, close_ups: Sequence[CloseUp]) -> Image.Image:
    step = CLOSE_UP_PX + _GAP_PX
    strip = Image.new("RGB", (CLOSE_UPS * step - _GAP_PX, CLOSE_UP_PX), "white")
    for number, one in enumerate(close_ups):
        strip.paste(_outlined(one, cells, slide), (number * step, 0))
    return strip


def _outlined(close_up: CloseUp, cells: Cells, slide: SlideRecord) -> Image.Image:
    (x, y, side), image = close_up.box, close_up.image.copy()
    near = cells[(np.abs(cells.centres - (x + side / 2, y + side / 2)) < side).all(axis=1)]
    outlines = (near.outlines(slide.mpp_x, slide.mpp_y) - (x, y)) * image.width / side
    _outline(image, outlines, near.classes, 3)
    return image


def _outline(picture: Image.Image, outlines: NDArray, classes: NDArray, width: int) -> None:
    pen = ImageDraw.Draw(picture)
    rings = np.concatenate([outlines, outlines[:, :1]], axis=1)
    for ring, place in zip(
        rings.reshape(len(rings), 2 * rings.shape[1]).tolist(), classes.tolist(), strict=True
    ):
        pen.line(ring, COLOURS[place], width)


def _tint(picture: Image.Image, points: NDArray, classes: NDArray, um_per_px: float) -> None:
    """Each spot takes the colour of its commonest class, more strongly the more nuclei it has."""
    step = max(1, round(_DOT_UM / um_per_px))
    width, height = (-(-side // step) for side in picture.size)
    columns, rows = (points // step).astype(np.int64).clip(0, (width - 1, height - 1)).T
    spots, place = np.unique(rows * width + columns, return_inverse=True)
    counts = np.bincount(place * len(CLASSES) + classes, minlength=len(spots) * len(CLASSES))
    counts = counts.reshape(len(spots), len(CLASSES))
    rgba = np.zeros((height * width, 4), np.uint8)
    rgba[spots, :3] = np.array(COLOURS)[counts.argmax(axis=1)]
    rgba[spots, 3] = 235 * np.minimum(counts.sum(axis=1) / np.percentile(counts.sum(axis=1), 75), 1)
    tint = Image.fromarray(rgba.reshape(height, width, 4))
    tint = tint.resize((width * step, height * step), Image.Resampling.NEAREST)
    picture.paste(tint, mask=tint)


def _legend(page: Page, summary: CellSummary) -> None:
    px, counts = page.px, summary.overall
    for number, (name, colour) in enumerate(zip(CLASSES, COLOURS, strict=True) if counts else ()):
        assert counts
        y = page.below + px(21 * number)
        page.pen.ellipse((page.margin, y + px(1), page.margin + px(13), y + px(14)), colour)
        count, density = counts.by_class[name], counts.per_mm2[name]
        words = f"{name.capitalize()}: {count:,}, or {density:,.0f} per mm²"
        page.text(page.margin + px(22), y, words)
    left = page.margin + px(380)
    page.hatch_key(left, page.below)
    if summary.regions:
        y = page.below + px(21)
        page.pen.rectangle((left, y + px(1), left + px(17), y + px(14)), None, "black", px(1.6))
        page.text(left + px(26), y, f"Tumour regions: {len(summary.regions)}")
