"""The analyses that give a slide figures, such as `cells`: queueing, figures and outlines."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Response

from lobule.cases.analysis.measuring import analyses_for, has_detections
from lobule.cases.analysis.scoring import as_reviewed
from lobule.cases.case import NotFoundError
from lobule.cases.details import as_label
from lobule.cases.wording import analysis_for_cases, remarks_on, wording_of
from lobule.core.errors import InputError
from lobule.results.registry import case_analyses
from lobule.web.api.slides import SLIDE
from lobule.web.queue.job_queue import JobStatus
from lobule.web.viewer.detections import COARSEST_UM
from lobule.web.workbench import Bench, Editing

router = APIRouter(tags=["Slides"])


@dataclass(frozen=True)
class OfferedAnalysis:
    name: str
    title: str
    action: str


@dataclass(frozen=True)
class MeasuresView:
    """One analysis's figures, as the viewer shows them.

    `why` says why nothing was measured. `regions` has counts by class, at the kept threshold.
    """

    revision: int
    why: str | None
    figures: dict[str, float]
    highlights: list[str]
    counts: dict[str, int]
    regions: dict[int, dict[str, int]]
    colours: dict[str, tuple[int, int, int]]
    coarsest_um: float
    is_outdated: bool
    remarks: tuple[str, ...]
    caveats: str


def _offered(analysis: str) -> str:
    try:
        return analysis_for_cases(analysis).name
    except InputError as error:
        raise NotFoundError(error.reason) from None


Offered = Annotated[str, Depends(_offered)]


@router.get("/analyses")
def list_analyses(bench: Bench, case: str | None = None, slide: int = 1) -> list[OfferedAnalysis]:
    """The analyses that give a slide figures; with `case` and `slide`, those that fit its stain."""
    fitting = analyses_for(bench.cases.get(case).attachment(slide)) if case else case_analyses()
    wordings = {analysis.name: wording_of(analysis.name) for analysis in fitting}
    return [OfferedAnalysis(name, one.title, one.action) for name, one in wordings.items()]


@router.post(SLIDE + "/{analysis}", status_code=202)
def start_measuring(
    bench: Bench, cases: Editing, case_id: str, number: int, name: Offered
) -> JobStatus:
    """Queue an analysis of the slide, such as `cells`; or bring it up to date with new regions."""
    case = cases.get(case_id)
    part = case.specimen(case.attachment(number).specimen)
    cases.warn_if_signed(part)
    return bench.queue.start(part, measures=((number, name),))


@router.get(SLIDE + "/{analysis}")
def get_measures(bench: Bench, case_id: str, number: int, name: Offered) -> MeasuresView:
    """The figures of that analysis."""
    case = bench.cases.get(case_id)
    if (measures := case.attachment(number).measures.get(name)) is None:
        raise NotFoundError(f"this slide's {name} have not been measured")
    counts, regions, colours = {}, {}, {}
    if has_detections(name, measures):
        viewed = bench.detections(case, number, name)
        counts = as_reviewed(viewed.detections, measures).by_class()
        colours = dict(viewed.detections.colours)
        if case.attachment(number).is_mapped:
            regions = viewed.by_region(bench.cases.slide_result(case, number))
    return MeasuresView(
        case.revision,
        measures.why.words(as_label) if measures.why else None,
        measures.figures,
        analysis_for_cases(name).result_type.highlights(measures.figures),
        counts,
        regions,
        colours,
        COARSEST_UM,
        measures.is_outdated,
        remarks_on(measures),
        wording_of(name).caveats,
    )


@router.get(SLIDE + "/{analysis}/{level}/{column}_{row}.json")
def get_outlines(
    bench: Bench,
    case_id: str,
    number: int,
    name: Offered,
    level: int,
    column: int,
    row: int,
    positive_from: float | None = None,
) -> Response:
    """The outlines of its objects on a tile, by class. Each is x, y, x, y... in the tile's pixels.

    `unseen` has two corners of each square that the map examined, but where nothing was sought.
    An immunostain's nuclei are graded at its kept limit, or at `positive_from`.
    """
    case = bench.cases.get(case_id)
    viewed, measures = bench.detections(case, number, name), case.attachment(number).measures[name]
    shown = partial(as_reviewed, measures=measures, limit=positive_from)
    outlines = viewed.in_tile(level, column, row, shown)
    return Response(msgspec.json.encode(outlines), media_type="application/json")
