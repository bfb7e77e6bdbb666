"""The first look of a dense model: one pass over the tissue, block by block."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lobule.inference.model import PatchModel
from lobule.slides.reader import Box
from lobule.slides.slide import blocks
from lobule.tissue.canvas import read_ahead
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tumour.layout import MapLayout, smoothed
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.provenance import Sampling

ALL_VIEWS_UP_TO_PIXELS = 1_000_000
_BLOCK_PX = 448


def look_densely(
    tissue: Tissue, layout: MapLayout, model: PatchModel, views: int | None, effort: Effort
) -> Pass:
    """Logits are averaged over a tile's worth of tissue, as in training.

    The probabilities are then averaged again, as those of overlapping windows would be.
    """
    card, canvas, cell_px = model.card, layout.canvas, layout.grid.tile_px
    is_tissue, reach = layout.status == Status.TISSUE, card.tile_px // cell_px // 2
    has_room = is_tissue.sum() * cell_px**2 * card.views <= ALL_VIEWS_UP_TO_PIXELS
    views = views or (card.views if has_room else 1)
    logits = np.full((*is_tissue.shape, len(card.classes)), np.nan, np.float32)

    def score(cells: Box) -> None:
        column, row = max(cells.x - reach, 0), max(cells.y - reach, 0)
        left, top = column * cell_px, row * cell_px
        right = min((cells.x + cells.width + reach) * cell_px, canvas.width)
        bottom = min((cells.y + cells.height + reach) * cell_px, canvas.height)
        pixels = tissue.read(canvas, Box(left, top, right - left, bottom - top))
        scored = model.cell_logits(pixels.rgb, views)
        unread_rows, unread_columns = np.nonzero(pixels.unread)
        scored[unread_rows // cell_px, unread_columns // cell_px] = np.nan
        logits[cells.place()] = scored[cells._replace(x=cells.x - column, y=cells.y - row).place()]

    parts = _blocks_of(is_tissue, max(1, _BLOCK_PX // cell_px))
    effort.progress("Scoring tissue", 0, len(parts))
    for done, _ in enumerate(read_ahead(score, parts, model.threads), 1):
        effort.progress("Scoring tissue", done, len(parts))
    weights = layout.examined_shares * ~np.isnan(logits[..., 0])
    by_class = _around(softmax(_around(logits, weights, reach), axis=-1), weights, reach + 1)
    sampling = Sampling(level=canvas.level, overlap=0, windows=len(parts), views=views)
    return Pass.of("first", model, layout, sampling, by_class)


def _around(values: NDArray, weights: NDArray, radius: int) -> NDArray[np.float32]:
    """Class by class, each square's mean with its neighbours; NaN where it has no weight."""
    means = np.dstack([smoothed(each, weights, radius) for each in values.transpose(2, 0, 1)])
    return np.where(weights[..., None] > 0, means, np.nan)


def _blocks_of(is_tissue: NDArray[np.bool_], side: int) -> list[Box]:
    """Blocks of cells, each trimmed to its tissue."""
    trimmed = []
    for block in blocks(Box(0, 0, *is_tissue.shape[::-1]), side):
        rows, columns = np.nonzero(is_tissue[block.place()])
        if len(rows):
            corner = block.x + int(columns.min()), block.y + int(rows.min())
            trimmed.append(Box(*corner, int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1))
    return trimmed
