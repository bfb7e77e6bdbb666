"""The close look: tiles at high power on what the first look raises, and on the likeliest rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from threadpoolctl import threadpool_limits

from lobule.inference.model import PatchModel
from lobule.inference.odds import log_odds
from lobule.tissue.canvas import Canvas
from lobule.tissue.focus import focus_of
from lobule.tissue.grid import Grid
from lobule.tissue.morphology import Mask, spread_sample
from lobule.tissue.outline import regridded
from lobule.tissue.tissue import Tissue
from lobule.tissue.windows import Windows
from lobule.tumour.layout import MapLayout, Needs, smoothed
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.provenance import Sampling

NEEDS = Needs(enlargement=1.25, side_tiles=0.5, tissue_tiles=0.15)
RAISED_WITHIN = 0.5
"""How far below the threshold, in log-odds, the first look raises a square."""
MIN_TILES = 96
"""Where fewer are raised, the likeliest others are added. So a small specimen is seen whole."""
STRONG_FROM = 1.0
SAMPLED_FROM_TILES = 144
SAMPLE_TILES = 16
"""So many strong tiles in one area, 5 mm² for the shipped model, are first judged by a sample."""
CONFIRMING_MARGIN = 0.25
"""In log-odds, beyond what would make the area suspicious."""
ALL_VIEWS_UP_TO_RUNS = 100
_MIN_TISSUE = 0.05


@dataclass(frozen=True, eq=False)
class CloseLook:
    """`evidence` and `is_soft` lie on the first look's squares."""

    seen: Pass
    evidence: NDArray[np.floating]
    """Log-odds above the close look's own threshold, and 0 where it has no opinion."""
    is_soft: Mask
    has_confirmed: bool
    """Whether a sample confirmed a large carcinoma."""


def look_closely(
    tissue: Tissue,
    squares: MapLayout,
    model: PatchModel,
    margins: NDArray[np.floating],
    needed: float,
    effort: Effort,
) -> CloseLook:
    """`margins` are the first look's log-odds above the threshold, and NaN off the tissue.

    `needed` is the margin from which a region is suspicious.
    Every raised tile is seen, however large the slide, unless a sample confirms a large carcinoma.
    """
    card, layout = model.card, _layout(tissue, model, squares)
    is_tissue = layout.shares >= _MIN_TISSUE
    weights = np.where(np.isnan(margins), 0, squares.shares)
    first = regridded(np.nan_to_num(margins) * weights, squares.edges, layout.edges)
    first /= np.maximum(layout.shares, _MIN_TISSUE)
    is_raised = is_tissue & (
        regridded(margins > -RAISED_WITHIN, squares.edges, layout.edges) > 1e-6
    )
    views = card.views
    while views > 1 and is_tissue.sum() * views > ALL_VIEWS_UP_TO_RUNS:
        views //= 2
    values = np.full((*is_tissue.shape, len(card.classes)), np.nan, np.float32)
    is_tried, is_soft = np.zeros((2, *is_tissue.shape), bool)

    def look_at(chosen: Mask) -> NDArray[np.float64]:
        if chosen.any():
            windows = Windows(tissue, layout.canvas, layout.grid, *np.nonzero(chosen))
            values[chosen], is_soft[chosen] = _score(windows, model, views, effort)
            is_tried[chosen] = True
        return log_odds(card.tumour_probability(values)) - log_odds(card.threshold)

    def sampled(area: Mask, count: int = SAMPLE_TILES) -> float:
        """The mean opinion of a spread sample, unless most of it is blurred or unread."""
        sample = spread_sample(area, count)
        evidence = look_at(sample & ~is_tried)[sample]
        return float(np.nanmean(evidence)) if np.isnan(evidence).mean() < 0.5 else np.nan

    # A sample can confirm carcinoma. It cannot clear a slide: a focus may lie between its tiles.
    assumed = np.full(is_tissue.shape, np.nan)
    for area in _large_areas(is_raised & (first > STRONG_FROM)):
        lacking = needed + CONFIRMING_MARGIN - np.sort(first[area])[-SAMPLE_TILES:].mean()
        for count in (SAMPLE_TILES, 4 * SAMPLE_TILES):
            if card.weight * (mean := sampled(area, count)) > lacking:
                assumed[area] = mean
                break
    has_confirmed = not np.isnan(assumed).all()
    is_faint = is_raised & (first <= STRONG_FROM)
    if has_confirmed and is_faint.sum() >= SAMPLED_FROM_TILES:
        assumed[is_faint] = sampled(is_faint)
    spare = _highest(first, is_tissue & ~is_raised, max(MIN_TILES - is_raised.sum(), 0))
    opinions = look_at((is_raised | spare) & np.isnan(assumed) & ~is_tried)
    opinions = np.where(np.isnan(assumed), opinions, assumed)

    scored = int(np.isfinite(values[..., 0]).sum())
    sampling = Sampling(
        level=layout.canvas.level,
        overlap=0,
        windows=scored,
        views=views,
        raised=int(is_raised.sum()),
        out_of_focus=int(is_tried.sum()) - scored,
    )
    return CloseLook(
        Pass.of("close", model, layout, sampling, values),
        _on_squares(opinions, layout, squares),
        regridded(is_soft, layout.edges, squares.edges) > 0.5,
        has_confirmed,
    )


def _layout(tissue: Tissue, model: PatchModel, squares: MapLayout) -> MapLayout:
    """Tiles side by side, each with its share of the tissue that the map examines."""
    canvas = Canvas(tissue.slide, model.card.mpp)
    layout = replace(squares, canvas=canvas, grid=Grid.of(*canvas.box[2:], model.card.tile_px, 1))
    shares = regridded(squares.examined_shares, squares.edges, layout.edges)
    return replace(layout, status=(shares >= _MIN_TISSUE).astype(np.uint8), shares=shares)


def _large_areas(marked: Mask) -> Iterator[Mask]:
    areas, _ = ndimage.label(marked)
    sizes = np.bincount(areas[marked])
    return (areas == number for number in np.flatnonzero(sizes >= SAMPLED_FROM_TILES))


def _highest(values: NDArray, among: Mask, count: int) -> Mask:
    chosen = np.zeros_like(among)
    chosen.flat[np.flatnonzero(among)[np.argsort(-values[among], kind="stable")[:count]]] = True
    return chosen


def _on_squares(opinions: NDArray, tiles: MapLayout, squares: MapLayout) -> NDArray[np.float32]:
    """Without the steps between tiles. A tile of mostly glass yields to its fuller neighbours."""
    weights = tiles.shares * (tiles.shares >= _MIN_TISSUE)
    on_squares = regridded(np.nan_to_num(opinions), tiles.edges, squares.edges)
    trust = regridded(weights, tiles.edges, squares.edges) * squares.examined_shares
    radius = round(len(squares.edges[0]) / len(tiles.edges[0]) / 2)
    return np.nan_to_num(smoothed(on_squares, trust.round(6), radius))


def _score(
    windows: Windows, model: PatchModel, views: int, effort: Effort
) -> tuple[NDArray[np.float32], Mask]:
    """Probabilities by window and class, NaN unless it is read and sharp; and which are soft."""
    is_soft = np.zeros(len(windows), bool)

    def is_sharp(indices: NDArray, tiles: NDArray) -> Mask:
        focus = focus_of(tiles, model.card.mpp)
        is_soft[indices] = focus.is_soft
        return focus.is_sharp

    # The focus check's small products would wake BLAS's threads, which then spin on every core.
    with threadpool_limits(1, "blas"):
        values = windows.map(
            lambda _, tiles: model.predict(tiles, views),
            len(model.card.classes),
            batch=model.batch_tiles,
            readers=effort.threads,
            sift=is_sharp,
            progress=effort.progress,
            stage="Looking closely",
        )
    return values, is_soft
