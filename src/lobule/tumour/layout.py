"""A slide as one model sees it: a canvas at its scale, and a grid of squares with their status."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because
from lobule.inference.card import ModelCard
from lobule.slides.scale import MAX_ENLARGEMENT
from lobule.slides.slide import Slide
from lobule.tissue.canvas import Canvas
from lobule.tissue.grid import Grid
from lobule.tissue.morphology import dilate
from lobule.tissue.outline import Edges
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tumour.probability_map import FINE_SQUARE_UM

MAX_SQUARES = 4_000_000
_LOW_POWER_MPP = 2
_MIN_SHARE_OF_FINE = 0.05


@dataclass(frozen=True)
class Needs:
    """The least that a look can work with. What a tile lacks is filled by a mirror."""

    enlargement: float = MAX_ENLARGEMENT
    side_tiles: float = 0.75
    tissue_tiles: float = 0.45


@dataclass(frozen=True, eq=False)
class MapLayout:
    canvas: Canvas
    grid: Grid
    status: NDArray[np.uint8]
    shares: NDArray[np.float64]
    """How much of each square is tissue."""

    @classmethod
    def of(cls, tissue: Tissue, canvas: Canvas, grid: Grid) -> "MapLayout":
        """Fine squares follow the tissue to its very edge. Coarse ones need a fair share of it."""
        is_fine = grid.tile_px / grid.steps * canvas.mpp <= FINE_SQUARE_UM
        x, y = grid.x.edges, grid.y.edges
        status = tissue.status(canvas.mpp, x, y, min_share=_MIN_SHARE_OF_FINE)
        if not is_fine:
            fuller = tissue.status(canvas.mpp, x, y)
            # A fragment may fill no square well, and must not go unexamined for that.
            status = np.where(dilate(fuller == Status.TISSUE, 1), fuller, status)
        shares = tissue.shares(edges := canvas.level0_edges(x, y))
        if (is_outside := status == Status.OUTSIDE_MASK).any():
            shares[is_outside] = tissue.shares(edges, within_mask=False)[is_outside]
        status[(status == Status.TISSUE) & (shares == 0)] = Status.GLASS
        return cls(canvas, grid, status, shares)

    @property
    def examined_shares(self) -> NDArray[np.float64]:
        return self.shares * (self.status == Status.TISSUE)

    @property
    def examined_mm2(self) -> float:
        heights, widths = np.diff(self.grid.y.edges), np.diff(self.grid.x.edges)
        return float(heights @ self.examined_shares @ widths) * self.canvas.mpp**2 / 1e6

    @cached_property
    def edges(self) -> Edges:
        return self.canvas.level0_edges(self.grid.x.edges, self.grid.y.edges)

    def why_refused(self, tissue: Tissue, card: ModelCard, needs: Needs) -> Reason | None:
        """Why a model with these needs can say nothing of the picture, if it cannot."""
        unfit = self.why_unfit(card, needs) or tissue.why_unsuitable()
        return unfit or self.why_too_little(card, needs)

    def why_unfit(self, card: ModelCard, needs: Needs) -> Reason | None:
        """Why the picture is too coarse or too small for this model, if it is."""
        slide, tile_um = self.canvas.slide, card.tile_px * card.mpp
        mpp = slide.require_scale().mpp
        if mpp > needs.enlargement * card.mpp:
            template = "too coarse: a pixel spans {mpp:.3g} µm, and the model needs {needed:g} µm"
            return because("too_coarse", template, mpp=mpp, needed=card.mpp)
        if min(self.canvas.box[2:]) * self.canvas.mpp < needs.side_tiles * tile_um:
            width, height = (side * mpp for side in slide.bounds[2:])
            template = (
                "too small: the picture spans {width:.0f} x {height:.0f} µm, and the model looks "
                "at {tile:.0f} µm a side"
            )
            return because("too_small", template, width=width, height=height, tile=tile_um)
        return None

    def why_too_little(self, card: ModelCard, needs: Needs) -> Reason | None:
        found = self.examined_mm2
        needed = needs.tissue_tiles * (card.tile_px * card.mpp) ** 2 / 1e6
        if found >= needed:
            return None
        template = (
            "too little tissue: {found:.2g} mm² can be examined, and the model needs {needed:.2g}"
        )
        return because("too_little_tissue", template, found=found, needed=needed)


def first_grid(slide: Slide, card: ModelCard, overlap: float | None) -> tuple[Canvas, Grid]:
    """A dense model's own squares or, for any other or a given overlap, windows of one tile."""
    canvas = Canvas(slide, card.mpp)
    if overlap is not None:
        side, steps = card.tile_px, min(round(1 / (1 - overlap)), card.tile_px)
    elif card.is_learned:
        side, steps = card.tile_px, 1
    elif card.cell_px:
        side, steps = card.cell_px, 1
    else:
        side, steps = card.tile_px, 2 if card.mpp >= _LOW_POWER_MPP else 1
    if canvas.width * canvas.height * (steps / side) ** 2 > MAX_SQUARES:
        raise InputError(f"{slide.name} would need over {MAX_SQUARES:,} squares: use less overlap")
    return canvas, Grid.of(canvas.width, canvas.height, side, steps)


def smoothed(values: NDArray, weights: NDArray, radius: int) -> NDArray[np.float32]:
    """A weighted mean of each square's neighbours, the nearest counting most; NaN with none."""
    tent = radius + 1 - np.abs(np.arange(-radius, radius + 1))

    def spread(squares: NDArray) -> NDArray[np.float32]:
        down = ndimage.correlate1d(squares.astype(np.float32), tent, 0, mode="constant")
        return ndimage.correlate1d(down, tent, 1, mode="constant")

    with np.errstate(invalid="ignore"):
        return spread(np.where(weights > 0, values * weights, 0)) / spread(weights)
