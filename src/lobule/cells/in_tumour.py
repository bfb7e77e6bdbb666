"""The nuclei within a map's tumour regions."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from lobule.cells.cells import LYMPHOCYTE, Cells, Coverage, looked_up
from lobule.cells.counts import Counts, Epithelium, counts_of
from lobule.core.answers import Answer
from lobule.tissue.outline import Edges, regridded
from lobule.tumour.drawn import Drawn
from lobule.tumour.regions import Region
from lobule.tumour.result import SlideResult

_DRAWN_STEPS = 256


@dataclass(frozen=True, kw_only=True)
class RegionCounts(Counts):
    id: int
    score: float | None
    """None for a drawn region."""


@dataclass(frozen=True, eq=False)
class Tumour:
    regions: tuple[Region, ...]
    drawn: tuple[Drawn, ...]
    ids: NDArray[np.intp]
    """The region of each cell of a grid, or 0."""
    edges: Edges

    @classmethod
    def of(cls, mapped: SlideResult, with_weak: bool = False) -> "Tumour":
        """The weak regions of a slide that is not suspicious are no tumour."""
        cells = mapped.map
        regions = mapped.regions * (with_weak or mapped.decision is Answer.SUSPICIOUS)
        ids = np.zeros(cells.values.shape, np.intp)
        for region in regions:
            ids.flat[region.squares] = region.id
        return cls(regions, mapped.drawn, *_with_drawn(ids, cells.edges, mapped.drawn))

    def region_of(self, cells: Cells) -> NDArray[np.int32]:
        ids = looked_up(self.ids.astype(np.int32), *self.edges, cells.centres)
        for region in self.regions:
            own = np.flatnonzero(ids == region.id)
            ids[own[~shapely.intersects_xy(region.outline, *cells.centres[own].T)]] = 0
        return ids

    def touches(self, coverage: Coverage) -> NDArray[np.bool_]:
        return regridded(self.ids > 0, self.edges, (coverage.x_edges, coverage.y_edges)) > 1e-6

    def counts(
        self, cells: Cells, coverage: Coverage
    ) -> tuple[Counts | None, tuple[RegionCounts, ...]]:
        """Of all the regions together, and of each."""
        if not self.ids.any():
            return None, ()
        scores = {one.id: one.score for one in self.regions} | {one.id: None for one in self.drawn}
        bins, region = max(scores) + 1, self.region_of(cells)
        examined = regridded(coverage.examined, (coverage.x_edges, coverage.y_edges), self.edges)
        pixels = examined * np.outer(*map(np.diff, self.edges[::-1]))
        mm2 = pixels * (coverage.mpp_x * coverage.mpp_y / 1e6)
        areas = np.bincount(self.ids.ravel(), mm2.ravel(), bins)
        epithelium = Epithelium(cells, coverage)
        stroma = areas * (1 - epithelium.shares(self.ids, *self.edges, bins))
        in_stroma = (cells.classes == LYMPHOCYTE) & (region > 0)
        in_stroma[in_stroma] = ~epithelium.holds(cells.centres[in_stroma])

        def counted(chosen: NDArray, ids: slice) -> Counts:
            return counts_of(
                cells.classes[chosen],
                cells.measured("area_um2")[chosen],
                float(areas[ids].sum()),
                stroma_mm2=round(float(stroma[ids].sum()), 6),
                stromal_lymphocytes=int(in_stroma[chosen].sum()),
            )

        own = ndimage.value_indices(region) if len(region) else {}
        each = {id: counted(own.get(id, [np.zeros(0, int)])[0], slice(id, id + 1)) for id in scores}
        return counted(region > 0, slice(1, None)), tuple(
            RegionCounts(id=id, score=scores[id], **vars(counts)) for id, counts in each.items()
        )


def _with_drawn(ids: NDArray, edges: Edges, drawn: tuple[Drawn, ...]) -> tuple[NDArray, Edges]:
    """On a grid that is fine enough for them. A drawn region takes what it overlaps."""
    if not drawn:
        return ids, edges
    boxes = np.reshape([one.outline.bounds for one in drawn], (-1, 2, 2))
    steps = max(_DRAWN_STEPS // len(drawn), 32)
    lines = np.linspace(boxes[:, 0], boxes[:, 1], steps).round().astype(np.int64)
    x, y = np.union1d(edges[0], lines[..., 0]), np.union1d(edges[1], lines[..., 1])
    across, down = (x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2
    ids = ids[np.searchsorted(edges[1], down)[:, None] - 1, np.searchsorted(edges[0], across) - 1]
    for one, box in zip(drawn, boxes, strict=True):
        columns, rows = slice(*across.searchsorted(box[:, 0])), slice(*down.searchsorted(box[:, 1]))
        inside = shapely.contains_xy(one.outline, across[columns], down[rows, None])
        ids[rows, columns][inside] = one.id
    return ids, (x, y)
