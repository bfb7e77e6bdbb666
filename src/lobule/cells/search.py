"""Looking for nuclei all over a slide's tissue, block by block."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lobule.cells.cells import Cells, Coverage, Gathering, looked_up
from lobule.cells.geometry import area_and_centroid
from lobule.cells.measures import measure
from lobule.cells.model import NucleusModel
from lobule.cells.nuclei import CLASSES, DIRECTIONS, RAYS, RIVAL_REACH_PX, Nuclei, unrivalled
from lobule.cells.sharpness import blurred_squares
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas, read_ahead
from lobule.tissue.grid import Axis
from lobule.tissue.shapes import Mask, grown
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tumour.passes import Effort

SQUARE_PX = 64
BLOCK_SQUARES = 10
_MOST_THREADS = 3  # each holds 110 MB, and a million cells are to fit in 1 GB
_CONTEXT_PX = 32
_SHARED_PX = 6
"""Two blocks may place one nucleus a little apart, so both keep those this near to their seam."""
_FRINGE_SQUARES = 2


class _Found(NamedTuple):
    cells: Cells
    is_near_seam: Mask
    near_seam: Nuclei
    """In the canvas's pixels."""


@dataclass(frozen=True, eq=False)
class Search:
    tissue: Tissue
    canvas: Canvas
    edges: tuple[NDArray[np.int64], NDArray[np.int64]]
    """Of the squares, in the canvas's pixels."""
    coverage: Coverage

    @classmethod
    def of(cls, tissue: Tissue, mpp: float) -> "Search":
        canvas, scale = Canvas(tissue.slide, mpp), tissue.slide.require_scale()
        x, y = (Axis.of(side, SQUARE_PX, 1).edges for side in canvas.box[2:])
        level0 = canvas.level0_edges(x, y)
        coverage = Coverage(tissue.status(mpp, x, y), *level0, scale.mpp_x, scale.mpp_y)
        return cls(tissue, canvas, (x, y), coverage)

    def only(self, wanted: Mask | bool, otherwise: Status) -> "Search":
        return replace(self, coverage=self.coverage.only(wanted, otherwise))

    def run(self, model: NucleusModel, effort: Effort) -> tuple[Cells, Coverage]:
        """The coverage that is returned also marks what proved blurred or unreadable."""
        status, wanted = self.coverage.status.copy(), self.coverage.examined
        if self.tissue.wanted is None:  # the edge of the tissue runs through squares of glass
            wanted = wanted | (grown(wanted, _FRINGE_SQUARES) & (status == Status.GLASS))
        blocks = _blocks(wanted)
        none = self._measured(_no_nuclei(), np.zeros((1, 1, 3), np.uint8), 0, 0, self.canvas.box)
        found, flags, near_seams = Gathering(none.cells), [none.is_near_seam], [none.near_seam]
        effort.progress("Finding nuclei", 0, len(blocks))

        threads = min(effort.threads, _MOST_THREADS)

        def look(squares: Box) -> _Found:
            return self._look(model, squares, status)

        # The measurements' small products would wake BLAS's threads, which then spin.
        with threadpool_limits(1, "blas"):
            for done, part in enumerate(read_ahead(look, blocks, threads), 1):
                found.add(part.cells)
                flags.append(part.is_near_seam)
                near_seams.append(part.near_seam)
                effort.progress("Finding nuclei", done, len(blocks))
        cells, kept = found.cells(), ~np.concatenate(flags)
        kept[~kept] = unrivalled(Nuclei.joined(near_seams))
        near_seams.clear()
        coverage = replace(self.coverage, status=status)
        counted = wanted & (status <= Status.TISSUE)
        kept &= looked_up(counted, coverage.x_edges, coverage.y_edges, cells.centres)
        return cells[kept], coverage

    def _look(self, model: NucleusModel, squares: Box, status: NDArray[np.uint8]) -> _Found:
        """It marks its own squares of `status`, which no other block touches."""
        x_edges = self.edges[0][squares.x : squares.x + squares.width + 1]
        y_edges = self.edges[1][squares.y : squares.y + squares.height + 1]
        left, top = (max(int(edges[0]) - _CONTEXT_PX, 0) for edges in (x_edges, y_edges))
        right = min(int(x_edges[-1]) + _CONTEXT_PX, self.canvas.width)
        bottom = min(int(y_edges[-1]) + _CONTEXT_PX, self.canvas.height)
        pixels = self.tissue.read(self.canvas, Box(left, top, right - left, bottom - top))
        x_edges, y_edges = x_edges - left, y_edges - top
        core = np.s_[y_edges[0] : y_edges[-1], x_edges[0] : x_edges[-1]]

        own = status[squares.y :, squares.x :][: squares.height, : squares.width]
        is_blurred = blurred_squares(pixels.rgb, x_edges, y_edges, self.canvas.mpp)
        own[is_blurred & (own == Status.TISSUE)] = Status.BLUR
        if pixels.unread[core].any():
            rows = np.logical_or.reduceat(pixels.unread[core], y_edges[:-1] - y_edges[0], axis=0)
            own[np.logical_or.reduceat(rows, x_edges[:-1] - x_edges[0], axis=1)] = Status.UNREAD

        nuclei = model.find(pixels.rgb)
        box = Box(x_edges[0], y_edges[0], x_edges[-1] - x_edges[0], y_edges[-1] - y_edges[0])
        nuclei = nuclei[unrivalled(nuclei) & (_depth(nuclei, box) > -_SHARED_PX)]
        return self._measured(nuclei, pixels.rgb, left, top, box)

    def _measured(self, nuclei: Nuclei, rgb: NDArray, left: int, top: int, core: Box) -> _Found:
        mpp, coverage = self.canvas.mpp, self.coverage
        is_near_seam = _depth(nuclei, core) < RIVAL_REACH_PX + _SHARED_PX
        near_seam = nuclei[is_near_seam].moved(left, top)
        nuclei = _within(nuclei, Box(-left, -top, self.canvas.width, self.canvas.height))
        _, middles = area_and_centroid(nuclei.radii[..., None] * DIRECTIONS)
        places = nuclei.peaks + middles + np.array([left, top], np.float64)
        corner = (coverage.x_edges[0], coverage.y_edges[0])
        cells = Cells(
            (places * mpp / (coverage.mpp_x, coverage.mpp_y) + corner).round(2),
            nuclei.classes.argmax(axis=1).astype(np.uint8),
            nuclei.classes.max(axis=1),
            measure(nuclei, rgb, mpp),
            (-middles * mpp).astype(np.float16),
            (nuclei.radii * mpp).astype(np.float16),
        )
        return _Found(cells, is_near_seam, near_seam)


def _blocks(wanted: Mask) -> list[Box]:
    """Nearly equal blocks of squares, each cut down to those that are wanted in it."""
    y_cuts, x_cuts = (
        np.linspace(0, count, math.ceil(count / BLOCK_SQUARES) + 1).round().astype(int).tolist()
        for count in wanted.shape
    )
    blocks = []
    for top, bottom in pairwise(y_cuts):
        for left, right in pairwise(x_cuts):
            rows, columns = np.nonzero(wanted[top:bottom, left:right])
            if len(rows):
                corner = left + int(columns.min()), top + int(rows.min())
                blocks.append(Box(*corner, int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1))
    return blocks


def _depth(nuclei: Nuclei, box: Box) -> NDArray:
    """How far each peak lies inside the box."""
    from_corner = nuclei.peaks - box[:2]
    return np.minimum(from_corner, box[2:] - from_corner).min(axis=1)


def _within(nuclei: Nuclei, box: Box) -> Nuclei:
    """With outlines that stop at the edge of the picture."""
    from_corner = (nuclei.peaks - box[:2])[:, None]
    room = np.where(DIRECTIONS > 0, box[2:] - from_corner, from_corner)
    longest = (room / np.maximum(np.abs(DIRECTIONS), 1e-6)).min(axis=2)
    return replace(nuclei, radii=np.minimum(nuclei.radii, longest, dtype=np.float32))


def _no_nuclei() -> Nuclei:
    shapes = ((0, 2), (0,), (0, RAYS), (0, len(CLASSES)))
    return Nuclei(*(np.zeros(shape, np.float32) for shape in shapes))
