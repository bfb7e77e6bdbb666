"""The windows that a network looks at, and the squares that they are averaged into."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

# So narrow a border could be less than one of the slide's own pixels: it joins the last square.
_SLIVER_PX = 2


@dataclass(frozen=True)
class Axis:
    """One direction of the grid, in the model's pixels."""

    edges: NDArray[np.int64]
    starts: NDArray[np.int64]
    first_square: NDArray[np.int64]
    stop_square: NDArray[np.int64]
    """Window n wholly covers the squares from `first_square[n]` up to `stop_square[n]`."""

    @classmethod
    def of(cls, length: int, tile_px: int, steps: int) -> "Axis":
        edges = np.arange(length * steps // tile_px + 1) * tile_px // steps
        if length - edges[-1] > _SLIVER_PX or len(edges) == 1:
            edges = np.append(edges, length)
        last = max(edges[-1] - tile_px, 0)
        starts = np.append(edges[edges < last], last)
        return cls._with_squares(edges, starts, tile_px)

    @classmethod
    def regular(cls, length: int, tile_px: int, stride_px: int) -> "Axis":
        """Whole windows at even steps. What is left at the far end has none."""
        starts = np.arange(0, length - tile_px + 1, stride_px)
        return cls._with_squares(np.union1d(starts, starts + tile_px), starts, tile_px)

    @classmethod
    def _with_squares(cls, edges: NDArray, starts: NDArray, tile_px: int) -> "Axis":
        first = np.searchsorted(edges, starts)
        stop = np.searchsorted(edges, starts + tile_px, side="right") - 1
        return cls(edges, starts, first, stop)


@dataclass(frozen=True)
class Grid:
    x: Axis
    y: Axis
    tile_px: int
    steps: int
    """How many squares lie along a window's side."""

    @classmethod
    def of(cls, width: int, height: int, tile_px: int, steps: int) -> "Grid":
        return cls(Axis.of(width, tile_px, steps), Axis.of(height, tile_px, steps), tile_px, steps)

    def share(self, squares: NDArray[np.bool_]) -> NDArray[np.float64]:
        """For each window, the share of its squares that are marked."""
        marked = np.zeros((len(self.y.starts), len(self.x.starts)))
        for window_index, square_index in self._pairs():
            marked[window_index] += squares[square_index]
        counts = np.outer(*(axis.stop_square - axis.first_square for axis in (self.y, self.x)))
        return marked / np.maximum(counts, 1)

    def average(self, windows: NDArray, weights: NDArray) -> NDArray[np.float64]:
        """For each square, the weighted mean of the windows that cover it and are not NaN."""
        weights = np.where(np.isnan(windows), 0, weights)
        weighted = np.nan_to_num(windows) * weights
        total, weight = np.zeros((2, len(self.y.edges) - 1, len(self.x.edges) - 1))
        for window_index, square_index in self._pairs():
            np.add.at(total, square_index, weighted[window_index])
            np.add.at(weight, square_index, weights[window_index])
        return np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0)

    def _pairs(self) -> Iterator[tuple[tuple[NDArray, ...], tuple[NDArray, ...]]]:
        for down, across in product(range(self.steps + 1), repeat=2):
            rows = np.flatnonzero(self.y.first_square + down < self.y.stop_square)
            columns = np.flatnonzero(self.x.first_square + across < self.x.stop_square)
            squares = np.ix_(
                self.y.first_square[rows] + down, self.x.first_square[columns] + across
            )
            yield np.ix_(rows, columns), squares
