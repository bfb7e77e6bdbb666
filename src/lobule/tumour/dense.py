"""The first look of a dense model: one pass over the tissue, block by block."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lobule.inference.model import PatchModel
from lobule.tissue.status import Status
from lobule.tissue.tiler import Block, Tiler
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

    def score(block: Block) -> None:
        scored = model.cell_logits(block.pixels.rgb, views)
        core = block.squares._replace(x=block.core.x // cell_px, y=block.core.y // cell_px)
        is_unread = block.unread_squares()[..., None]
        logits[block.squares.place()] = np.where(is_unread, np.nan, scored[core.place()])

    blocks = Tiler(tissue, canvas, layout.grid.x.edges, layout.grid.y.edges).map(
        score,
        is_tissue,
        block_squares=max(1, _BLOCK_PX // cell_px),
        margin_px=reach * cell_px,
        threads=model.threads,
        progress=effort.progress,
        stage="Scoring tissue",
    )
    count = len(list(blocks))
    weights = layout.examined_shares * ~np.isnan(logits[..., 0])
    by_class = _around(softmax(_around(logits, weights, reach), axis=-1), weights, reach + 1)
    sampling = Sampling(level=canvas.level, overlap=0, windows=count, views=views)
    return Pass.of("first", model, layout, sampling, by_class)


def _around(values: NDArray, weights: NDArray, radius: int) -> NDArray[np.float32]:
    """Class by class, each square's mean with its neighbours; NaN where it has no weight."""
    means = np.dstack([smoothed(each, weights, radius) for each in values.transpose(2, 0, 1)])
    return np.where(weights[..., None] > 0, means, np.nan)
