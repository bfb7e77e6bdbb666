"""A slide's detected objects, held so that those of any tile are found at once among a million."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lobule.cases.attachment import Frame
from lobule.cases.case import NotFoundError
from lobule.core.errors import InputError
from lobule.results.layers import Coverage, Detections, looked_up
from lobule.results.region import PointIndex
from lobule.tissue.status import Status
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.result import SlideResult
from lobule.web.viewer.tiles import TILE_PX, top_level_of

COARSEST_UM = 2.2
"""Across a tile's pixel. Beyond it a nucleus is a speck, and a tile holds too many."""
_MAX_RADIUS_UM = 40


class ViewedDetections:
    def __init__(
        self,
        detections: Detections,
        coverage: Coverage,
        frame: Frame,
        mapped: ProbabilityMap | None,
    ) -> None:
        self.detections, self.coverage, self._slide = detections, coverage, frame
        self._unseen = _unseen_squares(coverage, mapped)
        self._index = PointIndex(detections.centres)

    def in_tile(
        self, level: int, column: int, row: int, shown: Callable[[Detections], Detections]
    ) -> dict[str, list[list[float]]]:
        """Outlines by class, and `unseen` squares: each as x, y, x, y... in the tile's pixels.

        `shown` gives a tile's objects as a review leaves them.
        """
        slide = self._slide
        halvings = top_level_of(slide.bounds) - level
        if not -2 <= halvings <= np.log2(COARSEST_UM / slide.mpp_x):
            raise InputError(f"outlines are drawn at levels of {COARSEST_UM} µm per pixel or finer")
        shrink, radius = 2.0**halvings, _MAX_RADIUS_UM / slide.mpp_x
        if not 0 <= min(column, row) <= max(column, row) <= max(slide.bounds) / shrink / TILE_PX:
            raise NotFoundError("the slide has no such tile")
        corner = np.array([column, row], float) * TILE_PX * shrink + slide.bounds[:2]
        low, high = corner - radius, corner + TILE_PX * shrink + radius
        near = shown(self.detections[self._index.in_box(*low, *high)])
        # A nucleus of a few pixels needs few corners.
        every = 2 ** int(np.log2(max(shrink * slide.mpp_x * 4, 1)))
        points = near.outlines(slide.mpp_x, slide.mpp_y)[:, :: min(every, 4)]
        flat = ((points - corner) / shrink).round(1).reshape(len(near), 2 * points.shape[1])
        squares = self._unseen[
            ((self._unseen[:, 1] > low) & (self._unseen[:, 0] < high)).all(axis=1)
        ]
        return {
            name: flat[near.classes == index].tolist() for index, name in enumerate(near.colours)
        } | {"unseen": ((squares - corner) / shrink).round().reshape(-1, 4).tolist()}

    def by_region(self, mapped: SlideResult) -> dict[int, dict[str, int]]:
        """The counts by class within each region, weak and drawn ones too."""
        return {
            one.id: self.detections.by_class(self._index.within(one.outline))
            for one in mapped.annotations()
        }


def _unseen_squares(coverage: Coverage, mapped: ProbabilityMap | None) -> NDArray[np.int64]:
    """Two corners of each square that was not searched, bar those that a map hatches."""
    rows, columns = np.nonzero(coverage.status > Status.TISSUE)
    x, y = (places[:, None] + (0, 1) for places in (columns, rows))
    squares = np.stack([coverage.x_edges[x], coverage.y_edges[y]], axis=-1)
    if mapped is None:
        return squares
    on_map = looked_up(mapped.status, mapped.x_edges, mapped.y_edges, squares.mean(axis=1))
    return squares[on_map <= Status.TISSUE]
