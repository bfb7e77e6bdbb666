"""A slide's result under a pathologist's review, which outranks the model's rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import shapely

from lobule.cases.case import Verdict
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because
from lobule.tumour.drawn import Corners, Drawn, area_mm2, measured
from lobule.tumour.regions import largest_extent_mm
from lobule.tumour.result import SlideResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Overruled(SlideResult):
    """The pathologist has drawn regions, or accepted some where the rule finds none suspicious."""

    by_model: SlideResult
    accepted: int
    added: tuple[Drawn, ...]

    @property
    def drawn(self) -> tuple[Drawn, ...]:
        return self.added

    @property
    def decision(self) -> Answer:
        return Answer.SUSPICIOUS

    @property
    def why(self) -> Reason:
        count = len(self.drawn) or self.accepted
        regions = "{count} region" + "s" * (count > 1)
        if self.by_model.decision is Answer.SUSPICIOUS:
            template = "{why}, and " + regions + " drawn on review"
            return because("also_drawn", template, why=self.by_model.why, count=count)
        how = "drawn" if self.drawn else "accepted"
        template = f"{regions} {how} on review, which the model alone would not flag"
        return because(how, template, count=count)

    @cached_property
    def score(self) -> float | None:
        return self.by_model.score

    @cached_property
    def _outlines(self) -> Sequence[shapely.Geometry]:
        """Regions that overlap count once, and as one."""
        outlines = [one.outline for one in self.regions] + [one.outline for one in self.drawn]
        return shapely.get_parts(shapely.union_all(outlines)) if self.drawn else outlines

    @property
    def tumour_area_mm2(self) -> float:
        return round(sum(area_mm2(piece, self.map) for piece in self._outlines), 6)

    @property
    def largest_extent_mm(self) -> float:
        return largest_extent_mm(self._outlines, self.map)

    def save(self, folder: Path | str) -> Path:
        raise InputError(
            "a result's folder cannot hold a review that overrules the model: save the result "
            "with reviewed=False, or export the case"
        )


def under_review(
    result: SlideResult, verdicts: Mapping[int, Verdict], rings: Sequence[Corners]
) -> SlideResult:
    """Drawn regions are numbered on from the model's."""
    if not (verdicts or rings):
        return result
    ids = {region.id for region in result.regions}
    if unknown := verdicts.keys() - ids:
        raise InputError(f"the model has no region {unknown.pop()!r} at this threshold")
    if not set(verdicts.values()) <= {"accept", "reject"}:
        raise InputError("a verdict is accept or reject")
    kept = result.keeping(one for one in ids if verdicts.get(one) != "reject")
    accepted = [id for id, verdict in verdicts.items() if verdict == "accept"]
    is_flagged = kept.decision is Answer.SUSPICIOUS
    if not rings and (is_flagged or not accepted):
        return kept
    # The weak regions of a slide that the model clears are tumour only if they are accepted.
    counted = kept if is_flagged else result.keeping(accepted)
    return _Overruled(
        **{one.name: getattr(counted, one.name) for one in fields(kept)},
        by_model=kept,
        accepted=len(accepted),
        added=measured(rings, len(ids) + 1, result.map),
    )
