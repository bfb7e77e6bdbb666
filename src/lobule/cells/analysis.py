"""Finding and measuring the nuclei of one slide."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from lobule import __version__
from lobule.cells.cells import Cells, Coverage
from lobule.cells.counts import FEWEST_NUCLEI, counts_of, nuclear_statistics
from lobule.cells.in_tumour import Tumour
from lobule.cells.model import NucleusModel, load_nucleus_model
from lobule.cells.overlay import take_close_ups
from lobule.cells.result import CellResult
from lobule.cells.search import Search
from lobule.cells.summary import CellProvenance, CellSummary
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.inference.model import PatchModel, load_model
from lobule.inference.threads import usable_cores
from lobule.slides.opening import open_slide
from lobule.tissue.focus import COARSEST_FOR_NUCLEI_MPP
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue, find_tissue
from lobule.tumour.analysis import analyse_opened, open_as_asked
from lobule.tumour.decision import UNSEEN
from lobule.tumour.options import SlideOptions, Within
from lobule.tumour.passes import Effort
from lobule.tumour.result import SlideResult

_FINE_MPP = 0.75
_SURVEY_MPP = 2
_SMALL_FIELD_UM = 400
_MOST_BLURRED = 0.75
_HIDDEN = (Status.BLUR, Status.INK, Status.UNREAD)
_BLURRED = because("blurred", "too blurred: the outlines of nuclei cannot be made out")


class CellModels(NamedTuple):
    nuclei: NucleusModel
    tumour: PatchModel


def find_cells(
    path: Path | str,
    *,
    within: Within = "tissue",
    model: Path | str | None = None,
    tumour_model: Path | str | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    **options: Any,
) -> CellResult:
    """Outline, class and measure every nucleus of a slide or picture.

    `within="tumour"` keeps to the regions that `tumour_model` maps. Both models default to the
    shipped ones. The `options` are those of `analyse_slide`.
    """
    asked = SlideOptions(**options)
    check_within(within)
    models = CellModels(
        load_nucleus_model(model, asked.precision), load_model(tumour_model, threads)
    )
    return analyse_cells(Path(path), models, asked, within, progress)


def check_within(within: str) -> None:
    if within not in get_args(Within):
        raise InputError(because("out_of_range", "{@within} must be tissue or tumour"))


def analyse_cells(
    path: Path, models: CellModels, options: SlideOptions, within: Within, progress: Progress
) -> CellResult:
    with open_as_asked(path, options) as slide, ThreadPoolExecutor(1) as aside:
        opening = aside.submit(models.nuclei.warm_up)
        mapped, tissue = analyse_opened(slide, models.tumour, options, progress)
        opening.result()
        # At the scale of a quick look, such a field is a few pixels, and passes for noise.
        if min(slide.bounds[2:]) * slide.require_scale().mpp < _SMALL_FIELD_UM:
            tissue = find_tissue(slide, _SURVEY_MPP, options.mask)
        return _analysed(
            mapped, tissue, models.nuclei, within, Effort(models.tumour.threads, progress)
        )


def cells_of_mapped(
    path: Path,
    mpp: float | None,
    mapped: SlideResult,
    model: NucleusModel,
    within: Within,
    progress: Progress,
) -> CellResult:
    """For a slide whose map was made, and perhaps reviewed, earlier."""
    effort = Effort(usable_cores(), progress)
    with open_slide(path, mpp) as slide:
        tissue = find_tissue(slide, _SURVEY_MPP, None, effort.threads, progress)
        return _analysed(mapped, tissue, model, within, effort)


def _analysed(
    mapped: SlideResult, tissue: Tissue, model: NucleusModel, within: Within, effort: Effort
) -> CellResult:
    tumour, search = Tumour.of(mapped), Search.of(tissue, model.card.mpp)
    if within == "tumour":
        search = search.only(tumour.touches(search.coverage), Status.OUTSIDE_MASK)
    if why := _objection(tissue, mapped, tumour, within):
        search = search.only(False, Status.NOT_ASSESSED)
    cells, coverage = search.run(model, effort)
    provenance = CellProvenance(
        lobule_version=__version__,
        slide=mapped.provenance.slide,
        model=model.record,
        tumour_model=mapped.provenance.model,
        settings=mapped.provenance.settings,
        within=within,
    )
    why = why or _why_unseen(coverage, tissue.slide.name)
    summary = CellSummary(provenance=provenance, why=why, map_decision=mapped.decision)
    if why:
        cells, coverage = cells[:0], coverage.only(False, Status.NOT_ASSESSED)
    else:
        cells = cells[tumour.region_of(cells) > 0] if within == "tumour" else cells
        summary = _counted(summary, cells, coverage, tumour)
    close_ups = take_close_ups(tissue.slide, cells)
    ids = tumour.region_of(cells)
    return CellResult(summary, cells, ids, coverage, tumour.regions, mapped.thumbnail, close_ups)


def _objection(
    tissue: Tissue, mapped: SlideResult, tumour: Tumour, within: Within
) -> Reason | None:
    if (mpp := tissue.slide.require_scale().mpp) > COARSEST_FOR_NUCLEI_MPP:
        template = "too coarse for nuclei: a pixel spans {mpp:.3g} µm, and they need 1 µm or less"
        return because("too_coarse", template, mpp=mpp)
    if tissue.refusal:
        return tissue.refusal
    if within == "tumour" and not tumour.ids.any():
        return because("no_tumour", "no tumour was mapped: {why}", why=mapped.why)
    return None


def _why_unseen(coverage: Coverage, name: str) -> Reason | None:
    examined, blurred = map(coverage.area_mm2, (Status.TISSUE, Status.BLUR))
    if blurred > _MOST_BLURRED * (examined + blurred):
        return _BLURRED
    if not examined and coverage.area_mm2(Status.UNREAD):
        template = "{file} is damaged: none of its tissue can be decoded"
        raise InputError(because("damaged", template, file=name))
    return None if examined else because("too_little_tissue", "no tissue can be examined")


def _counted(summary: CellSummary, cells: Cells, coverage: Coverage, tumour: Tumour) -> CellSummary:
    in_tumour, regions = tumour.counts(cells, coverage)
    area_mm2 = coverage.area_mm2(Status.TISSUE)
    if in_tumour and summary.provenance.within == "tumour":
        area_mm2 = in_tumour.area_mm2  # the squares along its edge reach beyond it
    nuclei = nuclear_statistics(cells)
    remarks = [
        because(
            "not_examined", "Not examined: {mm2:.2g} mm² is {what}", mm2=mm2, what=UNSEEN[status]
        )
        for status in _HIDDEN
        if (mm2 := coverage.area_mm2(status))
    ]
    if nuclei is None:
        template = "Fewer than {fewest} nuclei are epithelial, so there are no nuclear statistics"
        remarks.append(because("too_few_nuclei", template, fewest=FEWEST_NUCLEI))
    if (mpp := summary.provenance.slide.mpp_x) > _FINE_MPP:
        template = (
            "At {mpp:.2g} µm per pixel, shapes and texture read smoother than in finer pictures"
        )
        remarks.append(because("coarse_for_shapes", template, mpp=mpp))
    return replace(
        summary,
        overall=counts_of(cells.classes, cells.measured("area_um2"), area_mm2),
        tumour=in_tumour,
        regions=regions,
        nuclei=nuclei,
        remarks=tuple(remarks),
    )
