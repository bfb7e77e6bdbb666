"""The part of a card that says how a region of a map earns its score."""

import math
from dataclasses import astuple, dataclass
from typing import TypeVar

import numpy as np

from lobule.core.errors import InputError

_Score = TypeVar("_Score", float, np.ndarray)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A region's evidence is the mean log-odds, above the threshold's, of its strongest part.

    Less the deductions, and times `slope`, it is the log-odds of the region's score.
    """

    least_mm2: float = 0.1
    """A smaller region is never suspicious, unless it is half of all the tissue."""
    focus_mm2: float = 0.1
    """The area of the strongest part."""
    needed: float = 0.0
    per_log_shortfall: float = 0.0
    """Deducted for each factor of e by which a region is smaller than `focus_mm2`."""
    per_log_search: float = 0.0
    """Deducted for each factor of e by which the examined tissue is larger than `focus_mm2`."""
    per_log_smallness: float = 0.0
    """Added for each factor of e by which all the examined tissue is smaller than `focus_mm2`."""
    slope: float = 1.0
    operating_point: float = 0.5
    """A laboratory's own: the score, as the rest give it, that is moved to 0.5."""

    def __post_init__(self) -> None:
        in_range = all(0 <= value < math.inf for value in astuple(self))
        if not in_range or min(self.least_mm2, self.focus_mm2, self.slope) == 0:
            raise InputError("a rule's areas and slope must be above zero, and the rest not below")
        if not 0 < self.operating_point < 1:
            raise InputError("a rule's operating_point must lie between 0 and 1")

    def margin_needed(self, examined_mm2: float) -> float:
        """The evidence from which a region of full size is suspicious, amid that much tissue."""
        search = self.per_log_search * math.log(max(examined_mm2 / self.focus_mm2, 1))
        own_point = math.log(self.operating_point / (1 - self.operating_point)) / self.slope
        return self.needed + search + own_point

    @property
    def is_by_area_alone(self) -> bool:
        deducts = self.needed or self.per_log_shortfall or self.per_log_search
        deducts = deducts or self.per_log_smallness
        return not deducts and self.operating_point == 0.5


def moved(score: _Score, point: float) -> _Score:
    """With its odds divided by those of `point`, which so becomes 0.5. The order is kept."""
    if point == 0.5:
        return score
    return score * (1 - point) / (score * (1 - point) + point * (1 - score))
