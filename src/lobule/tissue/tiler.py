"""Going over a slide's tissue in blocks of grid squares, each read with a margin for context."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lobule.core.progress import Progress
from lobule.slides.reader import Box
from lobule.slides.slide import Pixels
from lobule.tissue.blocks import neighbours, work_through
from lobule.tissue.canvas import Canvas
from lobule.tissue.grid import Axis
from lobule.tissue.morphology import Mask
from lobule.tissue.tissue import Tissue

_Done = TypeVar("_Done")


@dataclass(frozen=True)
class Block:
    """Neighbouring squares, with the pixels of them and of their margin."""

    squares: Box
    """Columns and rows of the grid."""
    pixels: Pixels
    corner: tuple[int, int]
    """Where the pixels start on the canvas."""
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]
    """Of the squares, within the pixels."""

    @property
    def core(self) -> Box:
        """The squares without their margin, within the pixels."""
        x, y = self.x_edges.tolist(), self.y_edges.tolist()
        return Box(x[0], y[0], x[-1] - x[0], y[-1] - y[0])

    def unread_squares(self) -> Mask:
        """Which of the squares hold pixels that could not be decoded."""
        unread = self.pixels.unread[self.core.place()]
        if not unread.any():
            return np.zeros((self.squares.height, self.squares.width), bool)
        rows = np.logical_or.reduceat(unread, self.y_edges[:-1] - self.y_edges[0], axis=0)
        return np.logical_or.reduceat(rows, self.x_edges[:-1] - self.x_edges[0], axis=1)


@dataclass(frozen=True, eq=False)
class Tiler:
    """A grid of squares over the tissue at one scale. Edges are in the canvas's pixels."""

    tissue: Tissue
    canvas: Canvas
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]

    @classmethod
    def of(cls, tissue: Tissue, mpp: float, square_px: int, roughly: bool = False) -> "Tiler":
        canvas = (Canvas.near if roughly else Canvas)(tissue.slide, mpp)
        x_edges, y_edges = (Axis.of(side, square_px, 1).edges for side in canvas.box[2:])
        return cls(tissue, canvas, x_edges, y_edges)

    def status(self) -> NDArray[np.uint8]:
        """The `Status` of each square."""
        return self.tissue.status(self.canvas.mpp, self.x_edges, self.y_edges)

    def level0_edges(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self.canvas.level0_edges(self.x_edges, self.y_edges)

    def to_level0(self, points: NDArray) -> NDArray[np.float64]:
        """Points of the canvas, in level-0 pixels."""
        slide = self.canvas.slide
        scale = slide.require_scale()
        return points * self.canvas.mpp / (scale.mpp_x, scale.mpp_y) + slide.bounds[:2]

    def map(
        self,
        work: Callable[[Block], _Done],
        wanted: Mask,
        *,
        block_squares: int,
        evenly: bool = False,
        margin_px: int = 0,
        threads: int,
        progress: Progress,
        stage: str,
    ) -> Iterator[_Done]:
        """What `work` makes of each block that has a wanted square, in reading order.

        Blocks are read and worked on by several threads. No two share a square. They have
        `block_squares` a side or, with `evenly`, nearly equal sides of up to that many.
        """
        blocks = _blocks(wanted, block_squares, evenly)
        return work_through(
            lambda squares: work(self._read(squares, margin_px)),
            blocks, threads, progress, stage, len(blocks),
        )  # fmt: skip

    def _read(self, squares: Box, margin_px: int) -> Block:
        x_edges = self.x_edges[squares.x : squares.x + squares.width + 1]
        y_edges = self.y_edges[squares.y : squares.y + squares.height + 1]
        left, top = (max(int(edges[0]) - margin_px, 0) for edges in (x_edges, y_edges))
        right = min(int(x_edges[-1]) + margin_px, self.canvas.width)
        bottom = min(int(y_edges[-1]) + margin_px, self.canvas.height)
        pixels = self.tissue.read(self.canvas, Box(left, top, right - left, bottom - top))
        return Block(squares, pixels, (left, top), x_edges - left, y_edges - top)


def _blocks(wanted: Mask, side: int, evenly: bool) -> list[Box]:
    """Blocks of squares, each cut down to those that are wanted in it."""

    def block_of(places: NDArray, count: int) -> NDArray:
        if not evenly:
            return places // side
        cuts = np.linspace(0, count, math.ceil(count / side) + 1).round()
        return np.searchsorted(cuts, places, side="right")

    rows, columns = np.nonzero(wanted)
    groups = neighbours(*map(block_of, (rows, columns), wanted.shape))
    return [
        Box(int(x.min()), int(y.min()), int(np.ptp(x)) + 1, int(np.ptp(y)) + 1)
        for x, y in ((columns[group], rows[group]) for group in groups)
    ]
