"""Whether an immunostain's brown lies in its nuclei."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lobule.core.reasons import Reason, because
from lobule.results.layers import Coverage, Detections
from lobule.results.region import PointIndex
from lobule.slides.reader import Box
from lobule.tissue.tiler import Tiler

_SQUARES = 48
_MARGIN_PX = 24
_HALO = 1.35
"""Strong brown reaches this many radii from a nucleus's centre."""
_LEAST_BROWN_UM2 = 500
_MIN_IN_NUCLEI = 0.4


def why_not_nuclear(nuclei: Detections, tiler: Tiler, coverage: Coverage) -> Reason | None:
    inside, brown = _brown_pixels(nuclei, tiler, coverage)
    if brown * tiler.canvas.mpp**2 < _LEAST_BROWN_UM2 or inside >= _MIN_IN_NUCLEI * brown:
        return None
    template = (
        "not a nuclear stain: {share:.0%} of its brown lies outside nuclei, as in cytoplasm or "
        "membranes"
    )
    return because("not_nuclear", template, share=1 - inside / brown)


def _brown_pixels(nuclei: Detections, tiler: Tiler, coverage: Coverage) -> tuple[int, int]:
    """Those in nuclei, and all, in squares that are drawn by how brown they are at low power."""
    index, mpp = PointIndex(nuclei.centres), (coverage.mpp_x, coverage.mpp_y)
    inside = brown = 0
    for box in _brown_squares(tiler, coverage):
        is_brown = _is_brown(tiler.tissue.read(tiler.canvas, box).rgb)
        corners = np.array([box[:2], np.add(box[:2], box[2:])])
        reach = tiler.to_level0(corners + np.array([[-1], [1]]) * _MARGIN_PX)
        near = nuclei[index.in_box(*reach.ravel())]
        middles = near.centres[:, None]
        outlines = middles + (near.outlines(*mpp) - middles) * _HALO - tiler.to_level0(corners[0])
        covered = Image.new("1", box[2:])
        for outline in outlines * mpp / tiler.canvas.mpp:
            ImageDraw.Draw(covered).polygon(outline.ravel().tolist(), 1)
        inside += int((is_brown & np.asarray(covered)).sum())
        brown += int(is_brown.sum())
    return inside, brown


def _brown_squares(tiler: Tiler, coverage: Coverage) -> list[Box]:
    overview, x, y = tiler.tissue.overview, tiler.x_edges.tolist(), tiler.y_edges.tolist()
    zoom = overview.canvas.mpp / tiler.canvas.mpp
    stride = 1 + int((overview.whole.size / 3e7) ** 0.5)
    rows, columns = (
        np.searchsorted(edges[1:-1], (places * stride + 0.5) * zoom)
        for edges, places in zip(
            (y, x), _is_brown(overview.whole[::stride, ::stride]).nonzero(), strict=True
        )
    )
    squares = np.c_[rows, columns][coverage.examined[rows, columns]]
    chosen = np.unique(squares[:: 1 + len(squares) // _SQUARES], axis=0).tolist()
    return [Box(x[j], y[i], x[j + 1] - x[j], y[i + 1] - y[i]) for i, j in chosen]


def _is_brown(rgb: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Plainly so, and not by a cast or as ink is."""
    red, blue = rgb[..., 0].astype(np.int16), rgb[..., 2].astype(np.int16)
    return (blue < 130) & (red > blue + 14)
