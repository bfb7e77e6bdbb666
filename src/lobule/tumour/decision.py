"""From scores to one of three answers, none of which is a diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lobule.core.answers import Answer
from lobule.core.reasons import Reason, because
from lobule.inference.model import PatchModel
from lobule.inference.odds import log_odds
from lobule.inference.rule import Rule
from lobule.tissue.morphology import Mask
from lobule.tissue.pieces import Piece
from lobule.tissue.status import UNSEEN, Status
from lobule.tumour import close_look
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import SUSPICIOUS_FROM, Region, least_area_mm2, score_of


@dataclass(frozen=True)
class Remainder:
    """How much tissue may go unseen on a slide that is called not suspicious."""

    share: float = 0.05
    patch_mm2: float | None = 0.4
    """In one piece: about the smallest focus that is reliably found."""
    statuses: tuple[Status, ...] = (Status.INK, Status.BLUR, Status.UNREAD, Status.UNFAMILIAR)
    soft_mm2: float = 0
    """In results of version 2, which kept only the area that was flagged through a blur."""


def is_patch(size_px: tuple[int, int], mpp: float, model: PatchModel) -> bool:
    """Whether a picture is one of the model's tiles, and gets no close look.

    That is what the network's own threshold was chosen on, so the threshold alone decides it.
    """
    card, close = model.card, model.close_look
    if card.is_learned or round(max(size_px) * mpp / card.mpp) > card.tile_px:
        return False
    return close is None or mpp > close_look.NEEDS.enlargement * close.card.mpp


def slide_score(
    probabilities: ProbabilityMap, regions: Sequence[Region], threshold: float, rule: Rule
) -> float:
    """That of the strongest region. The best square outside all regions ranks a slide with none."""
    scores = [region.score for region in regions]
    if (below := probabilities.values < threshold).any():
        best = int(np.where(below, probabilities.values, -1).argmax())
        margin = min(float(log_odds(probabilities.values.flat[best]) - log_odds(threshold)), -1e-5)
        area, examined = (
            probabilities.cell_areas_mm2.flat[best],
            probabilities.area_mm2(Status.TISSUE),
        )
        # However low the operating point, only a region makes a slide suspicious.
        scores.append(min(score_of(margin, area, examined, rule), SUSPICIOUS_FROM - 1e-6))
    return max(scores, default=0.0)


def decide(
    probabilities: ProbabilityMap,
    regions: Sequence[Region],
    threshold: float,
    rule: Rule,
    remainder: Remainder,
) -> tuple[Answer, Reason]:
    examined = probabilities.area_mm2(Status.TISSUE)
    if rule.is_by_area_alone:
        template = "of at least {area:.2g} mm² at a probability of {threshold:.3g} or more"
        test = because("area", template, area=least_area_mm2(rule, examined), threshold=threshold)
    else:
        test = because("score", "with a score of {least:g} or more", least=SUSPICIOUS_FROM)
    if count := sum(region.is_suspicious for region in regions):
        template = "{count} of {all} regions {test}" if count < len(regions) else "{count} region"
        template += "" if count < len(regions) else "s" * (count > 1) + " {test}"
        return Answer.SUSPICIOUS, because(
            "regions", template, count=count, all=len(regions), test=test
        )
    if _hides_too_much(probabilities, remainder):
        area = sum(map(probabilities.area_mm2, remainder.statuses))
        soft = remainder.soft_mm2 + float(
            probabilities.cell_areas_mm2[_soft(probabilities) & probabilities.examined].sum()
        )
        parts = (
            unseen_parts(probabilities, remainder.statuses),
            f"{_mm2(soft)} out of focus" * bool(soft),
        )
        return Answer.CANNOT_ASSESS, because(
            "unseen",
            "{share:.0%} of the tissue could not be examined ({parts}); "
            "the rest has no region {test}",
            share=min((area + soft) / (examined + area), 1),
            parts=", ".join(filter(None, parts)),
            test=test,
        )
    return Answer.NOT_SUSPICIOUS, because(
        "clear", "the examined tissue has no region {test}", test=test
    )


def decide_piece(probabilities: ProbabilityMap, piece: Piece, remainder: Remainder) -> Answer:
    """For a piece of tissue with no suspicious region: whether enough of it was seen."""
    squares = probabilities.squares_in(piece.outline)
    is_examined = probabilities.status.flat[squares] == Status.TISSUE
    if is_examined.all() and not _soft(probabilities).flat[squares].any():
        return Answer.NOT_SUSPICIOUS
    within = np.zeros(probabilities.status.shape, bool)
    within.flat[squares] = True
    if not is_examined.any() or _hides_too_much(probabilities, remainder, within):
        return Answer.CANNOT_ASSESS
    return Answer.NOT_SUSPICIOUS


def unseen_parts(probabilities: ProbabilityMap, statuses: Sequence[Status] = tuple(UNSEEN)) -> str:
    """Such as "1.2 mm² under ink, 0.3 mm² blurred"."""
    areas = {UNSEEN[status]: probabilities.area_mm2(status) for status in statuses}
    return ", ".join(f"{_mm2(area)} {why}" for why, area in areas.items() if area)


def _mm2(area: float) -> str:
    return f"{area:,.0f} mm²" if area >= 10 else f"{area:.2g} mm²"


def _soft(probabilities: ProbabilityMap) -> Mask:
    """Tissue that was flagged through a blur counts as unseen, once it is not suspicious."""
    return (
        probabilities.tissue.is_soft
        if probabilities.tissue
        else np.zeros(probabilities.status.shape, bool)
    )


def _hides_too_much(
    probabilities: ProbabilityMap, remainder: Remainder, within: Mask | bool = True
) -> bool:
    unseen = within & (np.isin(probabilities.status, remainder.statuses) | _soft(probabilities))
    areas = probabilities.cell_areas_mm2[unseen]
    whole = probabilities.cell_areas_mm2[unseen | (within & probabilities.examined)].sum()
    if areas.sum() + remainder.soft_mm2 > remainder.share * whole:
        return True
    if remainder.patch_mm2 is None:
        return False
    largest = np.bincount(ndimage.label(unseen)[0][unseen], areas).max() if len(areas) else 0
    return bool(max(largest, remainder.soft_mm2) >= remainder.patch_mm2)
