"""A slide as cells that do not overlap, each with a probability or a reason for having none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.tissue.status import Status


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """`values` is NaN wherever a cell was not examined. Edges are in level-0 pixels."""

    values: NDArray[np.float64]
    status: NDArray[np.uint8]
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]
    mpp_x: float
    mpp_y: float

    def __post_init__(self) -> None:
        shape = (len(self.y_edges) - 1, len(self.x_edges) - 1)
        if not self.values.shape == self.status.shape == shape:
            raise InputError("a map needs one value and one status for each cell")
        if not np.array_equal(self.examined, ~np.isnan(self.values)):
            raise InputError("a map has values for its examined cells, and for no others")

    @property
    def examined(self) -> NDArray[np.bool_]:
        return self.status == Status.TISSUE

    @cached_property
    def cell_areas_mm2(self) -> NDArray[np.float64]:
        pixels = np.outer(np.diff(self.y_edges), np.diff(self.x_edges))
        return pixels * (self.mpp_x * self.mpp_y / 1e6)

    def area_mm2(self, status: Status) -> float:
        return round(float(self.cell_areas_mm2[self.status == status].sum()), 6)

    def mean(self) -> float | None:
        """Over the examined tissue, by area."""
        examined = self.examined
        if not examined.any():
            return None
        mean = np.average(self.values[examined], weights=self.cell_areas_mm2[examined])
        return round(float(mean), 6)

    def centre(self, flat_index: int) -> tuple[int, int]:
        row, column = divmod(flat_index, self.values.shape[1])
        return int(self.x_edges[column : column + 2].mean()), int(
            self.y_edges[row : row + 2].mean()
        )

    def cells_at(self, size: tuple[int, int]) -> tuple[NDArray, NDArray]:
        return cells_at(self.x_edges, self.y_edges, size)


def cells_at(x_edges: NDArray, y_edges: NDArray, size: tuple[int, int]) -> tuple[NDArray, NDArray]:
    """An index that draws an array of cells as a picture of `size`."""
    rows, columns = (
        np.searchsorted(edges, np.linspace(edges[0], edges[-1], 2 * count + 1)[1::2]) - 1
        for edges, count in ((y_edges, size[1]), (x_edges, size[0]))
    )
    return rows[:, None], columns
