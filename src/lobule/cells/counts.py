"""What the nuclei of a slide, and of each of its tumour regions, add up to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE, Cells, Coverage, looked_up
from lobule.cells.nuclei import CLASSES, Floats
from lobule.cytology.columns.nuclei import MEASUREMENTS, SUMMARY_COLUMNS

EPITHELIUM_REACH_UM = 12
FEWEST_NUCLEI = 3
"""The worst value is the mean of three."""
_LEAST_STROMA_MM2 = 0.005
_PROBES = (0.25, 0.75)
_SQUARES_AT_ONCE = 100_000


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Of one area. A figure that too little stands behind is None."""

    area_mm2: float
    """What was examined of it."""
    by_class: dict[str, int]
    nuclear_area_cv: float | None
    """The standard deviation of the epithelial nuclei's areas, over their mean."""
    stroma_mm2: float | None = None
    """For tumour alone: all that is not epithelium."""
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
        if self.stroma_mm2 is None or self.stroma_mm2 < _LEAST_STROMA_MM2:
            return None
        return _ratio(self.stromal_lymphocytes or 0, self.stroma_mm2, 1)

    def columns(self) -> dict[str, Any]:
        return {
            "cells": self.cells,
            **{f"{name}_count": count for name, count in self.by_class.items()},
            **{f"{name}_per_mm2": density for name, density in self.per_mm2.items()},
            "nuclear_area_cv": self.nuclear_area_cv,
        }


def counts_of(
    classes: NDArray[np.uint8], areas_um2: Floats, area_mm2: float, **of_tumour: Any
) -> Counts:
    sizes = areas_um2[classes == EPITHELIAL].astype(float)
    is_enough = len(sizes) >= FEWEST_NUCLEI
    numbers = np.bincount(classes, minlength=len(CLASSES)).tolist()
    return Counts(
        area_mm2=round(area_mm2, 6),
        by_class=dict(zip(CLASSES, numbers, strict=True)),
        nuclear_area_cv=_ratio(sizes.std(ddof=1), sizes.mean(), 4) if is_enough else None,
        **of_tumour,
    )


def nuclear_statistics(cells: Cells) -> dict[str, float] | None:
    """The mean, standard error and worst of each measurement, over the epithelial nuclei."""
    chosen = cells.classes == EPITHELIAL
    if (count := int(chosen.sum())) < FEWEST_NUCLEI:
        return None

    def statistics(name: str) -> tuple[float, float, float]:
        values = cells.measured(name)[chosen].astype(float)
        worst = np.partition(values, -FEWEST_NUCLEI)[-FEWEST_NUCLEI:].mean()
        return values.mean(), values.std(ddof=1) / count**0.5, worst

    values = np.transpose([statistics(name) for name in MEASUREMENTS]).ravel()
    return {name: float(f"{v:.6g}") for name, v in zip(SUMMARY_COLUMNS, values, strict=True)}


class Epithelium:
    """Wherever the nearest nucleus, lymphocytes aside, is epithelial and close by."""

    def __init__(self, cells: Cells, coverage: Coverage) -> None:
        from scipy.spatial import KDTree

        self._coverage, self._um = coverage, np.array([coverage.mpp_x, coverage.mpp_y])
        resident = cells.classes != LYMPHOCYTE
        self._tree = KDTree(cells.centres[resident] * self._um, balanced_tree=False)
        self._is_epithelial = np.append(cells.classes[resident] == EPITHELIAL, False)

    def holds(self, points: NDArray) -> NDArray[np.bool_]:
        _, nearest = self._tree.query(points * self._um, distance_upper_bound=EPITHELIUM_REACH_UM)
        return self._is_epithelial[nearest]

    def shares(
        self, labels: NDArray, x_edges: NDArray, y_edges: NDArray, bins: int
    ) -> NDArray[np.float64]:
        """Its share of what was examined under each label of a grid, by four points a square."""
        coverage = self._coverage
        x, y = coverage.x_edges, coverage.y_edges
        squares, inside, total = np.argwhere(coverage.examined), np.zeros(bins), np.zeros(bins)
        for start in range(0, len(squares), _SQUARES_AT_ONCE):
            rows, columns = squares[start : start + _SQUARES_AT_ONCE].T
            corners, sides = (
                np.c_[x[columns], y[rows]],
                np.c_[np.diff(x)[columns], np.diff(y)[rows]],
            )
            for probe in ((across, down) for across in _PROBES for down in _PROBES):
                points = corners + sides * probe
                label = looked_up(labels, x_edges, y_edges, points)
                points, weights, label = (
                    points[label > 0],
                    sides.prod(1)[label > 0],
                    label[label > 0],
                )
                total += np.bincount(label, weights, bins)
                inside += np.bincount(label, weights * self.holds(points), bins)
        return inside / np.maximum(total, 1)


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(float(part / whole), digits) if whole else None
