"""Running a further analysis, such as the count of cells, on a case's mapped slide."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from lobule import __version__
from lobule.cases.analysis.findings import measures_after_review, stored_result
from lobule.cases.case import Attachment, Case, ConflictError, Measures, Within
from lobule.cases.changes import Edit, change, with_attachment
from lobule.cases.store.base import Store
from lobule.cases.store.files import copied_in, folder_of
from lobule.cases.store.locks import scratch_folder
from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.reasons import because
from lobule.results.figures import Wording

if TYPE_CHECKING:
    from lobule.results.analysis import Analysis
    from lobule.results.layers import Coverage, Detections
    from lobule.results.result import Result
    from lobule.tumour.result import SlideResult


def analysis_for_cases(name: str) -> "type[Analysis]":
    """The registered analysis of that name, if a case can hold its figures."""
    from lobule.results.registry import analysis_named

    if (analysis := analysis_named(name)).result_type.wording is None:
        template = "a case cannot hold the results of {name}"
        raise InputError(because("not_for_cases", template, name=name))
    return analysis


def wording_of(name: str) -> Wording:
    wording = analysis_for_cases(name).result_type.wording
    assert wording
    return wording


def headline_of(name: str, measures: Measures) -> str:
    """The main figure in words, or why there is none."""
    if measures.why:
        return f"cannot assess: {measures.why}"
    return analysis_for_cases(name).result_type.headline(measures.figures)


def remarks_on(measures: Measures) -> tuple[str, ...]:
    """What stands beside the figures, wherever they are shown."""
    if measures.within == "tumour":
        return ("These figures are of the mapped tumour alone.", *measures.notes)
    return measures.notes


def measure(
    store: Store,
    case_id: str,
    one: Attachment,
    author: str,
    name: str,
    within: Within,
    options: Mapping[str, Any],
    progress: Progress,
) -> Case:
    """Tumour is the attachment's own, as the pathologist left it."""
    if within not in get_args(Within):
        raise InputError(because("out_of_range", "{@within} must be tissue or tumour"))
    kind, mapped = analysis_for_cases(name), stored_result(store, case_id, one)
    analysis = kind(kind.options_type(mpp=one.mpp, **options))
    own = {key: value for key, value in options.items() if key != "model" and value is not None}
    old = one.measures.get(name)
    is_as_before = old and old.options == own and not options.get("model") and within == "tissue"
    if old and is_as_before and old.is_outdated and has_detections(name, old):
        layers = stored_layers(store, case_id, one, name, mapped)
        measures = _counted_again(old, analysis, *layers, mapped)
        return change(store, case_id, author, partial(_keep, one, name, measures))
    with folder_of(store, case_id, one) as folder:
        region = mapped.region_of_interest(tumour_only=within == "tumour")
        result = analysis.run(folder / next(iter(one.files.sizes)), progress, region)
    with _kept(store, case_id, result, within, own) as measures:
        return change(store, case_id, author, partial(_keep, one, name, measures))


def has_detections(name: str, measures: Measures) -> bool:
    """Whether the case holds objects of that analysis, for `stored_layers` to give."""
    from lobule.results.detection import DetectionResult

    result_type = analysis_for_cases(name).result_type
    return bool(measures.results) and issubclass(result_type, DetectionResult)


def stored_layers(
    store: Store, case_id: str, one: Attachment, name: str, mapped: "SlideResult"
) -> "tuple[Detections, Coverage]":
    """The objects that an analysis detected, and where it looked for them."""
    from lobule.results.layers import Coverage

    measures = one.measures.get(name)
    if not (measures and measures.results and has_detections(name, measures)):
        raise InputError(f"{one.label} has no {name}: measure them first")
    result_type: Any = analysis_for_cases(name).result_type
    with store.folder(case_id, measures.results) as folder:
        path, slide = folder / result_type.layout.data_file, mapped.provenance.slide
        coverage = Coverage.unpack(path, slide.mpp_x, slide.mpp_y)
        return result_type.detections_type.unpack(path), coverage


def picture_of(store: Store, case_id: str, name: str, measures: Measures) -> bytes | None:
    """The analysis's picture for a report, as JPEG, if it has one."""
    if not (measures.results and f"{name}.jpg" in measures.results.sizes):
        return None
    with store.folder(case_id, measures.results) as folder:
        return (folder / f"{name}.jpg").read_bytes()


def _counted_again(
    old: Measures,
    analysis: "Analysis",
    detections: "Detections",
    coverage: "Coverage",
    mapped: "SlideResult",
) -> Measures:
    """Other regions hold the same objects, so the model has nothing to add."""
    result_type: Any = analysis.result_type
    result = result_type(
        provenance=analysis.provenance(mapped.provenance.slide),
        detections=detections,
        coverage=coverage,
        region=mapped.region_of_interest(),
        thumbnail=mapped.thumbnail,
    )
    figures = _known(result.figures()) | old.figures
    return replace(old, figures=figures, regions=result.region_figures(), is_outdated=False)


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if value is not None}


@contextmanager
def _kept(
    store: Store, case_id: str, result: "Result", within: Within, options: dict[str, Any]
) -> Iterator[Measures]:
    from lobule.results.folder import write_file

    model = result.provenance.model
    measures = Measures(
        within=within,
        options=options,
        model=model and model.name,
        model_sha256=model and model.sha256,
        lobule_version=__version__,
        why=result.refusal,
        figures={} if result.refusal else _known(result.figures()),
        regions=result.region_figures(),
        notes=tuple(f"{remark}." for remark in result.remarks),
    )
    if not (contents := result.case_files()):
        yield measures
        return
    with scratch_folder(case_id) as scratch:
        files: dict[str, Path] = {name: scratch / name for name in contents}
        for name, content in contents.items():
            write_file(files[name], content)
        with copied_in(store, case_id, files) as results:
            yield replace(measures, results=results)


def _keep(before: Attachment, name: str, measures: Measures, case: Case) -> Edit:
    """Regions may have been reviewed meanwhile, which costs only the figures within tumour."""
    latest = case.attachment(before.number)
    then, finding = before.finding, latest.finding
    is_same_map = then and finding and then.results == finding.results
    kept = then and finding and is_same_map and measures_after_review(measures, then, finding)
    if not (finding and kept):
        raise ConflictError(f"{before.label} changed while it was measured: measure it again")
    after = replace(latest, finding=replace(finding, measures=finding.measures | {name: kept}))
    old = headline_of(name, before.measures[name]) if name in before.measures else None
    edits = {f"{before.label} {name}": (old, headline_of(name, measures))}
    return Edit(with_attachment(case, after), f"{name} measured", dict(edits))
