"""Running a network over a slide's windows, while other threads decode the next ones."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lobule.inference.card import ModelCard
from lobule.inference.model import PatchModel, augmented_view
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tissue.windows import Tiles, Windows
from lobule.tumour.layout import MapLayout
from lobule.tumour.options import MapOptions
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.provenance import Sampling

ALL_VIEWS_UP_TO_RUNS = 1500
_CLEAR_SHARE = 0.25


def look_through_windows(
    tissue: Tissue, layout: MapLayout, model: PatchModel, settings: MapOptions, effort: Effort
) -> Pass:
    """A square's probabilities are the mean of the windows that cover it."""
    card, grid, status = model.card, layout.grid, layout.status
    shares = grid.share(status == Status.TISSUE)
    rows, columns = np.nonzero(shares)
    windows = Windows(tissue, layout.canvas, grid, rows, columns)
    has_room = len(windows) * card.views <= ALL_VIEWS_UP_TO_RUNS
    views = settings.views or (card.views if has_room else 1)
    stagger = views == 1 < card.views and grid.steps > 1 and settings.views is None
    score = partial(_score, model=model, views=views, stagger=stagger, effort=effort)
    if stagger and settings.overlap is None and card.has_decision:
        clear_below = _CLEAR_SHARE * min(card.threshold, settings.threshold or 1)
        scores = _score_overlaps_unless_clear(windows, score, card, clear_below)
    else:
        scores = score(windows)

    # A window with ink in it counts only where a square has no other.
    weights = shares * np.where(grid.share(status == Status.INK) > 0, 1e-6, 1)
    by_class = np.dstack([grid.average(each, weights) for each in scores.transpose(2, 0, 1)])
    by_class[status != Status.TISSUE] = np.nan
    sampling = Sampling(
        level=layout.canvas.level,
        overlap=round(1 - 1 / grid.steps, 4),
        windows=int(np.isfinite(scores[..., 0]).sum()),
        views=views,
        staggered_views=stagger,
    )
    return Pass.of("first", model, layout, sampling, by_class)


def _score(
    windows: Windows, model: PatchModel, views: int, stagger: bool, effort: Effort
) -> NDArray[np.float64]:
    """Probabilities by row, column and class of window; NaN if not asked for or not readable.

    With `stagger`, the windows that overlap on a square each see it in another flip, which gives
    most of the gain of averaging views at no cost.
    """
    grid = windows.grid
    scores = np.full((len(grid.y.starts), len(grid.x.starts), len(model.card.classes)), np.nan)
    turns = windows.rows % grid.steps * grid.steps + windows.columns % grid.steps
    turns %= model.card.views if stagger else 1

    def predict(indices: NDArray, tiles: Tiles) -> NDArray:
        for view in range(1, turns[indices].max() + 1):
            chosen = turns[indices] == view
            tiles[chosen] = augmented_view(tiles[chosen], view)
        return model.predict(tiles, views)

    scores[windows.rows, windows.columns] = windows.map(
        predict,
        len(model.card.classes),
        batch=model.batch_tiles,
        readers=effort.threads,
        progress=effort.progress,
        stage="Scoring tissue",
    )
    return scores


def _score_overlaps_unless_clear(
    windows: Windows, score: Callable[[Windows], NDArray], card: ModelCard, clear_below: float
) -> NDArray[np.float64]:
    """Score windows side by side, then the shifted ones, except over tissue that is all clear."""
    grid = windows.grid
    is_first = np.ones(len(windows), bool)
    for places, axis in ((windows.rows, grid.y), (windows.columns, grid.x)):
        is_first &= (places % grid.steps == 0) | (places == len(axis.starts) - 1)
    first = score(windows.only(is_first))
    tumour = card.tumour_probability(first)
    is_doubtful = grid.average(tumour >= clear_below, np.isfinite(tumour)) > 0
    is_wanted = ~is_first & (grid.share(is_doubtful)[windows.rows, windows.columns] > 0)
    return np.fmax(first, score(windows.only(is_wanted))) if is_wanted.any() else first
