"""Laying a grid of tiles over a slide, and choosing those that hold what was asked for."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because
from lobule.inference.card import ModelCard
from lobule.results.region import RegionOfInterest
from lobule.slides.scale import MAX_ENLARGEMENT
from lobule.slides.slide import Slide
from lobule.tiles.options import TileSettings
from lobule.tissue.canvas import Canvas
from lobule.tissue.grid import Axis, Grid
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tissue.user_mask import covered_by
from lobule.tissue.windows import Windows
from lobule.tumour.layout import MapLayout, first_grid
from lobule.tumour.learned import NEEDS, covering_windows

MAX_TILES = 500_000
_MAX_POSITIONS = 20_000_000
_MIN_INSIDE = 0.5


@dataclass(frozen=True)
class Choice:
    """The tiles that were chosen, and where their pixels come from."""

    settings: TileSettings
    windows: Windows
    tissue_shares: NDArray[np.float64]
    blurred: int
    """How many more tiles there would be, were they in focus."""
    why_none: Reason | None


def lay_grid(slide: Slide, settings: TileSettings) -> tuple[Canvas, Grid]:
    """A tile spans a whole number of level-0 pixels, so that other tools can cut the same one."""
    scale, tile_px = slide.require_scale(), settings.tile_px
    if scale.mpp > MAX_ENLARGEMENT * settings.tile_mpp:
        template = (
            "{name} is too coarse for tiles at {asked:g} µm per pixel: its own pixels span "
            "{mpp:.3g} µm; choose another {@tile_mpp}"
        )
        values = {"asked": settings.tile_mpp, "mpp": scale.mpp}
        raise InputError(because("too_coarse", template, name=slide.name, **values))
    level0_px = round(tile_px * settings.tile_mpp / scale.mpp_x)
    canvas = Canvas(slide, scale.mpp_x * (level0_px / tile_px))
    x, y = (
        Axis.regular(int(side * mpp / canvas.mpp + 1e-6), tile_px, settings.stride_px)
        for side, mpp in zip(slide.bounds[2:], (scale.mpp_x, scale.mpp_y), strict=True)
    )
    if len(x.starts) * len(y.starts) > _MAX_POSITIONS:
        raise _too_many(slide)
    return canvas, Grid(x, y, tile_px, math.ceil(tile_px / settings.stride_px))


def choose(
    tissue: Tissue, canvas: Canvas, grid: Grid, settings: TileSettings, region: RegionOfInterest
) -> Choice:
    """The tiles that hold enough sharp tissue, and lie half or more in any mask and tumour."""
    dots = tissue.dots

    def share(by_dot: NDArray) -> NDArray:
        return tissue.window_means(by_dot, canvas.mpp, grid)

    is_inside = np.ones((len(grid.y.starts), len(grid.x.starts)), bool)
    if tissue.wanted is not None:
        is_inside &= share(tissue.wanted) >= _MIN_INSIDE
    if region.tumour_only:
        inside = covered_by(region.tumour, tissue.slide.bounds, dots.tissue.shape)
        is_inside &= share(inside) >= _MIN_INSIDE
    sharp = share(dots.tissue & ~dots.blurred)
    rows, columns = np.nonzero(is_inside & (sharp >= settings.min_tissue))
    if len(rows) > MAX_TILES:
        raise _too_many(tissue.slide)
    blurred = int((is_inside & (share(dots.tissue) >= settings.min_tissue)).sum()) - len(rows)
    windows = Windows(tissue, canvas, grid, rows, columns, as_stored=True)
    why_none = None if len(rows) else _why_none(tissue, is_inside.size, region)
    return Choice(settings, windows, sharp[rows, columns], blurred, why_none)


def cover(tissue: Tissue, settings: TileSettings, card: ModelCard) -> Choice:
    """The tiles that a learned model takes: all of the tissue, up to the picture's edges."""
    card = replace(card, tile_px=settings.tile_px, mpp=settings.tile_mpp, input_px=None)
    layout = MapLayout.of(tissue, *first_grid(tissue.slide, card, overlap=0))
    windows, shares = covering_windows(tissue, layout)
    if why := layout.why_refused(tissue, card, NEEDS):
        return Choice(settings, windows.only(shares < 0), shares[:0], 0, why)
    return Choice(settings, windows, shares, int((layout.status == Status.BLUR).sum()), None)


def _why_none(tissue: Tissue, positions: int, region: RegionOfInterest) -> Reason:
    if not positions:
        return because("too_small", "the picture is smaller than one tile")
    if region.map_decision is Answer.CANNOT_ASSESS and region.map_reason:
        template = "cannot assess where tumour is: {why}"
        return because("tumour_unknown", template, why=region.map_reason)
    if region.tumour_only and region.tumour.is_empty:
        return because("no_tumour", "no region is suspicious")
    template = "no tile in the area asked for has the share of tissue that {@min_tissue} sets"
    return tissue.why_unsuitable() or because("too_little_tissue", template)


def _too_many(slide: Slide) -> InputError:
    template = "{name} would give over {most:,} tiles: make them larger, or use less {@overlap}"
    return InputError(because("too_many_tiles", template, name=slide.name, most=MAX_TILES))
