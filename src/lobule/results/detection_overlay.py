"""The picture of a slide's detected objects, with close-ups of their outlines."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lobule.results.layers import Coverage, Detections, squares_at
from lobule.results.overlay import CLOSE_UP_PX, CLOSE_UPS, CloseUp, Page
from lobule.results.provenance import SlideRecord
from lobule.results.region import Annotation
from lobule.slides.slide import Slide
from lobule.tissue.status import Status

_CLOSE_UP_UM = 80
_OUTLINED_UP_TO_MPP = 1.2
_DOT_UM = 8
_DRAWN_PX = 1000
_GAP_PX = 16


def take_close_ups(slide: Slide, found: Detections) -> tuple[CloseUp, ...]:
    """The squares in which each of the objects' `close_up_weights` adds up to most."""
    bounds = np.array(slide.bounds)
    side = min(round(_CLOSE_UP_UM / slide.require_scale().mpp), *slide.bounds[2:])
    columns, rows = ((found.centres - bounds[:2]) // side).astype(np.int64).T
    across = int(bounds[2] // side) + 1
    squares, index = np.unique(rows * across + columns, return_inverse=True)
    chosen: list[int] = []
    for weights in found.close_up_weights()[:CLOSE_UPS]:
        totals = np.bincount(index, weights, len(squares))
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
    thumbnail: Image.Image,
    slide: SlideRecord,
    sentences: Sequence[str],
    found: Detections,
    coverage: Coverage,
    annotations: Sequence[Annotation],
    close_ups: Sequence[CloseUp],
    examined_mm2: float | None,
    landmarks: Sequence[tuple[str, shapely.Geometry]] = (),
) -> Image.Image:
    """Outlines where they can be made out, and else the commonest class at each spot."""
    page = Page(thumbnail, slide, sentences, bool(close_ups), _DRAWN_PX, len(found.colours))
    if page.um_per_px <= _OUTLINED_UP_TO_MPP:
        outlines = page.on_picture(found.outlines(slide.mpp_x, slide.mpp_y))
        _outline(page.picture, outlines, found, 2 if page.um_per_px < 0.4 else 1)
    elif len(found):
        _tint(page, found)
    rows, columns = squares_at(coverage.x_edges, coverage.y_edges, page.picture.size)
    page.hatch((coverage.status > Status.TISSUE)[rows, columns])
    page.show()
    for ring in shapely.get_rings(shapely.get_parts([one.outline for one in annotations])):
        page.pen.line(page.on_page(shapely.get_coordinates(ring)), "black", page.px(1.6))
    for label, outline in landmarks:
        _landmark(page, label, outline)
    if examined_mm2:
        _class_legend(page, found, examined_mm2)
    _outline_legend(page, annotations)
    for number, one in enumerate(close_ups):
        x, y, side = one.box
        label = f"{side * slide.mpp_x:.0f} µm at {x}, {y}"
        page.close_up(number, _outlined(one, found, coverage), label)
    return page.image


def close_up_strip(found: Detections, coverage: Coverage, close_ups: Sequence[CloseUp]) -> bytes:
    """The close-ups side by side with their outlines, as JPEG."""
    step = CLOSE_UP_PX + _GAP_PX
    strip = Image.new("RGB", (CLOSE_UPS * step - _GAP_PX, CLOSE_UP_PX), "white")
    for number, one in enumerate(close_ups):
        strip.paste(_outlined(one, found, coverage), (number * step, 0))
    strip.save(jpeg := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return jpeg.getvalue()


def pack_close_ups(close_ups: Sequence[CloseUp], path: Path) -> None:
    pictures = [np.asarray(one.image) for one in close_ups]
    np.savez_compressed(path, boxes=[one.box for one in close_ups], pictures=pictures)


def unpack_close_ups(path: Path) -> list[CloseUp]:
    with np.load(path, allow_pickle=False) as arrays:
        pairs = zip(arrays["boxes"].tolist(), arrays["pictures"], strict=True)
        return [CloseUp(tuple(box), Image.fromarray(picture)) for box, picture in pairs]


def _outlined(close_up: CloseUp, found: Detections, coverage: Coverage) -> Image.Image:
    (x, y, side), image = close_up.box, close_up.image.copy()
    near = found[(np.abs(found.centres - (x + side / 2, y + side / 2)) < side).all(axis=1)]
    outlines = (near.outlines(coverage.mpp_x, coverage.mpp_y) - (x, y)) * image.width / side
    _outline(image, outlines, near, 3)
    return image


def _outline(picture: Image.Image, outlines: NDArray, found: Detections, width: int) -> None:
    pen, colours = ImageDraw.Draw(picture), [*found.colours.values()]
    rings = np.concatenate([outlines, outlines[:, :1]], axis=1)
    for ring, index in zip(
        rings.reshape(len(rings), 2 * rings.shape[1]).tolist(), found.classes.tolist(), strict=True
    ):
        pen.line(ring, colours[index], width)


def _tint(page: Page, found: Detections) -> None:
    """Each spot takes the colour of its commonest class, more strongly the more objects it has."""
    picture, points, kinds = page.picture, page.on_picture(found.centres), len(found.colours)
    step = max(1, round(_DOT_UM / page.um_per_px))
    width, height = (-(-side // step) for side in picture.size)
    columns, rows = (points // step).astype(np.int64).clip(0, (width - 1, height - 1)).T
    spots, index = np.unique(rows * width + columns, return_inverse=True)
    counts = np.bincount(index * kinds + found.classes, minlength=len(spots) * kinds)
    counts = counts.reshape(len(spots), kinds)
    rgba = np.zeros((height * width, 4), np.uint8)
    rgba[spots, :3] = np.array([*found.colours.values()])[counts.argmax(axis=1)]
    rgba[spots, 3] = 235 * np.minimum(counts.sum(axis=1) / np.percentile(counts.sum(axis=1), 75), 1)
    tint = Image.fromarray(rgba.reshape(height, width, 4))
    tint = tint.resize((width * step, height * step), Image.Resampling.NEAREST)
    picture.paste(tint, mask=tint)


def _landmark(page: Page, label: str, outline: shapely.Polygon) -> None:
    ring = shapely.get_coordinates(outline.exterior)
    for colour, width in (("white", 3), ("black", 1.4)):
        page.pen.line(page.on_page(ring), colour, page.px(width))
    x, y = page.on_page(ring[[ring[:, 1].argmin()]])
    page.text(x, y, label, 14, anchor="mm", stroke_width=page.px(2), stroke_fill="white")


def _class_legend(page: Page, found: Detections, examined_mm2: float) -> None:
    px = page.px
    for number, (name, count) in enumerate(found.by_class().items()):
        x, y = page.margin, page.below + px(21 * number)
        page.pen.ellipse((x, y + px(1), x + px(13), y + px(14)), found.colours[name])
        words = f"{name.capitalize()}: {count:,}, or {count / examined_mm2:,.0f} per mm²"
        page.text(x + px(22), y, words)


def _outline_legend(page: Page, annotations: Sequence[Annotation]) -> None:
    px = page.px
    left, y = page.margin + px(380), page.below + px(21)
    page.hatch_key(left, page.below)
    if annotations:
        what = "Tumour regions" if all(one.is_tumour for one in annotations) else "Outlines"
        page.pen.rectangle((left, y + px(1), left + px(17), y + px(14)), None, "black", px(1.6))
        page.text(left + px(26), y, f"{what}: {len(annotations)}")
