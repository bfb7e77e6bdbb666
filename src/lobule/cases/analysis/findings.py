"""Running a model on an attachment, and keeping what it found."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lobule import __version__
from lobule.cases.case import (
    Aspirate,
    Attachment,
    AttachmentKind,
    DrawnRegion,
    Finding,
    Measures,
    RegionSummary,
    SlideMeasures,
    Verdict,
    now,
    worst_of,
)
from lobule.cases.details import clean_text
from lobule.cases.store.base import Store
from lobule.cases.store.files import copied_in, folder_of
from lobule.cases.store.locks import scratch_folder
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.reasons import Reason

if TYPE_CHECKING:
    from lobule.tumour.drawn import Corners
    from lobule.tumour.result import SlideResult

LISTED_REGIONS = 8
_LIKELY: dict[str, Literal["benign", "malignant"]] = {
    "likely_negative": "benign",
    "likely_positive": "malignant",
}
# These follow from the map.
_REDRAWN = (
    "overlay.png",
    "mask.png",
    "tiles.csv",
    "pieces.csv",
    "regions.geojson",
    "classes.geojson",
)


def checked_model(model: Any, mpp: float | None) -> Any:
    """The tumour model, loaded once. A bad option is an error, and not a finding about a slide."""
    from lobule.inference.model import PatchModel, load_model
    from lobule.tumour.options import MapOptions

    MapOptions(mpp=mpp)
    loaded = model if isinstance(model, PatchModel) else load_model(model)
    loaded.card.require_decision("a case")
    return loaded


@contextmanager
def analysed(
    store: Store,
    case_id: str,
    attachment: Attachment,
    mpp: float | None,
    model: Any,
    progress: Progress,
    ready: "SlideResult | None",
) -> Iterator[Attachment]:
    """The attachment with its new finding, whose files stay if the block records it."""
    from lobule.slides.scale import ScaleError

    result = None
    try:
        with folder_of(store, case_id, attachment) as folder:
            path = folder / next(iter(attachment.files.sizes))
            if attachment.kind == AttachmentKind.CYTOLOGY:
                finding = _classified(path)
            else:
                attachment, result = _mapped(attachment, path, mpp, model, progress, ready)
                # Another map leaves what other analyses detected as it is.
                kept = {
                    name: measures.without_regions()
                    for name, measures in attachment.measures.items()
                    if measures.results
                }
                finding = replace(_slide_finding(result), measures=kept)
    except InputError as error:
        if attachment.is_analysed:  # a second attempt that fails must not cost the first result
            raise
        stored_name = next(iter(attachment.files.sizes))
        why = _under_its_own_name(error.reason, stored_name, attachment.name)
        needs_scale = isinstance(error, ScaleError)
        finding = Finding(Answer.CANNOT_ASSESS, now(), __version__, why, needs_scale)
    if result is None:
        yield replace(attachment, finding=finding)
        return
    with scratch_folder(case_id) as scratch:
        saved = sorted(result.save(scratch).iterdir())
        files = {file.name: file for file in saved if file.name not in _REDRAWN}
        with copied_in(store, case_id, files) as results:
            yield replace(attachment, finding=replace(finding, results=results))


def _under_its_own_name(why: Reason, stored: str, own: str) -> Reason:
    """The store's copy of a file has a name that the user has never seen."""
    values = {
        key: _under_its_own_name(value, stored, own)
        if isinstance(value, Reason)
        else value.replace(stored, own).encode(errors="replace").decode()
        if isinstance(value, str)
        else value
        for key, value in why.values.items()
    }
    return replace(why, values=values)


def _classified(path: Path) -> Finding:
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
    return Finding(
        worst_of(aspirates),
        now(),
        __version__,
        model=calls.model.summary,
        model_sha256=calls.model.sha256,
        aspirates=aspirates,
    )


def _mapped(
    attachment: Attachment,
    path: Path,
    fallback_mpp: float | None,
    model: Any,
    progress: Progress,
    ready: "SlideResult | None",
) -> tuple[Attachment, "SlideResult"]:
    from lobule.slides.opening import open_slide
    from lobule.tumour.analysis import analyse_slide

    if fallback_mpp is not None:
        with open_slide(path) as slide:
            if slide.scale is None and (attachment.mpp is None or not attachment.is_analysed):
                attachment = replace(attachment, mpp=fallback_mpp)
    if not (ready and _is_of(ready, attachment, path.parent)):
        ready = analyse_slide(path, mpp=attachment.mpp, model=model, progress=progress)
    return attachment, renamed(ready, attachment.name)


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
    )


def measured(finding: Finding, result: "SlideResult", verdicts: Mapping[int, Verdict]) -> Finding:
    """The finding with the figures of `result`, which is under these verdicts already."""
    tissue = _measures(result, verdicts)
    after = replace(finding, signal=result.decision, why=result.why, tissue=tissue)
    held = {n: measures_after_review(one, finding, after) for n, one in finding.measures.items()}
    return replace(after, measures={name: one for name, one in held.items() if one})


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
    )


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


def stored_result(
    store: Store, case_id: str, attachment: Attachment, reviewed: bool = True
) -> "SlideResult":
    """An attachment's stored map at its finding's threshold, and by default under its review."""
    from lobule.tumour.result import SlideResult

    finding = attachment.finding
    if not (finding and finding.results and finding.tissue):
        raise InputError(f"{attachment.label} has no map: assess the case first")
    with store.folder(case_id, finding.results) as folder:
        result = SlideResult.load(folder).at_threshold(finding.tissue.threshold)
    rings = [one.corners for one in attachment.drawn]
    return under_review(result, attachment.verdicts, rings) if reviewed else result
