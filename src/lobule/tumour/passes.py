"""One model's look at a slide."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.inference.model import PatchModel
from lobule.tissue.outline import Edges
from lobule.tumour.layout import MapLayout
from lobule.tumour.provenance import ModelRecord, Sampling, model_record

Look = Literal["first", "close"]


@dataclass(frozen=True)
class Effort:
    """How a pass is run, which never changes its result."""

    threads: int
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class PassRecord:
    look: Look
    model: ModelRecord
    sampling: Sampling
    runtime: dict[str, Any] | None


@dataclass(frozen=True, eq=False)
class Pass:
    """`values` are probabilities by row, column and class, and NaN where it did not look."""

    record: PassRecord
    values: NDArray[np.floating]
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]

    def __post_init__(self) -> None:
        squares = (len(self.y_edges) - 1, len(self.x_edges) - 1)
        if self.values.shape != (*squares, len(self.record.model.classes)):
            raise InputError("a pass needs a value for each of its squares and classes")

    @classmethod
    def of(
        cls, look: Look, model: PatchModel, layout: MapLayout, sampling: Sampling, values: NDArray
    ) -> "Pass":
        made_by, runtime = model_record(model, False), msgspec.to_builtins(model.runtime)
        record = PassRecord(look=look, model=made_by, sampling=sampling, runtime=runtime)
        return cls(record, values, *layout.edges)

    @property
    def edges(self) -> Edges:
        return self.x_edges, self.y_edges

    @property
    def tumour(self) -> NDArray[np.float64]:
        model = self.record.model
        is_tumour = np.isin(model.classes, model.tumour_classes)
        return self.values[..., is_tumour].sum(axis=2, dtype=float).clip(0, 1)
