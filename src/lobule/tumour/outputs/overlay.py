"""The picture of a map."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps
from scipy.special import expit

from lobule.core.rounding import two_places
from lobule.results.overlay import MUTED, OUTLINE, Page
from lobule.results.region import Annotation
from lobule.tissue.status import Status
from lobule.tumour.class_map import ClassMap
from lobule.tumour.outputs.close_ups import RegionCloseUp
from lobule.tumour.outputs.colours import class_colours, heat_rgb
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

_MAX_WEAK_NUMBERED = 30
_MAX_NAMED_PIECES = 200
_HEAT_OPACITY = 215
_RAMP_PX = 220
_MAX_NAME_LETTERS = 20


def draw_overlay(
    page: Page,
    probabilities: ProbabilityMap,
    regions: Sequence[Region],
    annotations: Sequence[Annotation],
    close_ups: Sequence[RegionCloseUp],
    threshold: float,
    finds: str,
    classes: ClassMap | None,
) -> Image.Image:
    """Draw a map on a page. `annotations` are its regions and any drawn ones, tumour or weak.

    With `classes`, their colours take the place of the heat map.
    """
    if classes:
        _paint_classes(page, classes)
    elif regions:
        colours = heat_rgb(expit(probabilities.log_odds_everywhere))
        _paint(page, probabilities, colours, [one.outline for one in regions])
    if (left_out := probabilities.status > Status.TISSUE).any():
        rows, columns = probabilities.cells_at(page.picture.size)
        page.hatch(left_out.take(columns, axis=1).take(rows[:, 0], axis=0))
    page.show()
    _name_pieces(page, probabilities)
    _outline(page, annotations, {one.region.id for one in close_ups if one.region})
    left = page.margin + page.px(_RAMP_PX + 40)
    if classes:
        _class_key(page, classes)
    else:
        _heat_key(page, threshold, finds)
    if classes and not classes.model.has_decision:
        page.hatch_key(left, page.below)
    else:
        _region_key(page, left, threshold, annotations)
    for number, one in enumerate(close_ups):
        page.close_up(number, one.image, close_up_label(one, probabilities.mpp_x))
    return page.image


def close_up_label(close_up: RegionCloseUp, mpp: float) -> str:
    region = close_up.region
    what = f"{region.id}: score {two_places(region.score)}" if region else "Most probable"
    return f"{what}, {close_up.box[2] * mpp / 1000:.2g} mm wide"


def _paint_classes(page: Page, classes: ClassMap) -> None:
    colours = np.array(list(class_colours(classes.model).values()), np.uint8)[classes.leading]
    tissue = list(classes.grid.examined_outline.geoms)
    _paint(page, classes.grid, colours, tissue, is_blended=False)


def _paint(
    page: Page,
    probabilities: ProbabilityMap,
    colours: np.ndarray,
    outlines: Sequence[shapely.Polygon],
    is_blended: bool = True,
) -> None:
    """Give each square its colour, within these outlines. Detail shows through it."""
    picture = page.picture
    opacity = Image.new("L", picture.size)
    pen = ImageDraw.Draw(opacity)
    for outline in sorted(outlines, key=lambda one: -one.envelope.area):  # islands last
        for number, ring in enumerate(shapely.get_rings(outline)):
            points = page.on_picture(shapely.get_coordinates(ring))
            pen.polygon(points.ravel().tolist(), 0 if number else _HEAT_OPACITY)
    box = opacity.getbbox() or (0, 0, 1, 1)
    rows, columns = probabilities.cells_at(picture.size)
    heat = Image.fromarray(colours[rows[box[1] : box[3], 0]].take(columns[box[0] : box[2]], axis=1))
    if is_blended:
        heat = heat.filter(ImageFilter.BoxBlur(picture.width / probabilities.values.shape[1] / 2))
    # Over grey, a colour stays the one in the legend. Over pink, it would not.
    grey = ImageOps.autocontrast(picture.crop(box).convert("L"), cutoff=(0, 10)).convert("RGB")
    picture.paste(
        ImageChops.multiply(heat, grey.point(lambda v: 64 + 0.75 * v)), box, opacity.crop(box)
    )


def _name_pieces(page: Page, probabilities: ProbabilityMap) -> None:
    first_x, first_y = page.on_page(np.array([probabilities.x_edges[0], probabilities.y_edges[0]]))
    for piece in probabilities.pieces if 1 < len(probabilities.pieces) <= _MAX_NAMED_PIECES else ():
        left, top, right, bottom = page.on_page(np.reshape(piece.outline.bounds, (2, 2)))
        if max(right - left, bottom - top) >= page.px(12):
            ring = shapely.get_coordinates(piece.outline.exterior)
            x, y = page.on_page(ring[ring.sum(axis=1).argmin()])
            x, y = max(x, first_x + page.px(14)), max(y, first_y + page.px(14))
            page.text(x, y, piece.name, 12, fill=MUTED, anchor="rb", **_halo(page))


def _outline(page: Page, annotations: Sequence[Annotation], close_up_ids: set[int]) -> None:
    for one in annotations:
        for ring in shapely.get_rings(one.outline):
            _stroke(page, page.on_page(shapely.get_coordinates(ring)), one.is_tumour)
    picture_right = page.margin + (page.width + page.picture.width) // 2
    for one in annotations:
        if one.is_tumour or one.id in close_up_ids or len(annotations) <= _MAX_WEAK_NUMBERED:
            x, y = page.on_page(shapely.get_coordinates(one.outline.point_on_surface()))
            left, top, right, bottom = page.on_page(np.reshape(one.outline.bounds, (2, 2)))
            if min(right - left, bottom - top) < page.px(36):  # beside it, so as not to hide it
                has_room = right + page.px(24) < picture_right
                x = right + page.px(12) if has_room else left - page.px(12)
            page.text(x, y, str(one.id), 15 if one.is_tumour else 11, anchor="mm", **_halo(page))


def _halo(page: Page) -> dict[str, Any]:
    return {"stroke_width": page.px(2), "stroke_fill": "white"}


def _stroke(page: Page, points: list[float], is_tumour: bool) -> None:
    if is_tumour:
        page.pen.line(points, (255, 232, 40), page.px(4))
    page.pen.line(points, OUTLINE, page.px(2 if is_tumour else 0.8))


def _class_key(page: Page, classes: ClassMap) -> None:
    px, left, areas = page.px, page.margin, classes.areas_mm2
    for number, (name, colour) in enumerate(class_colours(classes.model).items()):
        y, name_shown = page.below + px(21 * number), " ".join(name.split())
        if len(name_shown) > _MAX_NAME_LETTERS:
            name_shown = f"{name_shown[: _MAX_NAME_LETTERS - 1]}…"
        page.pen.rectangle((left, y + px(1), left + px(17), y + px(14)), colour)
        page.text(left + px(26), y, f"{name_shown}: {areas[name]:,.2f} mm²")


def _heat_key(page: Page, threshold: float, finds: str) -> None:
    px, length, left, top = page.px, page.px(_RAMP_PX), page.margin, page.below
    page.text(left, top, textwrap.shorten(f"Probability of {finds}", 34, placeholder="…"))
    ramp = Image.fromarray(heat_rgb(np.tile(np.linspace(0, 1, length), (px(16), 1))))
    page.image.paste(ramp, (left, top + px(20)))
    for value, anchor in ((0, "la"), (0.5, "ma"), (1, "ra")):
        page.text(left + value * length, top + px(40), f"{value:g}", fill=MUTED, anchor=anchor)
    mark = left + round(threshold * length)
    page.pen.line((mark, top + px(17), mark, top + px(39)), OUTLINE, px(2))


def _region_key(page: Page, left: int, threshold: float, annotations: Sequence[Annotation]) -> None:
    px, top = page.px, page.below
    counts = Counter(one.classification for one in annotations)
    on_review = "".join(
        f", and {counts[kind]} {kind.lower()}" for kind in ("Accepted", "Drawn") if counts[kind]
    )
    keys = (
        f"Suspicious regions: {counts['Suspicious']}{on_review}",
        f"Weaker regions at {threshold:.3g} or more: {counts['Weak']}",
    )
    for number, key in enumerate(keys):
        y = top + px(21 * number)
        page.text(left + px(26), y, key)
        x0, y0, x1, y1 = left, y + px(1), left + px(17), y + px(14)
        _stroke(page, [x0, y0, x1, y0, x1, y1, x0, y1, x0, y0], is_tumour=number == 0)
    page.hatch_key(left, top + px(42))
