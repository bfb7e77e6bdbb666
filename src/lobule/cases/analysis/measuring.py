"""Running an analysis that gives figures, such as a count of cells or an immunostain's score."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from lobule import __version__
from lobule.cases.analysis.findings import measures_after_review, stored_map, stored_result
from lobule.cases.attachment import Attachment, Frame, Measures, Within
from lobule.cases.case import Case, ConflictError
from lobule.cases.changes import Edit, Editor, with_attachment
from lobule.cases.store.base import Store
from lobule.cases.store.files import copied_in, folder_of
from lobule.cases.store.locks import scratch_folder
from lobule.cases.wording import analysis_for_cases, headline_of
from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.reasons import Reason, because

if TYPE_CHECKING:
    from lobule.results.analysis import Analysis
    from lobule.results.layers import Coverage, Detections
    from lobule.results.region import RegionOfInterest
    from lobule.results.result import Result
    from lobule.tumour.result import SlideResult


def analyses_for(one: Attachment) -> "Iterator[type[Analysis]]":
    """The registered analyses that know this slide's stain, and whose figures a case can hold."""
    from lobule.results.registry import case_analyses
    from lobule.tissue.suitability import Stain

    if one.is_tissue and not one.is_read_by_eye:
        stain = Stain.IMMUNOSTAIN if one.is_immunostain else Stain.H_AND_E
        for analysis in case_analyses():
            if stain in analysis.stains and (one.is_immunostain or not _takes_a_marker(analysis)):
                yield analysis


def _takes_a_marker(analysis: "type[Analysis]") -> bool:
    return any(option.name == "marker" for option in fields(analysis.options_type))


def _prepared(kind: "type[Analysis]", one: Attachment, options: Mapping[str, Any]) -> "Analysis":
    """The slide's own stain is the marker."""
    marker = {"marker": one.stain} if _takes_a_marker(kind) else {}
    return kind(kind.options_type(**{**options, **marker, "mpp": one.mpp}))


def scored(
    store: Store, case_id: str, one: Attachment, path: Path, progress: Progress
) -> AbstractContextManager[Attachment]:
    """Score an immunostain. The block gets it with its figures, whose files stay if recorded."""
    if (kind := next(filter(_takes_a_marker, analyses_for(one)), None)) is None:
        raise InputError(because("unknown_analysis", "this Lobule cannot score immunostains"))
    options = one.measures[kind.name].options if kind.name in one.measures else {}
    result = _prepared(kind, one, options).run(path, progress)

    @contextmanager
    def keeping() -> Iterator[Attachment]:
        with _kept(store, case_id, result, "tissue", options) as measures:
            yield replace(one, finding=None, measures=one.measures | {kind.name: measures})

    return keeping()


def measure(
    editor: Editor,
    case_id: str,
    one: Attachment,
    name: str,
    within: Within,
    options: Mapping[str, Any],
    progress: Progress,
) -> Case:
    """Tumour is the attachment's own, as the pathologist left it. An immunostain has none."""
    if within not in get_args(Within):
        raise InputError(because("out_of_range", "{@within} must be tissue or tumour"))
    store, kind = editor.store, analysis_for_cases(name)
    if one.is_tissue and kind not in analyses_for(one):
        template = "{name} is not for {label}, whose stain or role it does not know"
        raise InputError(because("wrong_stain", template, name=name, label=one.label.lower()))
    is_unmapped = one.is_immunostain and within == "tissue"
    mapped = None if is_unmapped else stored_result(store, case_id, one)
    analysis = _prepared(kind, one, options)
    own = {key: value for key, value in options.items() if key != "model" and value is not None}
    old = one.measures.get(name)
    is_as_before = old and old.options == own and not options.get("model") and within == "tissue"
    if mapped and old and is_as_before and old.is_outdated and has_detections(name, old):
        measures = _counted_again(old, analysis, *stored_layers(store, case_id, one, name), mapped)
        return editor.change(case_id, partial(_keep, one, name, measures))
    with folder_of(store, case_id, one) as folder:
        region = _tumour_of(mapped, within) if mapped else None
        result = analysis.run(folder / next(iter(one.files.sizes)), progress, region)
    with _kept(store, case_id, result, within, own) as measures:
        return editor.change(case_id, partial(_keep, one, name, measures))


def _tumour_of(mapped: "SlideResult", within: Within) -> "RegionOfInterest":
    """A map that only tells classes apart has none, which is no bar to counting all the tissue."""
    from lobule.results.region import RegionOfInterest

    if within == "tissue" and not mapped.has_decision:
        return RegionOfInterest()
    return mapped.region_of_interest(tumour_only=within == "tumour")


def has_detections(name: str, measures: Measures) -> bool:
    """Whether the case holds objects of that analysis, for `stored_layers` to give."""
    from lobule.results.detection import DetectionResult

    result_type = analysis_for_cases(name).result_type
    return bool(measures.results) and issubclass(result_type, DetectionResult)


def stored_layers(
    store: Store, case_id: str, one: Attachment, name: str
) -> "tuple[Detections, Coverage]":
    """The objects that an analysis detected, and where it looked for them."""
    from lobule.results.layers import Coverage

    measures = one.measures.get(name)
    if not (measures and measures.results and has_detections(name, measures)):
        raise InputError(f"{one.label} has no {name}: measure them first")
    result_type: Any = analysis_for_cases(name).result_type
    frame = frame_of(store, case_id, one, name)
    with store.folder(case_id, measures.results) as folder:
        path = folder / result_type.layout.data_file
        coverage = Coverage.unpack(path, frame.mpp_x, frame.mpp_y)
        return result_type.detections_type.unpack(path), coverage


def frame_of(store: Store, case_id: str, one: Attachment, name: str) -> Frame:
    return one.measures[name].frame or _frame(stored_map(store, case_id, one))


def _frame(result: "Result") -> Frame:
    slide = result.provenance.slide
    left, top, width, height = map(int, slide.bounds)
    return Frame((left, top, width, height), float(slide.mpp_x), float(slide.mpp_y))


def picture_of(store: Store, case_id: str, one: Attachment, name: str) -> bytes | None:
    """The picture that the analysis stored for a report, as JPEG, if it has one."""
    measures = one.measures[name]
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
        region=_tumour_of(mapped, "tissue"),
        thumbnail=mapped.thumbnail,
    )
    figures = known_figures(result.figures()) | old.figures
    return replace(old, figures=figures, regions=result.region_figures(), is_outdated=False)


def notes_of(remarks: Iterable[Reason]) -> tuple[str, ...]:
    """The only setting that a remark names is the mask, which in a case is drawn."""
    return tuple(f"{remark.words(lambda _: 'an outline')}." for remark in remarks)


def known_figures(figures: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if isinstance(value, int | float)}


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
        figures={} if result.refusal else known_figures(result.figures()),
        regions=result.region_figures(),
        notes=notes_of(result.remarks),
        frame=_frame(result),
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
    kept: Measures | None = None
    if latest.is_immunostain and (latest.stain, latest.mpp) == (before.stain, before.mpp):
        kept, finding = measures, None  # an earlier failure no longer holds
    elif then and finding and then.results == finding.results:
        kept = measures_after_review(measures, then, finding)
    if not kept:
        raise ConflictError(f"{before.label} changed while it was measured: measure it again")
    after = replace(latest, finding=finding, measures=latest.measures | {name: kept})
    old = headline_of(name, before.measures[name]) if name in before.measures else None
    edits = {f"{before.label} {name}": (old, headline_of(name, measures))}
    return Edit(with_attachment(case, after), f"{name} measured", dict(edits))
