"""A model's answer on carcinoma, for a slide or a table, and how a review changes it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lobule import __version__
from lobule.cases.attachment import (
    Aspirate,
    Attachment,
    ClassAnswer,
    DrawnRegion,
    Finding,
    Measures,
    ModelAnswer,
    RegionSummary,
    SlideMeasures,
    Verdict,
    worst_of,
)
from lobule.cases.case import now
from lobule.cases.details import clean_text
from lobule.cases.store.base import Store
from lobule.cases.store.files import copied_in
from lobule.cases.store.locks import scratch_folder
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.progress import Progress

if TYPE_CHECKING:
    from lobule.results.analysis import Analysis
    from lobule.tumour.drawn import Corners
    from lobule.tumour.result import SlideResult

LISTED_REGIONS = 8
_MAP = "map"  # the one analysis that a case names, as its regions are what a pathologist reviews
_LIKELY: dict[str, Literal["benign", "malignant"]] = {
    "likely_negative": "benign",
    "likely_positive": "malignant",
}


def mapping(model: Any) -> "Analysis":
    """The analysis that H&E gets, loaded once. A bad model is an error, and not a finding."""
    from lobule.results.registry import analysis_named

    kind = analysis_named(_MAP)
    return kind(kind.options_type(model=model))


@contextmanager
def with_map(
    store: Store, case_id: str, one: Attachment, result: "SlideResult"
) -> Iterator[Attachment]:
    """The attachment with this map, whose files stay if the block records it."""
    from lobule.results.folder import write_result

    # Another map leaves what other analyses detected as it is.
    kept = {name: old.without_regions() for name, old in one.measures.items() if old.results}
    with scratch_folder(case_id) as scratch:
        slide = Path(result.provenance.slide.path)
        write_result(scratch, result.layout, result.record, result.case_files().items(), slide)
        files = {file.name: file for file in sorted(scratch.iterdir())}
        with copied_in(store, case_id, files) as results:
            finding = replace(_slide_finding(result), results=results)
            yield replace(one, finding=finding, measures=kept)


def classified(one: Attachment, path: Path) -> AbstractContextManager[Attachment]:
    """The table with its calls. Unlike a map, they have no files."""
    from lobule.cytology.classify import classify

    calls = classify(path)
    aspirates = tuple(
        Aspirate(
            clean_text(call.id),
            Answer(call.decision),
            call.probability,
            call.reason and clean_text(call.reason),
            tuple(
                f"{d.feature.replace('_', ' ')}"
                f" {'missing' if d.value is None else f'{d.value:.4g}'}"
                f" (toward {'malignant' if d.effect > 0 else 'benign'})"
                for d in call.drivers
            ),
            _LIKELY.get(call.reason_code or ""),
        )
        for call in calls
    )
    finding = Finding(
        worst_of(aspirates),
        now(),
        __version__,
        model=calls.model.summary,
        model_sha256=calls.model.sha256,
        aspirates=aspirates,
    )
    return nullcontext(replace(one, finding=finding))


def map_of(
    one: Attachment,
    path: Path,
    analysis: "Analysis",
    progress: Progress,
    ready: "SlideResult | None",
) -> "SlideResult":
    if ready and _is_of(ready, one, path.parent):
        return renamed(ready, one.name)
    return renamed(analysis.at_scale(one.mpp).run(path, progress), one.name)


def _is_of(result: "SlideResult", attachment: Attachment, folder: Path) -> bool:
    from lobule.slides.fingerprint import fingerprint

    made, files = result.provenance, [folder / name for name in attachment.files.sizes]
    return made.settings["mpp"] == attachment.mpp and made.slide.sha256 == fingerprint(files).sha256


def renamed(result: "SlideResult", name: str) -> "SlideResult":
    slide = replace(result.provenance.slide, file=name, path=name)
    return replace(result, provenance=replace(result.provenance, slide=slide))


def _slide_finding(result: "SlideResult") -> Finding:
    made, close = result.provenance, result.provenance.model.close_look
    return Finding(
        result.decision,
        now(),
        __version__,
        result.why,
        model=made.model.name,
        model_sha256=made.model.sha256,
        settings={
            "mpp": made.slide.mpp_x,
            "overlap": made.sampling.overlap,
            "views": made.sampling.views,
        },
        tissue=_measures(result, {}),
        other_models={close.name: close.sha256} if close and "close" in result.looks else {},
        unreviewed=answer_of(result),
        classes=_classes_of(result),
    )


def _classes_of(result: "SlideResult") -> ClassAnswer | None:
    if result.classes and result.predicted and (probabilities := result.class_probabilities):
        return ClassAnswer(result.predicted, probabilities, result.classes.areas_mm2)
    return None


def answer_of(result: "SlideResult") -> ModelAnswer:
    score = None if result.score is None else float(result.score)
    return ModelAnswer(result.decision, score, result.threshold)


def measured(one: Attachment, result: "SlideResult", verdicts: Mapping[int, Verdict]) -> Attachment:
    """The slide with the figures of `result`, which is under these verdicts already."""
    assert one.finding
    tissue = _measures(result, verdicts)
    after = replace(one.finding, signal=result.decision, why=result.why, tissue=tissue)
    held = {n: measures_after_review(old, one.finding, after) for n, old in one.measures.items()}
    return replace(one, finding=after, measures={name: kept for name, kept in held.items() if kept})


def measures_after_review(measures: Measures, before: Finding, after: Finding) -> Measures | None:
    """What still holds of another analysis's figures, once the regions were reviewed."""
    if (measures.why and measures.within == "tissue") or _tumour(before) == _tumour(after):
        return measures
    return measures.without_regions() if measures.within == "tissue" else None


def _tumour(finding: Finding) -> tuple[object, ...]:
    """What settles what lies within tumour."""
    tissue = finding.tissue
    assert tissue
    rejected = {id for id, one in tissue.verdicts.items() if one == "reject"}
    weak = {one.id for one in tissue.largest_regions if one.is_weak}
    accepted = weak & tissue.verdicts.keys()
    return (
        finding.signal,
        tissue.threshold,
        rejected,
        accepted,
        tissue.drawn,
        tissue.tumour_area_mm2,
    )


def _measures(result: "SlideResult", verdicts: Mapping[int, Verdict]) -> SlideMeasures:
    # The strongest region decides the slide, however small it is.
    strongest = max(result.regions, key=lambda region: region.score, default=None)
    listed = tuple(
        RegionSummary(
            int(r.id),
            float(r.area_mm2),
            float(r.extent_mm),
            float(r.mean_probability),
            float(r.score),
            result.classes.predicted(r.squares, is_tumour=True) if result.classes else None,
        )
        for rank, r in enumerate(result.regions)
        if rank < LISTED_REGIONS or r.id in verdicts or r is strongest
    )
    return SlideMeasures(
        result.threshold,
        result.mean_probability,
        result.tissue_area_mm2,
        result.tumour_area_mm2,
        result.largest_extent_mm,
        {why: area for why, area in result.left_out_mm2.items() if area and why != "glass"},
        len(result.regions),
        listed,
        dict(sorted(verdicts.items())),
        result.finds,
        None if result.score is None else float(result.score),
        result.unseen,
        tuple(f"{note}." for note in result.provenance.slide.notes),
        tuple(DrawnRegion(r.id, r.area_mm2, r.extent_mm, r.corners) for r in result.drawn),
        result.weak_area_mm2,
        reviewed_extent_mm(result),
    )


def reviewed_extent_mm(result: "SlideResult") -> float | None:
    if not (result.accepted or result.drawn):
        return None
    return result.keeping(result.accepted).largest_extent_mm


def under_review(
    result: "SlideResult", verdicts: Mapping[int, Verdict], rings: Sequence["Corners"]
) -> "SlideResult":
    """A map with a pathologist's verdicts, and drawn regions numbered on from the model's."""
    from lobule.tumour import drawn

    if not (verdicts or rings):
        return result
    ids = {region.id for region in result.regions}
    if unknown := verdicts.keys() - ids:
        raise InputError(f"the model has no region {unknown.pop()!r} at this threshold")
    if not set(verdicts.values()) <= {"accept", "reject"}:
        raise InputError("a verdict is accept or reject")
    return replace(
        result.keeping(id for id in ids if verdicts.get(id) != "reject"),
        accepted=tuple(sorted(id for id, verdict in verdicts.items() if verdict == "accept")),
        drawn=drawn.measured(rings, len(ids) + 1, result.map),
    )


def stored_map(store: Store, case_id: str, attachment: Attachment) -> "SlideResult":
    """An attachment's map as its model gave it."""
    from lobule.tumour.result import SlideResult

    if attachment.is_read_by_eye or attachment.is_immunostain:
        what = "a node" if attachment.role == "node" else "not H&E"
        raise InputError(f"{attachment.label} has no map of tumour, as it is {what}")
    if not (attachment.is_mapped and attachment.finding and attachment.finding.results):
        raise InputError(f"{attachment.label} has no map: assess the case first")
    with store.folder(case_id, attachment.finding.results) as folder:
        return SlideResult.load(folder)


def stored_result(
    store: Store, case_id: str, attachment: Attachment, reviewed: bool = True
) -> "SlideResult":
    """An attachment's stored map at its finding's threshold, and by default under its review."""
    result, finding = stored_map(store, case_id, attachment), attachment.finding
    assert finding and finding.tissue
    result = result.at_threshold(finding.tissue.threshold)
    rings = [one.corners for one in attachment.drawn]
    return under_review(result, attachment.verdicts, rings) if reviewed else result
