"""Where a slide's nuclei are out of focus, from a spread sample and the surroundings of blur."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from threadpoolctl import threadpool_limits

from lobule.tissue.canvas import Canvas, read_ahead
from lobule.tissue.focus import focus_of
from lobule.tissue.grid import Grid
from lobule.tissue.morphology import Mask, dilate, nearest, spread_sample
from lobule.tissue.outline import Edges, regridded
from lobule.tissue.tissue import Tissue
from lobule.tissue.windows import Windows

_MPP = 2
_COARSEST_MPP = 1.5
"""Coarser pictures come from objectives of 4x or 5x, which show no nuclei's outlines at best."""
_WINDOW_PX = 48
_MIN_TISSUE = 0.9
"""The rim of a round view is sharp whatever the focus, so a window must keep clear of edges."""
_MIN_PATCH_WINDOWS = 4


def find_soft(
    tissue: Tissue, edges: Edges, suspected: Mask, sample_windows: int, threads: int
) -> Mask:
    """Which squares of a grid are soft. Those that are `suspected` are checked for certain.

    A picture whose pixels are too coarse for the check has none.
    """
    nothing = np.zeros(suspected.shape, bool)
    if tissue.slide.require_scale().mpp > _COARSEST_MPP:
        return nothing
    canvas = Canvas(tissue.slide, _MPP)
    grid = Grid.of(canvas.width, canvas.height, _WINDOW_PX, 1)
    own_edges = canvas.level0_edges(grid.x.edges, grid.y.edges)
    within = tissue.dots.stained if tissue.wanted is None else tissue.dots.stained & tissue.wanted
    shares = tissue.window_means(within, _MPP, grid)
    if not shares.any():
        return nothing
    is_eligible = shares >= _MIN_TISSUE * shares.max()
    is_checked, is_soft = np.zeros((2, *shares.shape), bool)

    def check(chosen: Mask) -> None:
        windows = Windows(tissue, canvas, grid, *np.nonzero(chosen))
        is_soft[chosen] = _soft_windows(windows, threads)
        is_checked[chosen] = True

    check(spread_sample(is_eligible, sample_windows))
    is_mostly_soft = is_soft.sum() >= is_checked.sum() / 2
    wanted = dilate(is_soft, 1) | (regridded(suspected, edges, own_edges) > 0.5)
    while not is_mostly_soft and (chosen := wanted & is_eligible & ~is_checked).any():
        check(chosen)
        wanted = dilate(is_soft, 1)
    if not is_mostly_soft:
        is_soft &= ~_strays(is_soft)
    if not is_soft.any():
        return nothing
    # A window that is partly sharp passes, so blur reaches about half a window further.
    soft = nearest(is_soft, is_checked)
    if not is_mostly_soft:  # each patch was followed to its edge, and says nothing of other pieces
        soft &= dilate(is_soft, 2)
    return regridded(ndimage.uniform_filter(soft.astype(float), 3), own_edges, edges) > 0.25


def _soft_windows(windows: Windows, threads: int) -> Mask:
    def judge(indices: NDArray) -> tuple[NDArray, Mask]:
        tiles, is_read = windows.cut(indices)
        return indices, is_read & focus_of(tiles, _MPP).is_soft

    is_soft = np.zeros(len(windows), bool)
    # The check's small products would wake BLAS's threads, which then spin on every core.
    with threadpool_limits(1, "blas"):
        for indices, verdicts in read_ahead(judge, windows.by_block(), threads):
            is_soft[indices] = verdicts
    return is_soft


def _strays(is_soft: Mask) -> Mask:
    """A few windows of smooth collagen or secretion look soft in any focus."""
    patches, _ = ndimage.label(is_soft, np.ones((3, 3)))
    return np.bincount(patches.ravel())[patches] < _MIN_PATCH_WINDOWS
