"""A slide's tissue: where it lies, whether it can be judged, and its pixels at any scale."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.slides.reader import Box
from lobule.slides.slide import Pixels, Slide
from lobule.tissue.canvas import Canvas
from lobule.tissue.dots import MIN_SHARE, Dots, cell_status, classify_dots, means
from lobule.tissue.grid import Grid
from lobule.tissue.morphology import Mask, dilate, opening
from lobule.tissue.outline import Edges, as_polygons, outline_above, regridded
from lobule.tissue.overview import DOT_PX, OVERVIEW_MPP, Overview, read_overview
from lobule.tissue.suitability import BLURRED, Stain, is_blurred, stain_of, why_wrong_stain
from lobule.tissue.user_mask import covered_by, read_mask

MAX_AREA_MM2 = 6000
_MIN_OVERVIEW_PX = 50
_HARMLESS_ENLARGEMENT = 1.06
_NUCLEI_UM = 15
"""Half of the width of a cluster of nuclei."""


@dataclass(frozen=True)
class Tissue:
    overview: Overview
    dots: Dots
    mask: shapely.Geometry | None
    """The user's own choice of what to examine, in level-0 pixels."""
    stain: Stain

    def why_unsuitable(self, stains: Collection[Stain] = (Stain.H_AND_E,)) -> Reason | None:
        """Why an analysis that knows only these stains should not judge the picture, if so."""
        return BLURRED if is_blurred(self.dots) else why_wrong_stain(self.stain, stains)

    @property
    def slide(self) -> Slide:
        return self.overview.canvas.slide

    @property
    def thumbnail(self) -> Image.Image:
        return self.overview.thumbnail

    @cached_property
    def wanted(self) -> Mask | None:
        """The user's mask, by dot."""
        if self.mask is None:
            return None
        return covered_by(self.mask, self.slide.bounds, self.dots.tissue.shape)

    @cached_property
    def outline(self) -> shapely.MultiPolygon:
        """Of the tissue within the field of view and the user's mask, in level-0 pixels."""
        outline = outline_above(self._coverage, 0.5, self._dot_edges)
        for limit in (self._in_view, self.mask):
            if limit is not None:
                outline = as_polygons(shapely.intersection(outline, limit, grid_size=1))
        return outline

    def status(
        self, mpp: float, x_edges: NDArray, y_edges: NDArray, *, min_share: float = MIN_SHARE
    ) -> NDArray[np.uint8]:
        """The `Status` of each square of a grid, whose edges are in pixels of `mpp`."""
        dots_per_px = mpp / self.overview.canvas.mpp / DOT_PX
        x, y = x_edges * dots_per_px, y_edges * dots_per_px
        return cell_status(self.dots, x, y, self.wanted, min_share)

    def shares(self, edges: Edges, within_mask: bool = True) -> NDArray[np.float64]:
        """How much of each square of a grid is tissue. Its edges are in level-0 pixels."""
        coverage = self.dots.coverage
        if within_mask and self.wanted is not None:
            coverage = self._coverage * self.wanted
        return regridded(coverage, self._dot_edges, edges).round(4)

    def window_means(self, by_dot: NDArray, mpp: float, grid: Grid) -> NDArray:
        """Over each window of a grid in pixels of `mpp`, such as the share that is in a mask."""
        dots_per_px = mpp / self.overview.canvas.mpp / DOT_PX
        across, down = (
            (axis.starts * dots_per_px, (axis.starts + grid.tile_px) * dots_per_px)
            for axis in (grid.x, grid.y)
        )
        return means(by_dot, across, down)

    def read(self, canvas: Canvas, box: Box) -> Pixels:
        """A box of the canvas in corrected light, and white outside the field of view.

        Several threads may call this at once.
        """
        overview = self.overview
        if canvas.mpp == overview.canvas.mpp and not overview.unread.any():
            rgb = overview.whole[box.place()]
            if rgb.shape[:2] == (box.height, box.width):
                nothing = np.zeros(rgb.shape[:2], bool)
                return Pixels(rgb, nothing, nothing)
        pixels = canvas.read(box)
        return replace(pixels, rgb=overview.illumination.correct(pixels.rgb, box, canvas.box))

    @property
    def _coverage(self) -> NDArray[np.float32]:
        """Under a user's mask, all is tissue that is not bare glass."""
        if self.wanted is None:
            return self.dots.coverage
        is_missed = self.wanted & ~dilate(self.dots.bare, 2)
        return np.maximum(self.dots.coverage, is_missed)

    @property
    def _in_view(self) -> shapely.Geometry | None:
        """What a dark surround or lettering leaves of the picture, if it has either."""
        if (outside := self.overview.illumination.outside) is None:
            return None
        left, top, width, height = self.slide.bounds
        x = np.linspace(left, left + width, outside.shape[1] + 1)
        y = np.linspace(top, top + height, outside.shape[0] + 1)
        return outline_above(~outside, 0.5, (x, y))

    @property
    def _dot_edges(self) -> Edges:
        canvas = self.overview.canvas
        x, y = (np.append(np.arange(0, side, DOT_PX), side) for side in canvas.box[2:])
        return canvas.level0_edges(x, y)


def find_tissue(
    slide: Slide,
    finest_mpp: float,
    mask: Path | None = None,
    threads: int = 1,
    progress: Progress = silent,
    counterstained: bool = False,
) -> Tissue:
    """Find the tissue at low power or, in a small picture, more finely, down to `finest_mpp`.

    `counterstained` says to expect an immunostain, with its pale haematoxylin and no eosin.
    """
    canvas = Canvas(slide, finest_mpp)
    _refuse_if_oversized(canvas)
    fitting_mpp = min(canvas.width, canvas.height) * canvas.mpp / _MIN_OVERVIEW_PX
    overview_mpp = min(OVERVIEW_MPP, max(fitting_mpp, finest_mpp))
    own_mpp = slide.require_scale().mpp
    if own_mpp > _HARMLESS_ENLARGEMENT * overview_mpp:  # enlarging would pass for blur
        overview_mpp = own_mpp
    overview = read_overview(Canvas(slide, overview_mpp), threads, progress, counterstained)
    if counterstained:
        overview = _with_black_nuclei(overview)
    dots = classify_dots(overview, counterstained)
    area = read_mask(mask, slide) if mask else None
    return Tissue(overview, dots, area, stain_of(overview, dots, counterstained))


def _with_black_nuclei(overview: Overview) -> Overview:
    """At the corners of a small picture they pass for a dark surround, but one is wider."""
    light, canvas = overview.illumination, overview.canvas
    if light.outside is None or overview.lettering.any():
        return overview
    radius = round(_NUCLEI_UM * light.outside.shape[1] / (canvas.width * canvas.mpp))
    if not radius or opening(light.outside, radius).any():
        return overview
    return replace(overview, illumination=replace(light, outside=None))


def _refuse_if_oversized(canvas: Canvas) -> None:
    """The overview keeps its pixels, so this also bounds its memory."""
    width_mm, height_mm = (side * canvas.mpp / 1000 for side in canvas.box[2:])
    if width_mm * height_mm > MAX_AREA_MM2:
        raise InputError(
            because(
                "too_large",
                "{name} would be {width_mm:,.0f} x {height_mm:,.0f} mm, over the limit of "
                "{limit_mm2:,} mm² and larger than any glass slide: check its scale",
                name=canvas.slide.name,
                width_mm=width_mm,
                height_mm=height_mm,
                limit_mm2=MAX_AREA_MM2,
            )
        )
