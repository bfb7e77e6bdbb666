"""A slide's nuclei, measured, and the tissue in which they were looked for."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.cells.nuclei import CLASSES, DIRECTIONS, Floats
from lobule.cytology.columns.nuclei import MEASUREMENTS
from lobule.tissue.status import Status

LYMPHOCYTE, EPITHELIAL, STROMAL = range(len(CLASSES))


@dataclass(frozen=True, eq=False)
class Cells:
    """A row for each nucleus. Places are in level-0 pixels."""

    centres: NDArray[np.float64]
    classes: NDArray[np.uint8]
    """Places in `CLASSES`."""
    probability: Floats
    """Of its class."""
    measurements: Floats
    """A column for each of `MEASUREMENTS`."""
    origins_um: NDArray[np.float16]
    """Where the rays start, from the centre."""
    radii_um: NDArray[np.float16]

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: Any) -> "Cells":
        return Cells(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def measured(self, name: str) -> Floats:
        return self.measurements[:, MEASUREMENTS.index(name)]

    def outlines(self, mpp_x: float, mpp_y: float) -> NDArray[np.float64]:
        around_um = self.origins_um[:, None] + self.radii_um[..., None] * DIRECTIONS
        return self.centres[:, None] + around_um / (mpp_x, mpp_y)


class Gathering:
    """Joins parts as they come. Thousands of small arrays would hold their memory to the end."""

    def __init__(self, first: Cells) -> None:
        self._columns = [(like, bytearray(like.tobytes())) for like in vars(first).values()]

    def add(self, part: Cells) -> None:
        for (like, content), values in zip(self._columns, vars(part).values(), strict=True):
            content += values.astype(like.dtype).tobytes()

    def cells(self) -> Cells:
        columns = (
            np.frombuffer(content, like.dtype).reshape(-1, *like.shape[1:])
            for like, content in self._columns
        )
        return Cells(*columns)


@dataclass(frozen=True, eq=False)
class Coverage:
    """The `Status` of each of a slide's small squares. Edges are in level-0 pixels."""

    status: NDArray[np.uint8]
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]
    mpp_x: float
    mpp_y: float

    @cached_property
    def examined(self) -> NDArray[np.bool_]:
        return self.status == Status.TISSUE

    def only(self, wanted: NDArray[np.bool_] | bool, otherwise: Status) -> "Coverage":
        left_out = self.examined & np.logical_not(wanted)
        return replace(self, status=np.where(left_out, np.uint8(otherwise), self.status))

    def area_mm2(self, status: Status) -> float:
        widths = np.einsum("yx,x->y", self.status == status, np.diff(self.x_edges))
        return round(float(widths @ np.diff(self.y_edges)) * self.mpp_x * self.mpp_y / 1e6, 6)


def looked_up(values: NDArray, x_edges: NDArray, y_edges: NDArray, points: NDArray) -> NDArray:
    """The value of the grid's cell under each point, or of the nearest cell."""
    rows = np.searchsorted(y_edges[1:-1], points[:, 1], side="right")
    return values[rows, np.searchsorted(x_edges[1:-1], points[:, 0], side="right")]
