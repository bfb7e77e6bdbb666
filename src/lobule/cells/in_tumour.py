"""The nuclei within a map's tumour regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobule.cells.cells import LYMPHOCYTE, Cells, Coverage, looked_up
from lobule.cells.counts import Counts, Epithelium, counts_of
from lobule.core.answers import Answer
from lobule.tumour.components import components, members
from lobule.tumour.layout import Edges, regridded
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region
from lobule.tumour.result import SlideResult


@dataclass(frozen=True, kw_only=True)
class RegionCounts(Counts):
    id: int
    score: float


@dataclass(frozen=True, eq=False)
class Tumour:
    map: ProbabilityMap
    regions: tuple[Region, ...]
    ids: NDArray[np.intp]
    """The region of each of the map's cells, or 0."""

    @classmethod
    def of(cls, mapped: SlideResult) -> "Tumour":
        """The weak regions of a slide that is not suspicious are no tumour."""
        cells, regions = mapped.map, mapped.regions * (mapped.decision is Answer.SUSPICIOUS)
        groups, above = np.zeros(cells.values.shape, np.intp), cells.values >= mapped.threshold
        if regions:
            groups[above] = components(above) + 1
        ids = np.zeros(groups.max() + 1, np.intp)
        peaks = np.reshape([region.peak for region in regions], (-1, 2))
        ids[looked_up(groups, cells.x_edges, cells.y_edges, peaks)] = [one.id for one in regions]
        return cls(cells, regions, ids[groups])

    @property
    def edges(self) -> Edges:
        return self.map.x_edges, self.map.y_edges

    def region_of(self, cells: Cells) -> NDArray[np.int32]:
        return looked_up(self.ids.astype(np.int32), *self.edges, cells.centres)

    def touches(self, coverage: Coverage) -> NDArray[np.bool_]:
        return regridded(self.ids > 0, self.edges, (coverage.x_edges, coverage.y_edges)) > 1e-6

    def counts(
        self, cells: Cells, coverage: Coverage
    ) -> tuple[Counts | None, tuple[RegionCounts, ...]]:
        """Of all the regions together, and of each."""
        if not self.regions:
            return None, ()
        bins, region = self.ids.max() + 1, self.region_of(cells)
        examined = regridded(coverage.examined, (coverage.x_edges, coverage.y_edges), self.edges)
        areas = np.bincount(self.ids.ravel(), (examined * self.map.cell_areas_mm2).ravel(), bins)
        epithelium = Epithelium(cells, coverage)
        stroma = areas * (1 - epithelium.shares(self.ids, *self.edges))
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

        own = dict(enumerate(members(region.astype(np.intp))))
        each = [
            (one, counted(own.get(one.id, np.zeros(0, int)), slice(one.id, one.id + 1)))
            for one in self.regions
        ]
        return counted(region > 0, slice(1, None)), tuple(
            RegionCounts(id=one.id, score=one.score, **vars(counts)) for one, counts in each
        )
