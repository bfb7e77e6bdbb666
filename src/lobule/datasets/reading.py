"""Finding labelled pictures and annotated slides, in a folder or a manifest."""

import posixpath
from collections import Counter
from dataclasses import replace
from pathlib import Path

from lobule.core.errors import InputError, refusal
from lobule.core.files import existing
from lobule.core.labels import whole_number
from lobule.datasets import idc
from lobule.datasets.dataset import Dataset, Item, patient_key
from lobule.datasets.labels import names_classes
from lobule.datasets.manifest import (
    LABEL_NAMES,
    PATIENT_NAMES,
    forward,
    has_slide_suffix,
    read_manifest,
)
from lobule.datasets.sidecars import NUCLEUS_FILES, OUTLINE_FILES, Sidecars
from lobule.datasets.splits import ROLE_NAMES
from lobule.slides.finding import LeaveOut, walk

MAX_FILES = 5_000_000
_SOURCE_NAMES = ("source", "laboratory", "lab", "data set")


def read_dataset(path: Path, leave_out: LeaveOut, independent: bool = False) -> Dataset:
    """Labelled pictures or outlined slides, from a folder or a manifest. Each has a patient.

    `leave_out` picks the files of earlier results from a folder's names. `independent` makes each
    file that has no patient a patient of its own; without it, such a file is refused.
    """
    if existing(path).is_dir():
        dataset = _labelled_folder(path, _files_under(path, leave_out))
    else:
        dataset = _listed(path, OUTLINE_FILES, takes_labels=True)
    if not dataset.items:
        raise InputError(
            f"{path} has no labelled pictures: expected PATIENT/CLASS/picture, CLASS/picture, "
            f"or slides with {OUTLINE_FILES.wanted} beside them"
        )
    return idc.described(_with_patients(dataset, independent))


def read_nucleus_dataset(path: Path, leave_out: LeaveOut, independent: bool = False) -> Dataset:
    """Pictures whose nuclei are annotated, from a folder or manifest, as by `read_dataset`."""
    if existing(path).is_dir():
        dataset = _annotated(path, _files_under(path, leave_out), NUCLEUS_FILES)
    else:
        dataset = _listed(path, NUCLEUS_FILES, takes_labels=False)
    if not dataset.items:
        raise InputError(
            f"{path} has no picture with its nuclei marked in {NUCLEUS_FILES.wanted} beside it"
        )
    return _with_patients(dataset, independent)


def _with_patients(dataset: Dataset, independent: bool) -> Dataset:
    """One spelling for each patient, so that none is split in two."""
    unowned = [item.file for item in dataset.items if item.patient is None]
    if unowned and not independent:
        template = (
            "no patient is known for {count:,} files, such as {file}: use a folder per patient or "
            "a CSV of path, label and patient, or pass {@independent} if no two come from one "
            "patient"
        )
        raise refusal("no_patient", template, count=len(unowned), file=unowned[0])
    first: dict[str, str] = {}
    names = dict.fromkeys(item.patient for item in dataset.items)
    spelling = {name: first.setdefault(patient_key(name), name) for name in names if name}
    items = (
        replace(one, patient=spelling.get(one.patient or "", one.file)) for one in dataset.items
    )
    return replace(dataset, items=tuple(items))


def _listed(path: Path, sidecars: Sidecars, takes_labels: bool) -> Dataset:
    if has_slide_suffix(path.name):
        raise InputError(f"{path} is one picture: name a folder, or a CSV of path, label, patient")
    manifest = read_manifest(path)
    headings = (_SOURCE_NAMES, LABEL_NAMES if takes_labels else (), PATIENT_NAMES, sidecars.columns)
    details = (manifest.column(*names) for names in headings)
    rows = zip(manifest.sheet.lines, manifest.files, manifest.scales, *details, strict=True)
    items: dict[str, Item] = {}
    for line, file, mpp, source, label, patient, annotations in rows:
        if annotations and "\0" in (annotations := forward(annotations)):
            raise InputError(f"{path}, line {line}: no file can have this name")
        if not (label or annotations or (annotations := sidecars.beside(path.parent, file))):
            lacks = "label" if manifest.sheet.find(*LABEL_NAMES) else "column named label"
            lacks = f"no {lacks} and " if takes_labels else ""
            raise InputError(f"{path}, line {line}: {file} has {lacks}no {sidecars.wanted}")
        patient, label = patient and patient.upper(), label and whole_number(label)
        item = Item(file, patient, label, annotations, mpp, source)
        # A picture has one label, but its nuclei may be marked in several files.
        key = posixpath.normpath(file) if takes_labels else str(line)
        if (first := items.setdefault(key, item)) is not item and replace(first, file=file) != item:
            raise InputError(f"{path}, line {line}: {file} is listed twice, with other details")
    return Dataset(path.parent, tuple(items.values()), manifest.sheet.notes)


def _files_under(folder: Path, leave_out: LeaveOut) -> list[str]:
    files: list[str] = []
    for place, names in walk(folder, leave_out):
        if names is None:
            raise InputError(f"{place} cannot be read, and may hold some of the data")
        if {"predictions.csv", "scores.json"} <= set(names):  # an evaluation's plots are no class
            continue
        prefix = "".join(f"{part}/" for part in place.relative_to(folder).parts)
        files += [prefix + name for name in names]
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files")
    return files


def _labelled_folder(folder: Path, files: list[str]) -> Dataset:
    if outlines := [file for file in files if OUTLINE_FILES.holds(folder, file)]:
        dataset = _annotated(folder, files, OUTLINE_FILES)
        unused = sorted(set(outlines) - {item.annotations for item in dataset.items})
        notes = (f"{file} has no slide of the same name: skipped." for file in map(str, unused))
        return replace(dataset, notes=(*dataset.notes, *notes))
    pictures = list(filter(has_slide_suffix, files))
    return idc.from_download(folder, pictures) or Dataset(folder, in_class_folders(pictures))


def in_class_folders(pictures: list[str]) -> tuple[Item, ...]:
    """The label, and any patient, that the folders of each relative path give it."""
    paths = [file.split("/") for file in pictures]
    depths = Counter(map(len, paths))
    if len(depths) > 1 or max(depths, default=2) > 3:
        odd = next(path for path in paths if len(path) == depths.most_common()[-1][0])
        raise InputError(
            f"{'/'.join(odd)} fits neither PATIENT/CLASS/picture nor CLASS/picture as the rest "
            "do: move it, or list the pictures in a CSV of path, label and patient"
        )
    if 3 not in depths:
        return tuple(Item("/".join(path), None, path[0]) for path in paths if len(path) == 2)
    outer, inner = ({path[level] for path in paths} for level in (0, 1))
    if any(name.lower() in ROLE_NAMES for name in outer):
        return tuple(Item("/".join(path), None, path[1]) for path in paths)
    # CLASS/PATIENT/picture shows itself by its outer folders: by their names, or in being fewer.
    is_by_class = (names_classes(outer) or 1 < len(outer) < len(inner) / 2) and not names_classes(
        inner
    )
    patient, label = (1, 0) if is_by_class else (0, 1)
    return tuple(Item("/".join(path), path[patient], path[label]) for path in paths)


def _annotated(folder: Path, files: list[str], sidecars: Sidecars) -> Dataset:
    by_key = {file.casefold(): file for file in files if sidecars.holds(folder, file)}
    found = {
        file: next(
            filter(None, (by_key.get(name.casefold()) for name in sidecars.names(file))), None
        )
        for file in files
        if has_slide_suffix(file) and file.casefold() not in by_key
    }
    slides = [file for file in found if found[file]]
    items = (
        Item(file, patient, annotations=found[file])
        for file, patient in zip(slides, _patients_of(slides), strict=True)
    )
    notes = (f"{file} has no {sidecars.wanted}: skipped." for file in found if not found[file])
    return Dataset(folder, tuple(items), tuple(notes))


def _patients_of(slides: list[str]) -> list[str | None]:
    """The outermost folder that tells slides apart: those below it may be one patient's blocks."""
    folders = [[n for n in file.split("/")[:-1] if n.lower() not in ROLE_NAMES] for file in slides]
    # A folder that holds every slide is a collection, not a patient.
    common = posixpath.commonpath(["/".join(names) for names in folders]) if len(slides) > 1 else ""
    return [next(iter(names[len(Path(common).parts) :]), None) for names in folders]
