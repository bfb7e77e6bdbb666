"""A store's concluded cases as slides to learn from: each with its diagnosis and its verdicts."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lobule.cases.analysis.review import verdicts_geojson
from lobule.cases.attachment import H_AND_E, Attachment
from lobule.cases.case import Case
from lobule.cases.service import Cases
from lobule.cases.store.files import folder_of
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.spreadsheet import csv_text
from lobule.datasets.dataset import patient_key

BENIGN, CARCINOMA = CLASSES = "benign", "carcinoma"
_LABELS = {"benign": BENIGN, "in-situ": CARCINOMA, "malignant": CARCINOMA}


@dataclass(frozen=True)
class DiagnosedSlide:
    case: Case
    attachment: Attachment
    label: str
    patient: str


def diagnosed_slides(cases: Cases) -> tuple[list[DiagnosedSlide], Counter[str]]:
    """The H&E slides whose diagnosis is known, and how many others are left out for each reason."""
    slides, left_out = [], Counter[str]()
    for case_id in cases.store.ids():
        with suppress(InputError):  # one that is damaged, or was deleted meanwhile
            for part in cases.get(case_id).parts:
                sections = [one for one in part.attachments if _is_a_section(one)]
                label = _LABELS.get(part.details.get("conclusion", ""))
                patient = patient_key(part.patient.get("patient_id", part.id))
                for one in sections:
                    if why := _why_unknown(one, part, is_alone=len(sections) == 1):
                        left_out[why] += 1
                    elif label:
                        slides.append(DiagnosedSlide(part, one, label, patient))
    return slides, left_out


def _is_a_section(one: Attachment) -> bool:
    return one.is_tissue and one.stain == H_AND_E and not (one.is_read_by_eye or one.synthetic)


def _why_unknown(one: Attachment, part: Case, is_alone: bool) -> str | None:
    """A benign conclusion holds for every slide, but a specimen with a cancer has clear blocks."""
    if (conclusion := part.details.get("conclusion")) is None:
        return "the specimen has no conclusion yet"
    if conclusion not in _LABELS:
        return "the conclusion is atypical, suspicious or insufficient"
    if one.finding and not one.is_mapped:
        return "the file could not be analysed, or has no scale"
    shows_tumour = bool(one.drawn) or "accept" in one.verdicts.values()
    if _LABELS[conclusion] == BENIGN:
        return (
            "a region was accepted or drawn, but the conclusion is benign" if shows_tumour else None
        )
    is_cleared = bool(one.verdicts and one.finding and one.finding.signal is not Answer.SUSPICIOUS)
    is_the_source = one.role == "tumour" or (is_alone and one.role is None)
    if shows_tumour or (is_the_source and not is_cleared):
        return None
    return (
        "the specimen has a carcinoma, but this slide may not: if it does, accept or draw a "
        "region, or give it the role tumour"
    )


def write_manifest(
    cases: Cases, slides: Sequence[DiagnosedSlide], folder: Path, progress: Progress
) -> tuple[Path, list[str]]:
    """A manifest for `learn`, with the verdicts as outlines; and a note on any that have moved."""
    rows, moved = [], 0
    patients = {name: at for at, name in enumerate({one.patient: 0 for one in slides}, 1)}
    for done, slide in enumerate(slides):
        progress("Gathering the slides", done, len(slides))
        case, one = slide.case, slide.attachment
        own = folder / f"{case.id}-{one.number}"
        own.mkdir(parents=True, exist_ok=True)
        try:
            path = _file_of(cases, slide, own)
        except (InputError, OSError):
            moved += 1
            continue
        outlines = own / "verdicts.geojson" if one.is_reviewed else None
        if outlines:
            outlines.write_bytes(
                msgspec.json.encode(verdicts_geojson(cases.store, case, one.number))
            )
        rows.append(
            [str(path), slide.label, patients[slide.patient], one.mpp, outlines and str(outlines)]
        )
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "cases.csv"
    manifest.write_text(csv_text(["path", "label", "patient", "mpp", "annotations"], rows), "utf-8")
    return manifest, [
        f"Left out {moved:,} slide(s) that have moved or were deleted."
    ] if moved else []


def _file_of(cases: Cases, slide: DiagnosedSlide, folder: Path) -> Path:
    """The store calls all its copies alike, so each gets a name that leads to its case."""
    case, one = slide.case, slide.attachment
    names = list(one.files.sizes)
    if not one.is_copy:
        with folder_of(cases.store, case.id, one) as linked:
            return linked / names[0]
    shown = f"{case.id} {one.label.lower()}{''.join(Path(names[0]).suffixes)}"
    places = [folder / name for name in (names if names[1:] else [shown])]
    with folder_of(cases.store, case.id, one) as stored:
        for name, place in zip(names, places, strict=True):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.unlink(missing_ok=True)
            try:
                os.link(stored / name, place)
            except OSError:  # it was fetched to another disk, or this one has no hard links
                shutil.copyfile(stored / name, place)
    return places[0]
