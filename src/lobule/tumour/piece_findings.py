"""What a map found in each separate piece of tissue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import shapely

from lobule.core.answers import Answer
from lobule.tumour.decision import Remainder, decide_piece
from lobule.tumour.drawn import Drawn, area_mm2
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region, largest_extent_mm

_FIGURES = ("name", "decision", "score", "tissue_area_mm2", "tumour_area_mm2", "largest_extent_mm")
_BOX = ("x", "y", "width", "height")
PIECE_COLUMNS = (*_FIGURES, *_BOX)


@dataclass(frozen=True)
class PieceFinding:
    """One piece of tissue, such as a serial section or a microarray's core, with its answer."""

    name: str
    outline: shapely.Polygon
    """In level-0 pixels."""
    decision: Answer
    score: float | None
    """That of its strongest region, if it has one."""
    tissue_area_mm2: float
    """All of the piece, whether or not it was examined."""
    tumour_area_mm2: float | None
    largest_extent_mm: float | None

    def record(self) -> dict[str, Any]:
        """Its row of `pieces.csv`."""
        left, top, right, bottom = map(int, self.outline.bounds)
        box = zip(_BOX, (left, top, right - left, bottom - top), strict=True)
        return {name: getattr(self, name) for name in _FIGURES} | dict(box)


def piece_findings(
    probabilities: ProbabilityMap,
    regions: Sequence[Region],
    on_review: Sequence[Region | Drawn],
    remainder: Remainder,
    has_decision: bool,
) -> tuple[PieceFinding, ...]:
    """`on_review` are the regions that a reviewer accepted or drew."""
    findings = []
    for piece in probabilities.pieces:
        own = [one for one in regions if one.piece == piece.name]
        counted = [*(one for one in own if one.is_suspicious), *on_review]
        tumour = shapely.union_all([one.outline & piece.outline for one in counted])
        bodies = [one.body & piece.outline for one in counted]
        decision = (
            Answer.SUSPICIOUS if tumour.area else decide_piece(probabilities, piece, remainder)
        )
        if not has_decision and decision is not Answer.CANNOT_ASSESS:
            decision = Answer.NO_DECISION
        is_assessed = decision in (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS)
        finding = PieceFinding(
            name=piece.name,
            outline=piece.outline,
            decision=decision,
            score=max((one.score for one in own), default=None) if is_assessed else None,
            tissue_area_mm2=area_mm2(piece.outline, probabilities),
            tumour_area_mm2=area_mm2(tumour, probabilities) if is_assessed else None,
            largest_extent_mm=largest_extent_mm(bodies, probabilities) if is_assessed else None,
        )
        findings.append(finding)
    return tuple(findings)
