"""An immunostain's score, and the review of it: what is counted, and the limit of positivity."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from fastapi import APIRouter

from lobule.cases.analysis.measuring import known_figures
from lobule.cases.analysis.scoring import IHC, LIMIT, ScoreChange, scores_of_slide, tally_of
from lobule.cases.attachment import CountingOutline
from lobule.cases.wording import remarks_on, wording_of
from lobule.ihc.nuclei import StainedNuclei
from lobule.ihc.scores import HotSpot
from lobule.web.api.slides import SLIDE
from lobule.web.viewer.detections import COARSEST_UM
from lobule.web.workbench import Bench, Editing

router = APIRouter(prefix=SLIDE, tags=["Slides"])

_THOUSANDTHS = np.arange(1501) / 1000


@dataclass(frozen=True)
class ScoreView:
    """The figures at `positive_from`, within the outlines. `why` says why there is no percentage.

    `positive_by_limit` has how many nuclei are positive from each thousandth of optical density.
    """

    revision: int
    positive_from: float
    kept_limit: float
    usual_limit: float
    figures: dict[str, float]
    why: str | None
    counts: dict[str, int]
    positive_by_limit: list[int]
    hot_spot: HotSpot | None
    outlines: tuple[CountingOutline, ...]
    colours: dict[str, tuple[int, int, int]]
    coarsest_um: float
    remarks: tuple[str, ...]
    caveats: str


@dataclass(frozen=True, kw_only=True)
class Rescoring(ScoreChange):
    revision: int | None = None


@router.get("/score")
def get_score(
    bench: Bench, case_id: str, number: int, positive_from: float | None = None
) -> ScoreView:
    """An immunostain's score and hot spot. Another `positive_from` is tried, and not kept."""
    case = bench.cases.get(case_id)
    measures = scores_of_slide(one := case.attachment(number))
    viewed = bench.detections(case, number, IHC)
    tally = tally_of(one, viewed.detections, viewed.coverage, positive_from)
    dab = np.sort(tally.nuclei.measured("dab")[tally.nuclei.is_counted]).astype(float)
    return ScoreView(
        case.revision,
        positive_from or measures.figures[LIMIT],
        measures.figures[LIMIT],
        cast(StainedNuclei, viewed.detections).usual_limit(one.stain),
        known_figures(tally.scores()),
        str(why) if (why := tally.why_no_percentage) else None,
        tally.nuclei.by_class(),
        (len(dab) - dab.searchsorted(_THOUSANDTHS)).tolist(),
        tally.hot_spot,
        measures.outlines,
        dict(tally.nuclei.colours),
        COARSEST_UM,
        remarks_on(measures),
        wording_of(IHC).caveats,
    )


@router.patch("/score")
def change_score(
    bench: Bench, cases: Editing, case_id: str, number: int, change: Rescoring
) -> ScoreView:
    """Keep a limit of positivity, add an outline to `count` or to `leave_out`, or `erase` one."""
    cases.rescore(case_id, number, **vars(change))
    return get_score(bench, case_id, number)
