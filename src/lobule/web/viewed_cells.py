"""A slide's nuclei, held so that those of any tile are found at once among a million."""

import numpy as np
from numpy.typing import NDArray

from lobule.cases.case import NotFoundError
from lobule.cells.cells import Cells, Coverage, looked_up
from lobule.cells.in_tumour import Tumour
from lobule.cells.nuclei import CLASSES
from lobule.core.errors import InputError
from lobule.tissue.status import Status
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.result import SlideResult
from lobule.web.tiles import TILE_PX, top_level_of

COARSEST_UM = 2.2
"""Across a tile's pixel. Beyond it a nucleus is a speck, and a tile holds too many."""
_REACH_UM = 40


class ViewedCells:
    def __init__(self, cells: Cells, coverage: Coverage, mapped: SlideResult) -> None:
        self._cells, self._slide = cells, mapped.provenance.slide
        self._unseen = _unseen_squares(coverage, mapped.map)
        self._downwards = np.argsort(cells.centres[:, 1])
        self._x, self._y = np.ascontiguousarray(cells.centres[self._downwards].T)

    def in_tile(self, level: int, column: int, row: int) -> dict[str, list[list[float]]]:
        """Outlines by class, and `unseen` squares: each as x, y, x, y... in the tile's pixels."""
        slide = self._slide
        halvings = top_level_of(slide.bounds) - level
        if not -2 <= halvings <= np.log2(COARSEST_UM / slide.mpp_x):
            raise InputError(f"cells are drawn at levels of {COARSEST_UM} µm per pixel or finer")
        shrink, reach = 2.0**halvings, _REACH_UM / slide.mpp_x
        if not 0 <= min(column, row) <= max(column, row) <= max(slide.bounds) / shrink / TILE_PX:
            raise NotFoundError("the slide has no such tile")
        corner = np.array([column, row], float) * TILE_PX * shrink + slide.bounds[:2]
        low, high = corner - reach, corner + TILE_PX * shrink + reach
        band = slice(*self._y.searchsorted([low[1], high[1]]))
        near = self._cells[
            self._downwards[band][(self._x[band] >= low[0]) & (self._x[band] < high[0])]
        ]
        # A nucleus of a few pixels needs few corners.
        every = 2 ** int(np.log2(max(shrink * slide.mpp_x * 4, 1)))
        points = near.outlines(slide.mpp_x, slide.mpp_y)[:, :: min(every, 4)]
        flat = ((points - corner) / shrink).round(1).reshape(len(near), 2 * points.shape[1])
        squares = self._unseen[
            ((self._unseen[:, 1] > low) & (self._unseen[:, 0] < high)).all(axis=1)
        ]
        return {
            name: flat[near.classes == place].tolist() for place, name in enumerate(CLASSES)
        } | {"unseen": ((squares - corner) / shrink).round().reshape(-1, 4).tolist()}

    def by_region(self, mapped: SlideResult) -> dict[int, dict[str, int]]:
        tumour = Tumour.of(mapped, with_weak=True)
        ids = [one.id for one in tumour.regions] + [one.id for one in tumour.drawn]
        kinds = len(CLASSES)
        pairs = tumour.region_of(self._cells) * kinds + self._cells.classes
        counts = np.bincount(pairs, minlength=(max(ids, default=0) + 1) * kinds).reshape(-1, kinds)
        return {id: dict(zip(CLASSES, counts[id].tolist(), strict=True)) for id in ids}


def _unseen_squares(coverage: Coverage, mapped: ProbabilityMap) -> NDArray[np.int64]:
    """Two corners of each square that the map examined, and that was not searched for nuclei."""
    rows, columns = np.nonzero(coverage.status > Status.TISSUE)
    x, y = (places[:, None] + (0, 1) for places in (columns, rows))
    squares = np.stack([coverage.x_edges[x], coverage.y_edges[y]], axis=-1)
    on_map = looked_up(mapped.status, mapped.x_edges, mapped.y_edges, squares.mean(axis=1))
    return squares[on_map <= Status.TISSUE]
