"""Running a network over a slide's windows, while other threads decode the next ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lobule.core.progress import Progress
from lobule.inference.model import PatchModel, turned
from lobule.slides.reader import Box
from lobule.tumour.canvas import Canvas, read_ahead
from lobule.tumour.grid import Grid

ALL_VIEWS_UP_TO_RUNS = 1500
_BLOCK_PX = 2048
_BLOCK_WINDOWS = 24
_BLACK = 12

Tiles = NDArray[np.uint8]


@dataclass(frozen=True)
class Windows:
    """The windows to score, and where their pixels come from."""

    canvas: Canvas
    grid: Grid
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    whole: NDArray[np.uint8] | None
    has_black_fill: bool

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, chosen: NDArray[np.bool_]) -> "Windows":
        return replace(self, rows=self.rows[chosen], columns=self.columns[chosen])

    def by_block(self) -> list[NDArray]:
        """Indices of windows that are read together."""
        grid = self.grid
        side = np.clip(_BLOCK_PX * grid.steps // grid.tile_px, 1, _BLOCK_WINDOWS)
        block = self.rows // side * len(grid.x.starts) + self.columns // side
        order = np.argsort(block, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(block[order])) + 1)

    def cut(self, indices: NDArray) -> tuple[Tiles, NDArray[np.bool_]]:
        """Neighbouring windows' tiles, and which of them could be read."""
        side = self.grid.tile_px
        x, y = self.grid.x.starts[self.columns[indices]], self.grid.y.starts[self.rows[indices]]
        left, top = int(x.min()), int(y.min())
        right = min(int(x.max()) + side, self.canvas.width)
        bottom = min(int(y.max()) + side, self.canvas.height)
        is_read = np.ones(len(indices), bool)
        if self.whole is None:
            pixels = self.canvas.read(Box(left, top, right - left, bottom - top))
            rgb = pixels.rgb
            if pixels.unread.any():
                is_read[:] = [
                    not pixels.unread[row : row + side, column : column + side].any()
                    for row, column in zip(y - top, x - left, strict=True)
                ]
        else:
            rgb = self.whole[top:bottom, left:right]
        if self.has_black_fill:
            rgb = np.where(np.maximum(rgb[..., :1], rgb[..., 2:]) <= _BLACK, np.uint8(255), rgb)
        if min(rgb.shape[:2]) < side:
            short = [(0, max(side - length, 0)) for length in rgb.shape[:2]]
            rgb = np.pad(rgb, (*short, (0, 0)), mode="symmetric")
        return sliding_window_view(rgb, (side, side, 3))[y - top, x - left, 0], is_read

    def sample(self, indices: NDArray, threads: int) -> Tiles:
        """Tiles from all over the slide, less those that cannot be read."""
        cuts = read_ahead(self.cut, indices[:, None], threads)
        return np.concatenate([tiles[is_read] for tiles, is_read in cuts])


def default_views(windows: int, model: PatchModel) -> int:
    return model.card.views if windows * model.card.views <= ALL_VIEWS_UP_TO_RUNS else 1


def score_windows(
    windows: Windows, model: PatchModel, views: int, stagger: bool, threads: int, progress: Progress
) -> NDArray[np.float64]:
    """Tumour probabilities on the grid of windows; NaN for those not asked for or not readable.

    With `stagger`, the windows that overlap on a cell each see it in another flip, which gives
    most of the gain of averaging views at no cost.
    """
    grid = windows.grid
    scores = np.full((len(grid.y.starts), len(grid.x.starts)), np.nan)
    turns = windows.rows % grid.steps * grid.steps + windows.columns % grid.steps
    turns %= model.card.views if stagger else 1

    def prepare(indices: NDArray) -> tuple[NDArray, Tiles]:
        tiles, is_read = windows.cut(indices)
        for view in range(1, turns[indices].max() + 1):
            chosen = turns[indices] == view
            tiles[chosen] = turned(tiles[chosen], view)
        return (indices, tiles) if is_read.all() else (indices[is_read], tiles[is_read])

    done = 0
    progress("Scoring tissue", done, len(windows))
    prepared = read_ahead(prepare, windows.by_block(), threads)
    for indices, tiles in _batches(prepared, model.batch_tiles):
        probabilities = model.tumour_probability(model.predict(tiles, views))
        scores[windows.rows[indices], windows.columns[indices]] = probabilities
        done += len(indices)
        progress("Scoring tissue", done, len(windows))
    return scores


def score_overlaps_unless_clear(
    windows: Windows, score: Callable[[Windows], NDArray[np.float64]], clear_below: float
) -> NDArray[np.float64]:
    """Score windows side by side, then the shifted ones, except over tissue that is all clear."""
    grid = windows.grid
    is_first = np.ones(len(windows), bool)
    for places, axis in ((windows.rows, grid.y), (windows.columns, grid.x)):
        is_first &= (places % grid.steps == 0) | (places == len(axis.starts) - 1)
    first = score(windows.only(is_first))
    is_doubtful = grid.average(first >= clear_below, np.isfinite(first)) > 0
    is_wanted = ~is_first & (grid.share(is_doubtful)[windows.rows, windows.columns] > 0)
    return np.fmax(first, score(windows.only(is_wanted))) if is_wanted.any() else first


def _batches(parts: Iterable[tuple[NDArray, Tiles]], size: int) -> Iterator[tuple[NDArray, Tiles]]:
    rest: tuple[NDArray, Tiles] | None = None
    for indices, tiles in parts:
        if rest is not None:
            indices, tiles = np.concatenate([rest[0], indices]), np.concatenate([rest[1], tiles])
        full = len(indices) - len(indices) % size
        for start in range(0, full, size):
            yield indices[start : start + size], tiles[start : start + size]
        rest = (indices[full:], tiles[full:]) if full < len(indices) else None
    if rest is not None:
        yield rest
