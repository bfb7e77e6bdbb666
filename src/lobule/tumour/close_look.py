"""The close look: tiles at high power on what the first look raises, within a budget."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lobule.inference.model import PatchModel
from lobule.inference.odds import log_odds
from lobule.tissue.canvas import Canvas, read_ahead
from lobule.tissue.focus import focus_of
from lobule.tissue.grid import Grid
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tissue.windows import Windows, batches
from lobule.tumour.components import components, members
from lobule.tumour.layout import MapLayout, Needs, regridded
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.provenance import Sampling

NEEDS = Needs(enlargement=1.25, side_tiles=0.5, tissue_tiles=0.15)
BUDGET_TILES = 1024
WHOLE_UP_TO_TILES = 64
"""A picture with no more tissue than this is seen whole, whatever the first look raised."""
SAMPLE_TILES = 24
"""The most in a candidate's sample, which is otherwise the square root of its tiles."""
CONFIRMING_TILES = 12
CONFIRMING_LOG_ODDS = 3.0
RAISED_WITHIN = 0.5
"""How far below the threshold, in log-odds, the first look raises a cell."""
ALL_VIEWS_UP_TO_RUNS = 100
_LEAST_TISSUE = 0.25


def close_layout(tissue: Tissue, model: PatchModel, first: MapLayout) -> MapLayout:
    """Tiles side by side. Those that hold enough of the map's tissue may be looked at."""
    canvas = Canvas(tissue.slide, model.card.mpp)
    layout = MapLayout(canvas, Grid.of(*canvas.box[2:], model.card.tile_px, 1), first.status)
    shares = regridded(first.status == Status.TISSUE, first.edges, layout.edges)
    return replace(layout, status=(shares >= _LEAST_TISSUE).astype(np.uint8))


def look_closely(
    tissue: Tissue,
    layout: MapLayout,
    model: PatchModel,
    first: Pass | None,
    threshold: float,
    effort: Effort,
) -> tuple[Pass, NDArray[np.float64], NDArray[np.bool_]]:
    """The pass; each tile's log-odds above the threshold, or NaN for no opinion; the soft tiles.

    A tile that was not seen takes the mean of its candidate's sample, unless that could clear a
    slide.
    """
    card, is_tissue = model.card, layout.status == Status.TISSUE
    wanted, strength = is_tissue, np.zeros(is_tissue.shape)
    if first and is_tissue.sum() > WHOLE_UP_TO_TILES:
        excess = np.nan_to_num(log_odds(first.tumour) - log_odds(threshold) + RAISED_WITHIN).clip(0)
        strength = regridded(excess, first.edges, layout.edges)
        wanted = is_tissue & (strength > 1e-6)
    rows, columns = np.nonzero(wanted)
    windows = Windows(tissue, layout.canvas, layout.grid, rows, columns)
    is_whole = wanted is is_tissue and len(windows) <= WHOLE_UP_TO_TILES
    groups = [np.arange(len(windows))] if is_whole else members(components(wanted))
    strengths = strength[wanted]
    candidates = sorted(groups, key=lambda tiles: -strengths[tiles].sum())
    views = card.views
    while views > 1 and not (is_whole and len(windows) * views <= ALL_VIEWS_UP_TO_RUNS):
        views //= 2
    values = np.full((len(windows), len(card.classes)), np.nan, np.float32)
    tried, is_soft = np.zeros((2, len(windows)), bool)

    def look_at(parts: list[NDArray[np.intp]]) -> NDArray[np.float64]:
        chosen = np.zeros_like(tried)
        chosen[np.concatenate([rows[:0], *parts])[: BUDGET_TILES - tried.sum()]] = True
        if chosen.any():
            values[chosen], is_soft[chosen] = _score(windows.only(chosen), model, views, effort)
        tried[chosen] = True
        return log_odds(card.tumour_probability(values)) - log_odds(card.threshold)

    evidence = look_at([_sample(tiles, strengths) for tiles in candidates if not is_whole])
    # A sample can confirm carcinoma. It cannot clear a slide: a focus may lie between its tiles.
    joined = strengths - RAISED_WITHIN + card.weight * evidence
    is_confirmed = any(_confirms(joined[tiles]) for tiles in candidates)
    least = -np.inf if is_confirmed else 0
    if not is_confirmed:
        rest = np.flatnonzero(~tried)
        evidence = look_at([rest[np.argsort(-strengths[rest], kind="stable")]])
    for tiles in candidates:
        if len(seen := tiles[~np.isnan(evidence[tiles])]):
            evidence[tiles[~tried[tiles]]] = evidence[seen].mean().clip(min=least)

    by_class = np.full((*wanted.shape, len(card.classes)), np.nan, np.float32)
    opinions = np.full(wanted.shape, np.nan)
    by_class[wanted], opinions[wanted] = values, evidence
    scored = int(np.isfinite(values[:, 0]).sum())
    sampling = Sampling(
        level=layout.canvas.level,
        overlap=0,
        windows=scored,
        views=views,
        raised=len(windows),
        out_of_focus=int(tried.sum()) - scored,
    )
    soft = np.zeros_like(wanted)
    soft[wanted] = is_soft
    return Pass.of("close", model, layout, sampling, by_class), opinions, soft


def _sample(tiles: NDArray[np.intp], strengths: NDArray) -> NDArray[np.intp]:
    """The strongest tile in each of equal stretches of a candidate."""
    stretches = np.array_split(tiles, min(math.isqrt(len(tiles)), SAMPLE_TILES))
    return np.array([part[strengths[part].argmax()] for part in stretches])


def _confirms(joined: NDArray) -> bool:
    """Whether a large candidate's sample lies well above the threshold on both looks together."""
    seen = joined[~np.isnan(joined)]
    return bool(len(seen) >= CONFIRMING_TILES and seen.mean() > CONFIRMING_LOG_ODDS)


def _score(
    windows: Windows, model: PatchModel, views: int, effort: Effort
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Probabilities by window and class, NaN unless it is read and sharp; and which are soft."""
    is_soft = np.zeros(len(windows), bool)

    def cut(indices: NDArray) -> tuple[NDArray, NDArray]:
        tiles, is_read = windows.cut(indices)
        focus = focus_of(tiles, model.card.mpp)
        is_soft[indices], is_fit = is_read & focus.is_soft, is_read & focus.is_sharp
        return indices[is_fit], tiles[is_fit]

    values = np.full((len(windows), len(model.card.classes)), np.nan, np.float32)
    effort.progress("Looking closely", 0, len(windows))
    parts = read_ahead(cut, windows.by_block(), effort.threads)
    done = 0
    # The focus check's small products would wake BLAS's threads, which then spin on every core.
    with threadpool_limits(1, "blas"):
        for indices, tiles in batches(parts, model.batch_tiles):
            values[indices] = model.predict(tiles, views)
            done += len(indices)
            effort.progress("Looking closely", done, len(windows))
    return values, is_soft
