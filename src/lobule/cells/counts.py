"""What the nuclei of a slide, and those within any outline on it, add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE, Cells
from lobule.cytology.columns.nuclei import MEASUREMENTS, SUMMARY_COLUMNS
from lobule.results.layers import Coverage
from lobule.results.region import PointIndex

EPITHELIUM_RADIUS_UM = 12
MIN_NUCLEI = 3
"""The worst value is the mean of three."""
_MIN_STROMA_MM2 = 0.005
_PROBES = (0.25, 0.75)


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The nuclei of one area, added up. A figure that too little stands behind is None."""

    area_mm2: float
    """What was examined of it."""
    by_class: dict[str, int]
    nuclear_area_cv: float | None
    """The standard deviation of the epithelial nuclei's areas, over their mean."""
    stroma_mm2: float | None = None
    """Within an outline: all that is not epithelium."""
    stromal_lymphocytes: int | None = None

    @property
    def cells(self) -> int:
        return sum(self.by_class.values())

    @property
    def per_mm2(self) -> dict[str, float | None]:
        return {name: _ratio(count, self.area_mm2, 1) for name, count in self.by_class.items()}

    @property
    def epithelial_share(self) -> float | None:
        return _ratio(self.by_class["epithelial"], self.cells, 4)

    @property
    def lymphocytes_per_mm2_stroma(self) -> float | None:
        if self.stroma_mm2 is None or self.stroma_mm2 < _MIN_STROMA_MM2:
            return None
        return _ratio(self.stromal_lymphocytes or 0, self.stroma_mm2, 1)

    def columns(self) -> dict[str, Any]:
        return {
            "cells": self.cells,
            **{f"{name}_count": count for name, count in self.by_class.items()},
            **{f"{name}_per_mm2": density for name, density in self.per_mm2.items()},
            "nuclear_area_cv": self.nuclear_area_cv,
        }


@dataclass(frozen=True, kw_only=True)
class RegionCounts(Counts):
    """The counts of a tumour region, or of an outline in a user's mask."""

    id: int
    score: float | None
    """None unless a model found the region."""
    name: str
    classification: str


def counts_of(cells: Cells, area_mm2: float, chosen: Any = slice(None)) -> Counts:
    """Add up the chosen nuclei, by default all, which lie in an area of this size."""
    sizes = cells.measured("area_um2")[chosen][cells.classes[chosen] == EPITHELIAL].astype(float)
    is_enough = len(sizes) >= MIN_NUCLEI
    return Counts(
        area_mm2=area_mm2,
        by_class=cells.by_class(chosen),
        nuclear_area_cv=_ratio(sizes.std(ddof=1), sizes.mean(), 4) if is_enough else None,
    )


def added_up(areas: Sequence[Counts]) -> Counts | None:
    """Separate areas as one, so that each weighs as its size does."""
    if not areas:
        return None
    return Counts(
        area_mm2=round(sum(one.area_mm2 for one in areas), 6),
        by_class={name: sum(one.by_class[name] for one in areas) for name in areas[0].by_class},
        nuclear_area_cv=None,
        stroma_mm2=sum(one.stroma_mm2 or 0 for one in areas),
        stromal_lymphocytes=sum(one.stromal_lymphocytes or 0 for one in areas),
    )


def nuclear_statistics(cells: Cells) -> dict[str, float] | None:
    """The mean, standard error and worst of each measurement, over the epithelial nuclei."""
    chosen = cells.classes == EPITHELIAL
    if (count := int(chosen.sum())) < MIN_NUCLEI:
        return None

    def statistics(name: str) -> tuple[float, float, float]:
        values = cells.measured(name)[chosen].astype(float)
        worst = np.partition(values, -MIN_NUCLEI)[-MIN_NUCLEI:].mean()
        return values.mean(), values.std(ddof=1) / count**0.5, worst

    values = np.transpose([statistics(name) for name in MEASUREMENTS]).ravel()
    return {name: float(f"{v:.6g}") for name, v in zip(SUMMARY_COLUMNS, values, strict=True)}


class OutlineCounter:
    """Counts nuclei within outlines, and tells their stroma from their epithelium.

    Epithelium is wherever the nearest nucleus, lymphocytes aside, is epithelial and close by. Its
    area is estimated from four points in each examined square that is near to `extent`.
    """

    def __init__(self, cells: Cells, coverage: Coverage, extent: shapely.Geometry) -> None:
        from scipy.spatial import KDTree

        self._cells, self._coverage = cells, coverage
        um, resident = np.array([coverage.mpp_x, coverage.mpp_y]), cells.classes != LYMPHOCYTE
        tree = KDTree(cells.centres[resident] * um, balanced_tree=False)
        is_epithelial = np.append(cells.classes[resident] == EPITHELIAL, False)

        def is_stroma(points: NDArray) -> NDArray[np.bool_]:
            _, nearest = tree.query(points * um, distance_upper_bound=EPITHELIUM_RADIUS_UM)
            return ~is_epithelial[nearest]

        self._is_stromal_lymphocyte = ~resident
        self._is_stromal_lymphocyte[~resident] = is_stroma(cells.centres[~resident])
        probes, self._probe_weights = _probes(coverage, coverage.near(extent))
        self._is_stroma_probe = is_stroma(probes)
        self._nuclei, self._probes = PointIndex(cells.centres), PointIndex(probes)

    def counts(self, outline: shapely.Geometry) -> Counts:
        """Add up what was examined within an outline that lies in the extent."""
        inside, probes = self._nuclei.within(outline), self._probes.within(outline)
        area_mm2, weights = self._coverage.examined_mm2(outline), self._probe_weights[probes]
        epithelium = weights[~self._is_stroma_probe[probes]].sum() / max(weights.sum(), 1)
        return replace(
            counts_of(self._cells, area_mm2, inside),
            stroma_mm2=round(area_mm2 * (1 - float(epithelium)), 6),
            stromal_lymphocytes=int(self._is_stromal_lymphocyte[inside].sum()),
        )


def _probes(coverage: Coverage, squares: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """Evenly spread points in these squares, each with its square's area."""
    x, y, (rows, columns) = coverage.x_edges, coverage.y_edges, np.nonzero(squares)
    corners, sides = np.c_[x[columns], y[rows]], np.c_[np.diff(x)[columns], np.diff(y)[rows]]
    points = [corners + sides * shares for shares in product(_PROBES, repeat=2)]
    return np.concatenate(points), np.tile(sides.prod(axis=1), len(points))


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(float(part / whole), digits) if whole else None
