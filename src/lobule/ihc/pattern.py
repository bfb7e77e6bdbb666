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
_CORE = 0.5
_BLACK = 60
"""The strongest brown has no colour left."""
_LEAST_BROWN_UM2 = 500
_MIN_IN_NUCLEI = 0.4
_MAX_RINGED, _RINGED_BY_CHANCE = 0.1, 3


def why_not_nuclear(nuclei: Detections, tiler: Tiler, coverage: Coverage) -> Reason | None:
    """In a sheet of brown cells the network may take cytoplasm for nuclei, but rings betray it."""
    index, counts = PointIndex(nuclei.centres), np.zeros(4, int)
    for box in _brown_squares(tiler, coverage):
        rgb = tiler.tissue.read(tiler.canvas, box).rgb
        counts += _counts(rgb, _outlines_near(box, nuclei, index, tiler, coverage))
    inside, brown, ringed, filled = counts.tolist()
    if brown * tiler.canvas.mpp**2 < _LEAST_BROWN_UM2:
        return None
    if inside >= _MIN_IN_NUCLEI * brown and ringed <= _MAX_RINGED * filled + _RINGED_BY_CHANCE:
        return None
    text = "not a nuclear stain: its brown lies outside nuclei, as in cytoplasm or membranes"
    return because("not_nuclear", text)


def _counts(rgb: NDArray[np.uint8], outlines: NDArray) -> tuple[int, int, int, int]:
    """Brown pixels in nuclei, and all. Then nuclei that brown rings, and those that it fills."""
    is_brown, middles = _is_brown(rgb), outlines.mean(axis=1, keepdims=True)
    halos, cores = (middles + (outlines - middles) * radii for radii in (_HALO, _CORE))
    covered = Image.new("1", is_brown.shape[::-1])
    for halo in halos:
        ImageDraw.Draw(covered).polygon(halo.ravel().tolist(), 1)
    is_whole = ((halos >= 0) & (halos < covered.size)).all(axis=(1, 2))
    around = is_brown[*halos[is_whole].astype(int).T[::-1]].mean(axis=0)
    is_stained = is_brown | (rgb.max(axis=2) < _BLACK)
    within = is_stained[*cores[is_whole].astype(int).T[::-1]].mean(axis=0)
    ringed, filled = (around > 0.7) & (within < 0.2), within > 0.5
    return (is_brown & np.asarray(covered)).sum(), is_brown.sum(), ringed.sum(), filled.sum()


def _outlines_near(
    box: Box, nuclei: Detections, index: PointIndex, tiler: Tiler, coverage: Coverage
) -> NDArray:
    """In the box's own pixels."""
    corners, mpp = np.array([box[:2], np.add(box[:2], box[2:])]), (coverage.mpp_x, coverage.mpp_y)
    reach = tiler.to_level0(corners + np.array([[-1], [1]]) * _MARGIN_PX)
    outlines = nuclei[index.in_box(*reach.ravel())].outlines(*mpp) - tiler.to_level0(corners[0])
    return outlines * mpp / tiler.canvas.mpp


def _brown_squares(tiler: Tiler, coverage: Coverage) -> list[Box]:
    """A sample, drawn by how brown they are at low power."""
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
