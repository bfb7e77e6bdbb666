"""Looking for nuclei all over a slide's tissue, block by block."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lobule.cells.geometry import area_and_centroid
from lobule.cells.model import NucleusModel
from lobule.cells.nuclei import (
    CLASSES,
    DIRECTIONS,
    RAYS,
    SUPPRESSION_RADIUS_PX,
    Floats,
    Nuclei,
    survives_suppression,
)
from lobule.cells.sharpness import blurred_squares
from lobule.core.progress import Progress
from lobule.results.layers import Coverage, Detections, looked_up
from lobule.slides.reader import Box
from lobule.tissue.morphology import Mask, dilate
from lobule.tissue.status import Status
from lobule.tissue.tiler import Block, Tiler

BLOCK_SQUARES = 10
_MAX_THREADS = 3  # each holds 110 MB, and a million cells are to fit in 1 GB
_CONTEXT_PX = 32
_SHARED_PX = 6
"""Two blocks may place one nucleus a little apart, so both keep those this near to their seam."""
_FRINGE_SQUARES = 1

Describe = Callable[[Nuclei, NDArray[np.uint8], float], tuple[NDArray[np.uint8], Floats, Floats]]
"""From nuclei, their picture and its scale: their classes, probabilities and measurements."""


class _Found(NamedTuple):
    cells: Detections
    is_near_seam: Mask
    near_seam: Nuclei
    """In the canvas's pixels."""


class _Gathering:
    """Joins parts as they come. Thousands of small arrays would hold their memory to the end."""

    def __init__(self, first: Detections) -> None:
        self._columns = [(like, bytearray(like.tobytes())) for like in vars(first).values()]

    def add(self, part: Detections) -> None:
        for (like, content), values in zip(self._columns, vars(part).values(), strict=True):
            content += values.astype(like.dtype).tobytes()

    def cells(self) -> Detections:
        columns = (
            np.frombuffer(content, like.dtype).reshape(-1, *like.shape[1:])
            for like, content in self._columns
        )
        return Detections(*columns)


def search_for_nuclei(
    tiler: Tiler,
    coverage: Coverage,
    model: NucleusModel,
    describe: Describe,
    threads: int,
    progress: Progress,
) -> tuple[Detections, Coverage]:
    """The nuclei of the examined squares, and the coverage with what proved blurred or unread."""
    status, wanted = coverage.status.copy(), coverage.examined
    if tiler.tissue.wanted is None:  # the edge of the tissue runs through squares of glass
        wanted = wanted | (dilate(wanted, _FRINGE_SQUARES) & (status == Status.GLASS))
    blank = np.zeros((1, 1, 3), np.uint8)
    none = _measured(tiler, describe, _no_nuclei(), blank, (0, 0), tiler.canvas.box)
    found, flags, near_seams = _Gathering(none.cells), [none.is_near_seam], [none.near_seam]
    parts = tiler.map(
        partial(_search_block, tiler, model, describe, status),
        wanted,
        block_squares=BLOCK_SQUARES,
        evenly=True,
        margin_px=_CONTEXT_PX,
        threads=min(threads, _MAX_THREADS),
        progress=progress,
        stage="Finding nuclei",
    )
    # The measurements' small products would wake BLAS's threads, which then spin.
    with threadpool_limits(1, "blas"):
        for part in parts:
            found.add(part.cells)
            flags.append(part.is_near_seam)
            near_seams.append(part.near_seam)
    cells, kept = found.cells(), ~np.concatenate(flags)
    kept[~kept] = survives_suppression(Nuclei.joined(near_seams))
    near_seams.clear()
    counted = wanted & (status <= Status.TISSUE)
    kept &= looked_up(counted, coverage.x_edges, coverage.y_edges, cells.centres)
    return cells[kept], replace(coverage, status=status)


def _search_block(
    tiler: Tiler, model: NucleusModel, describe: Describe, status: NDArray[np.uint8], block: Block
) -> _Found:
    """It also marks its own squares of `status`, which no other block touches."""
    rgb, own = block.pixels.rgb, status[block.squares.place()]
    is_blurred = blurred_squares(rgb, block.x_edges, block.y_edges, tiler.canvas.mpp)
    own[is_blurred & (own == Status.TISSUE)] = Status.BLUR
    own[block.unread_squares()] = Status.UNREAD
    nuclei = model.find(rgb)
    nuclei = nuclei[survives_suppression(nuclei) & (_depth(nuclei, block.core) > -_SHARED_PX)]
    return _measured(tiler, describe, nuclei, rgb, block.corner, block.core)


def _measured(
    tiler: Tiler,
    describe: Describe,
    nuclei: Nuclei,
    rgb: NDArray,
    corner: tuple[int, int],
    core: Box,
) -> _Found:
    canvas, (left, top) = tiler.canvas, corner
    is_near_seam = _depth(nuclei, core) < SUPPRESSION_RADIUS_PX + _SHARED_PX
    near_seam = nuclei[is_near_seam].moved(left, top)
    nuclei = _within(nuclei, Box(-left, -top, canvas.width, canvas.height))
    _, middles = area_and_centroid(nuclei.radii[..., None] * DIRECTIONS)
    cells = Detections(
        tiler.to_level0(nuclei.peaks + middles + np.array(corner, np.float64)).round(2),
        *describe(nuclei, rgb, canvas.mpp),
        (-middles * canvas.mpp).astype(np.float16),
        (nuclei.radii * canvas.mpp).astype(np.float16),
    )
    return _Found(cells, is_near_seam, near_seam)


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
