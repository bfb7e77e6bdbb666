"""A map's probability for every class of its model, and the areas in which each class leads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.inference.card import Classes
from lobule.tissue.morphology import nearest
from lobule.tissue.outline import as_polygons, outline_of_squares
from lobule.tumour.passes import Pass
from lobule.tumour.probability_map import ProbabilityMap


def class_columns(names: Sequence[str]) -> list[str]:
    """The figures that a result and a summary gain from these classes."""
    return [
        "predicted",
        *(f"probability_{name}" for name in names),
        *(f"area_{name}_mm2" for name in names),
    ]


@dataclass(frozen=True)
class ClassRegion:
    """A connected area in which one class is the most probable."""

    id: int
    predicted: str
    outline: shapely.Polygon
    """In level-0 pixels, with its holes."""
    area_mm2: float
    probabilities: dict[str, float]
    """Each class's mean over the region."""


@dataclass(frozen=True, eq=False)
class ClassMap:
    """`values` are by row, column and class, on the squares of `grid`, and NaN where that is."""

    model: Classes
    values: NDArray[np.float64]
    grid: ProbabilityMap

    @classmethod
    def of(cls, first: Pass, grid: ProbabilityMap) -> "ClassMap":
        """The first look's classes. The tumour classes add up to the map, with any close look."""
        model = first.record.model
        # As stored, so that a result that is opened again has the same figures.
        values = first.values.astype(np.float32).astype(float).clip(1e-12)
        if model.has_decision:
            is_tumour = np.isin(model.classes, model.tumour_classes)
            for side, total in ((is_tumour, grid.values), (~is_tumour, 1 - grid.values)):
                values[..., side] *= (total / values[..., side].sum(axis=2))[..., None]
        return cls(model, np.where(grid.examined[..., None], values, np.nan), grid)

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.classes

    @cached_property
    def leading(self) -> NDArray[np.intp]:
        """Each square's most probable class. One that was not examined has its neighbour's."""
        return nearest(np.nan_to_num(self.values).argmax(axis=2), self.grid.examined)

    def means(self, squares: NDArray[np.intp] | None = None) -> dict[str, float]:
        """Each class's mean by area over these flat indices, or over all the examined tissue."""
        squares = np.flatnonzero(self.grid.examined) if squares is None else squares
        values = self.values.reshape(-1, len(self.names))[squares]
        means = np.average(values, axis=0, weights=self.grid.cell_areas_mm2.flat[squares])
        return dict(zip(self.names, means.round(6).tolist(), strict=True))

    def predicted(self, squares: NDArray[np.intp] | None = None, is_tumour: bool = False) -> str:
        """The most probable class of these squares, on the side of the decision about them."""
        means = np.array(list(self.means(squares).values()))
        return self.names[int(self.model.most_probable(means, is_tumour))]

    @cached_property
    def outlines(self) -> dict[str, shapely.MultiPolygon]:
        """Where each class leads. Together they are the examined tissue."""
        tissue, edges = self.grid.examined_outline, self.grid.edges
        squares = (outline_of_squares(self.leading == at, edges) for at in range(len(self.names)))
        return {
            name: as_polygons(shapely.intersection(shapely.simplify(own, 0), tissue, grid_size=1))
            for name, own in zip(self.names, squares, strict=True)
        }

    @property
    def areas_mm2(self) -> dict[str, float]:
        return {name: self._mm2(outline) for name, outline in self.outlines.items()}

    @cached_property
    def regions(self) -> tuple[ClassRegion, ...]:
        """Numbered from 1, largest first. A sliver that holds no examined square is left out."""
        parts = [(name, part) for name, whole in self.outlines.items() for part in whole.geoms]
        examined = self.grid.examined.ravel()
        regions: list[ClassRegion] = []
        for name, part in sorted(parts, key=lambda one: -one[1].area):
            squares = self.grid.squares_in(part)
            if len(squares := squares[examined[squares]]):
                number, means = len(regions) + 1, self.means(squares)
                regions.append(ClassRegion(number, name, part, self._mm2(part), means))
        return tuple(regions)

    def _mm2(self, outline: shapely.Geometry) -> float:
        return round(outline.area * self.grid.pixel_mm2, 6)
