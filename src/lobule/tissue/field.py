"""The part of a picture that shows the slide, within an eyepiece's circle or a dark surround."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lobule.slides.slide import Slide
from lobule.tissue.morphology import Mask, dilate, opening, reconstruct

PREVIEW_PX = 512
_FILL_NOISE = 6
_BRIGHTEST_SURROUND = 60
_RIM = 0.025
"""The share of a circle's radius that the field stop's soft, coloured edge takes."""


@dataclass(frozen=True)
class Circle:
    """In pixels of the preview."""

    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class FieldOfView:
    outside: Mask
    """For each pixel of the preview."""
    circle: Circle | None = None


def read_preview(slide: Slide) -> NDArray[np.uint8]:
    """The whole scanned area, small. It needs no scale."""
    width, height = slide.bounds[2:]
    shrink = max(1, width / PREVIEW_PX, height / PREVIEW_PX)
    size = (max(1, round(width / shrink)), max(1, round(height / shrink)))
    return slide.read(slide.bounds, size).rgb


def find_field(preview: NDArray[np.uint8]) -> FieldOfView:
    """A field is convex, so what is dark between its lit parts is on the slide: pen, or nuclei."""
    level = np.maximum(np.maximum(preview[..., 0], preview[..., 1]), preview[..., 2])
    nothing = FieldOfView(np.zeros(level.shape, bool))
    border = np.sort(np.concatenate([level[0], level[-1], level[:, 0], level[:, -1]]))
    surround, bright = int(border[len(border) // 20]), int(level.max())
    if surround > min(_BRIGHTEST_SURROUND, 0.3 * bright):
        return nothing
    lit = opening(level > surround + 0.14 * (bright - surround), 1)
    if not lit.any():
        return nothing
    ends = _ends(lit)
    hull = Image.new("1", lit.shape[::-1])
    corners = shapely.get_coordinates(shapely.convex_hull(shapely.multipoints(ends)))
    ImageDraw.Draw(hull).polygon([*corners.ravel().tolist(), *corners[0].tolist()], 1, 1)
    beyond = ~np.asarray(hull)
    if (rough := _circle_through(ends, lit)) and (circle := _field_stop(rough, level)):
        is_past_rim = _distance(circle, lit.shape) > (1 - _RIM) * circle.radius - 1
        return FieldOfView(is_past_rim | dilate(beyond, 1), circle)
    # Converters fill what was not scanned with one flat black, in any shape.
    fill = _FILL_NOISE + (surround if beyond.mean() > 0.05 else 0)
    return FieldOfView(dilate(beyond | reconstruct(beyond, level <= fill), 1))


def _ends(lit: Mask) -> NDArray:
    """x and y of the first and last lit pixel of each row and each column."""

    def of_rows(mask: Mask) -> NDArray:
        rows = np.flatnonzero(mask.any(axis=1))
        first, last = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
        return np.column_stack([np.append(first, last), np.tile(rows, 2)])

    return np.vstack([of_rows(lit), of_rows(lit.T)[:, ::-1]])


def _circle_through(ends: NDArray, lit: Mask) -> Circle | None:
    """The picture's own frame may crop the circle, and pen or a pointer may dent it."""
    height, width = lit.shape
    points = ends[((ends > 0) & (ends < (width - 1, height - 1))).all(axis=1)] + 0.5
    is_near = np.ones(len(points), bool)
    if len(points) < 0.1 * (width + height) + 8:
        return None
    for _ in range(5):
        terms = np.column_stack([2 * points[is_near], np.ones(is_near.sum())])
        x, y, rest = np.linalg.lstsq(terms, np.square(points[is_near]).sum(axis=1))[0]
        radius = np.sqrt(max(rest + x * x + y * y, 1))
        miss = np.abs(np.hypot(*(points - (x, y)).T) - radius)
        is_near = miss <= max(1.5 * np.median(miss), 1)
    circle = Circle(float(x), float(y), float(radius) + 0.5)
    fits = np.quantile(miss, 0.7) < 0.03 * radius + 0.6
    # A square's corners and a short arc fit a circle too.
    spills = (lit & (_distance(circle, lit.shape) > 1.06 * radius + 2)).sum() > 0.005 * lit.sum()
    is_short_arc = np.hypot(*(points.mean(axis=0) - (x, y))) > 0.9 * radius
    return circle if fits and not spills and not is_short_arc else None


def _field_stop(rough: Circle, level: NDArray[np.uint8]) -> Circle | None:
    """The ring where the light falls fastest, inside any glare. Vignetting has no such edge."""
    rings = _distance(rough, level.shape).astype(int).ravel()
    counts = np.bincount(rings)
    profile = np.bincount(rings, level.ravel()) / np.maximum(counts, 1)
    width = max(2, round(0.04 * rough.radius))
    radii = np.arange(max(round(0.85 * rough.radius), width), round(1.03 * rough.radius) + 1)
    radii = radii[radii + width <= len(profile)]
    if not len(radii):
        return None
    running = np.append(0, np.cumsum(profile))
    inner, outer = running[radii] - running[radii - width], running[radii + width] - running[radii]
    edge = (inner - outer).argmax()
    return replace(rough, radius=float(radii[edge])) if inner[edge] > 1.6 * outer[edge] else None


def _distance(circle: Circle, shape: tuple[int, ...]) -> NDArray:
    down, across = (np.arange(side, dtype=np.float32) + 0.5 for side in shape)
    return np.hypot(down[:, None] - circle.y, across - circle.x)
