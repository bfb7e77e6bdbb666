"""What graded nuclei add up to: the share that is positive, its hot spot, H-score and Allred."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lobule.core.reasons import Reason, because
from lobule.evaluation.counts import proportion
from lobule.ihc.nuclei import GRADES

Marker = Literal["ki67", "er", "pr"]
MARKER_NAMES = {"ki67": "Ki-67", "er": "ER", "pr": "PR"}
FIGURES = (
    "positive", "negative", "percent_positive", "percent_positive_low", "percent_positive_high",
    "hotspot_percent_positive", "h_score", "allred", *GRADES[1:],
)  # fmt: skip
HOT_SPOT_NUCLEI = 500
_FEWEST = {"ki67": 30, "er": 100, "pr": 100}
"""A receptor is positive from 1%, which fewer than a hundred nuclei cannot show."""
_CENTRES_AT_ONCE = 2000
_TRIED_ONE_IN = 40


@dataclass(frozen=True)
class HotSpot:
    """The circle around the 500 neighbouring tumour nuclei of which most are positive."""

    x: float
    y: float
    """In level-0 pixels."""
    radius_um: float
    percent_positive: float


def too_few(marker: str, count: int) -> Reason | None:
    if count >= _FEWEST[marker]:
        return None
    template = "too few tumour nuclei for a percentage: {count} were found, and it needs {fewest}"
    return because("too_few_nuclei", template, count=count, fewest=_FEWEST[marker])


def scores_of(marker: str, by_grade: Sequence[int], hottest: float | None) -> dict[str, Any]:
    """`FIGURES`, from how many nuclei have each of `GRADES`."""
    total, positive = sum(by_grade), sum(by_grade[1:])
    known: dict[str, Any] = dict(zip(GRADES, by_grade, strict=True), positive=positive)
    if not too_few(marker, total):
        percents = (round(100 * share, 2) for share in proportion(positive, total).numbers)
        known |= zip(FIGURES[2:6], (*percents, hottest), strict=True)
        if marker != "ki67":
            points = sum(grade * count for grade, count in enumerate(by_grade))
            known["h_score"] = round(100 * points / total, 1)
            known["allred"] = _allred(positive, total, points)
    return {name: known.get(name) for name in FIGURES}


def _allred(positive: int, total: int, points: int) -> int:
    """The proportion's score, and the mean grade of the positive nuclei."""
    if not positive:
        return 0
    steps = 100 * positive >= total, 10 * positive > total, 3 * positive > total
    return 1 + sum(steps) + (3 * positive > 2 * total) + int(points / positive + 0.5)


def hot_spot(
    centres: NDArray, is_positive: NDArray[np.bool_], mpp: tuple[float, float]
) -> HotSpot | None:
    """One nucleus in forty is tried as its centre, and then each that the best circle holds."""
    from scipy.spatial import KDTree

    if len(centres) < HOT_SPOT_NUCLEI:
        return None
    tree = KDTree(centres * mpp, balanced_tree=False)

    def hottest(tried: NDArray) -> tuple[int, float, NDArray]:
        """Its positive nuclei, its radius, and its nuclei from the centre outwards."""
        gaps, nearest = tree.query(tree.data[tried], HOT_SPOT_NUCLEI)
        counts = is_positive[nearest].sum(axis=1)
        best = np.lexsort((gaps[:, -1], -counts))[0]
        return int(counts[best]), float(gaps[best, -1]), nearest[best].copy()

    spread = tree.indices[::_TRIED_ONE_IN]
    parts = np.array_split(spread, 1 + len(spread) // _CENTRES_AT_ONCE)
    count, radius, nuclei = hottest(max(map(hottest, parts), key=lambda one: one[0])[2])
    x, y = centres[nuclei[0]].tolist()
    return HotSpot(x, y, round(radius, 1), 100 * count / HOT_SPOT_NUCLEI)
