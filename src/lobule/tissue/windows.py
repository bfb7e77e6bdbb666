"""Square windows on a slide's tissue, cut in blocks of neighbours."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lobule.core.progress import Progress
from lobule.inference.encoder import Embeddings, EncoderNetwork
from lobule.slides.reader import Box
from lobule.tissue.blocks import neighbours, work_through
from lobule.tissue.canvas import Canvas, read_ahead
from lobule.tissue.grid import Grid
from lobule.tissue.tissue import Tissue

_BLOCK_PX = 2048
_BLOCK_WINDOWS = 24
_MAX_SPANNED = 3  # windows' areas read for each one wanted, beyond which they are read singly
_THREADS_PER_READER = 4

Tiles = NDArray[np.uint8]


@dataclass(frozen=True)
class Windows:
    """The windows to score, and where their pixels come from."""

    tissue: Tissue
    canvas: Canvas
    grid: Grid
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    _: KW_ONLY
    as_stored: bool = False
    """Whether a photograph's light is left uncorrected."""

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, chosen: NDArray[np.bool_]) -> "Windows":
        return replace(self, rows=self.rows[chosen], columns=self.columns[chosen])

    def boxes(self) -> NDArray[np.int64]:
        """The left, top, right and bottom of each, in level-0 pixels."""
        slide, grid = self.canvas.slide, self.grid
        scale = slide.require_scale()
        starts = np.column_stack([grid.x.starts[self.columns], grid.y.starts[self.rows]])
        steps = self.canvas.mpp / np.array([scale.mpp_x, scale.mpp_y])
        corners = np.round(starts * steps) + slide.bounds[:2]
        return np.hstack([corners, corners + np.round(grid.tile_px * steps)]).astype(np.int64)

    def by_block(self) -> list[NDArray]:
        """Indices of windows that are read together."""
        grid = self.grid
        side = np.clip(_BLOCK_PX * grid.steps // grid.tile_px, 1, _BLOCK_WINDOWS)
        groups = []
        for group in neighbours(self.rows // side, self.columns // side):
            spanned = (np.ptp(self.rows[group]) + 1) * (np.ptp(self.columns[group]) + 1)
            is_sparse = spanned > _MAX_SPANNED * grid.steps**2 * len(group)
            groups += list(group[:, None]) if is_sparse else [group]
        return groups

    def cut(self, indices: NDArray) -> tuple[Tiles, NDArray[np.bool_]]:
        """Neighbouring windows' tiles, and which of them could be read."""
        side = self.grid.tile_px
        x, y = self.grid.x.starts[self.columns[indices]], self.grid.y.starts[self.rows[indices]]
        left, top = int(x.min()), int(y.min())
        right = min(int(x.max()) + side, self.canvas.width)
        bottom = min(int(y.max()) + side, self.canvas.height)
        is_read = np.ones(len(indices), bool)
        box = Box(left, top, right - left, bottom - top)
        pixels = self.canvas.read(box) if self.as_stored else self.tissue.read(self.canvas, box)
        rgb = pixels.rgb
        if pixels.unread.any():
            is_read[:] = [
                not pixels.unread[row : row + side, column : column + side].any()
                for row, column in zip(y - top, x - left, strict=True)
            ]
        if min(rgb.shape[:2]) < side:
            short = [(0, max(side - length, 0)) for length in rgb.shape[:2]]
            rgb = np.pad(rgb, (*short, (0, 0)), mode="symmetric")
        return sliding_window_view(rgb, (side, side, 3))[y - top, x - left, 0], is_read

    def map(
        self,
        work: Callable[[NDArray, Tiles], NDArray],
        width: int,
        *,
        batch: int,
        readers: int,
        workers: int = 1,
        sift: Callable[[NDArray, Tiles], NDArray[np.bool_]] | None = None,
        progress: Progress,
        stage: str,
    ) -> NDArray[np.float32]:
        """A row of `width` values for each window, which is NaN if it cannot be read.

        `work` gets the indices and tiles of up to `batch` windows, and gives their rows. It runs on
        `workers` threads while `readers` others decode. Neither number changes a batch.
        `sift` runs with the readers, and says which tiles to work on; the others stay NaN too.
        """
        values = np.full((len(self), width), np.nan, np.float32)

        def readable(indices: NDArray) -> tuple[NDArray, Tiles]:
            tiles, is_read = self.cut(indices)
            if not is_read.all():
                indices, tiles = indices[is_read], tiles[is_read]
            kept = sift(indices, tiles) if sift and len(indices) else slice(None)
            return indices[kept], tiles[kept]

        parts = batches(read_ahead(readable, self.by_block(), readers), batch)
        answers = work_through(
            lambda part: (part[0], work(*part)),
            parts, workers, progress, stage, len(self), size=lambda answer: len(answer[0]),
        )  # fmt: skip
        for indices, rows in answers:
            values[indices] = rows
        return values

    def embed(self, network: EncoderNetwork, progress: Progress) -> Embeddings:
        """An embedding for each window, on the network's threads; NaN if it cannot be read."""
        return self.map(
            lambda _, tiles: network.embed_run(tiles),
            network.width,
            batch=network.fixed_batch or 1,
            readers=1 + network.threads // _THREADS_PER_READER,
            workers=network.threads,
            progress=progress,
            stage="Embedding tiles",
        )


def batches(parts: Iterable[tuple[NDArray, Tiles]], size: int) -> Iterator[tuple[NDArray, Tiles]]:
    """Indices and their tiles, regrouped `size` at a time."""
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
