"""Where a picture is too blurred for the outlines of nuclei."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from lobule.tissue.focus import focus_of
from lobule.tissue.morphology import Mask

_MIN_RATIO = 0.19
"""Outlining a nucleus takes a little more detail than seeing it."""
_CLOUDY = 5
"""In grey levels. Heavy blur leaves a pale stain no detail at all, but only clouds."""
_SHRINK = 2
_TILE_PX = 64
_SQUARES = 2
"""Along a tile's side."""


def blurred_squares(rgb: NDArray[np.uint8], x_edges: NDArray, y_edges: NDArray, mpp: float) -> Mask:
    """For each square between these edges of the picture, judged in fours."""
    small = np.asarray(Image.fromarray(rgb).reduce(_SHRINK))
    shape = len(y_edges) - 1, len(x_edges) - 1
    side = min(_TILE_PX, *small.shape[:2])
    if side < _TILE_PX // 4:
        return np.zeros(shape, bool)
    tops, lefts = (
        np.minimum(edges[:-1:_SQUARES] // _SHRINK, length - side)
        for edges, length in zip((y_edges, x_edges), small.shape, strict=False)
    )
    tiles = sliding_window_view(small, (side, side, 3))[tops[:, None], lefts, 0]
    each = tiles.reshape(-1, side, side, 3)
    focus = focus_of(each, mpp * _SHRINK, _MIN_RATIO)
    blurred = focus.is_soft | (~focus.is_sharp & (each[:, ::4, ::4, 1].std((1, 2)) > _CLOUDY))
    by_square = blurred.reshape(tiles.shape[:2]).repeat(_SQUARES, 0).repeat(_SQUARES, 1)
    return by_square[: shape[0], : shape[1]]
