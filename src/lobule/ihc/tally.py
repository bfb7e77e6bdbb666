"""What a slide's graded nuclei add up to: in all, in each piece of tissue and in any outline."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from lobule.core.reasons import Reason, because
from lobule.ihc.nuclei import GRADES, StainedNuclei
from lobule.ihc.scores import HOT_SPOT_NUCLEI, HotSpot, hot_spot, scores_of, too_few
from lobule.results.layers import Coverage
from lobule.results.region import Annotation, PointIndex
from lobule.tissue.pieces import pieces_of

_DISCORDANT_POINTS = 20


@dataclass(frozen=True, eq=False)
class Tally:
    nuclei: StainedNuclei
    coverage: Coverage
    marker: str

    @cached_property
    def hot_spot(self) -> HotSpot | None:
        return self._hot_spot_among(np.flatnonzero(self.nuclei.is_counted))

    def scores(self) -> dict[str, Any]:
        hottest = self.hot_spot.percent_positive if self.hot_spot else None
        return scores_of(self.marker, self._by_grade(...), hottest)

    def within(self, outline: shapely.Geometry) -> dict[str, Any]:
        """The scores of an outline, with its area and any reason for having no percentage."""
        inside = self._index.within(outline)
        counted = inside[self.nuclei.classes[inside] < len(GRADES)]
        spot, why = self._hot_spot_among(counted), too_few(self.marker, len(counted))
        hottest = spot.percent_positive if spot else None
        scores = scores_of(self.marker, self._by_grade(counted), hottest)
        area = {"examined_mm2": self.coverage.examined_mm2(outline)}
        return scores | area | {"reason": why and str(why)}

    @property
    def why_no_percentage(self) -> Reason | None:
        return too_few(self.marker, sum(self._by_grade(...)))

    @property
    def remarks(self) -> tuple[Reason, ...]:
        remarks = []
        if (count := sum(self._by_grade(...))) < HOT_SPOT_NUCLEI:
            template = "Fewer than {fewest} tumour nuclei are a small sample, and have no hot spot"
            remarks.append(because("small_sample", template, fewest=HOT_SPOT_NUCLEI, count=count))
        return (*remarks, *filter(None, [self._discordance()]))

    @property
    def pieces(self) -> list[Annotation]:
        """The separate pieces of tissue that hold a tumour nucleus."""
        return [piece for piece, _ in self._graded_pieces]

    @cached_property
    def _graded_pieces(self) -> list[tuple[Annotation, list[int]]]:
        if (tissue := self.coverage.tissue) is None:
            return []
        pieces = pieces_of(tissue, self.coverage.mpp_x * self.coverage.mpp_y / 1e6)
        return [
            (Annotation(number, one.outline, one.name, ""), by_grade)
            for number, one in enumerate(pieces, 1)
            if any(by_grade := self._by_grade(self._index.within(one.outline)))
        ]

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex(self.nuclei.centres)

    def _by_grade(self, chosen: Any) -> list[int]:
        return [*self.nuclei.by_class(chosen).values()][: len(GRADES)]

    def _hot_spot_among(self, counted: Any) -> HotSpot | None:
        nuclei, mpp = self.nuclei, (self.coverage.mpp_x, self.coverage.mpp_y)
        return hot_spot(nuclei.centres[counted], nuclei.classes[counted] > 0, mpp)

    def _discordance(self) -> Reason | None:
        """Two pieces far apart in their scores, or on either side of a receptor's 1%."""
        large: list[dict[str, Any]] = [
            {"piece": piece.name} | scores_of(self.marker, by_grade, None)
            for piece, by_grade in self._graded_pieces
            if sum(by_grade) >= HOT_SPOT_NUCLEI
        ]
        if len(large) < 2:
            return None
        low, *_, high = sorted(large, key=lambda one: one["percent_positive"])
        lower, higher = low["percent_positive"], high["percent_positive"]
        straddles = self.marker != "ki67" and lower < 1 <= high["percent_positive_low"]
        if not straddles and higher - lower < _DISCORDANT_POINTS:
            return None
        template = (
            "Piece {low} has {lower:.3g}% and piece {high} {higher:.3g}%: if one is a control, "
            "read the other's own score, or leave the control out with {@mask}"
        )
        values = {"low": low["piece"], "lower": lower, "high": high["piece"], "higher": higher}
        return because("pieces_differ", template, **values)
