"""Finding labelled pictures and annotated slides, in a folder or a manifest."""

import posixpath
from collections import Counter
from dataclasses import replace
from pathlib import Path

from lobule.core.errors import InputError, MissingFileError
from lobule.core.reasons import because
from lobule.slides.finding import walk
from lobule.slides.formats import GEOJSON_SUFFIXES, SUFFIXES
from lobule.tables import manifest
from lobule.training.items import PUBLIC_NAME, Item, Source, outline_names, patient_key
from lobule.training.labels import names_classes
from lobule.training.manifest import listed_items
from lobule.tumour.result_files import result_files

MAX_FILES = 5_000_000
_PARTS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def is_manifest(path: Path) -> bool:
    return manifest.is_manifest(path, SUFFIXES)


def find_source(path: Path, independent: bool = False) -> Source:
    """Read a manifest or a folder. Every item of the result has a patient."""
    if not path.exists():
        raise MissingFileError(f"{path}: no such file or folder")
    if path.is_dir():
        source = _from_folder(path)
    elif path.name.lower().endswith(SUFFIXES):
        raise InputError(f"{path} is one picture: name a folder, or a CSV of path, label, patient")
    else:
        source = listed_items(path)
    if not source.items:
        raise InputError(
            f"{path} has no labelled pictures: expected PATIENT/CLASS/picture, CLASS/picture, "
            "or slides with a .geojson file of the same name"
        )
    return with_patients(source, independent)


def with_patients(source: Source, independent: bool) -> Source:
    unowned = [item.file for item in source.items if item.patient is None]
    if unowned and not independent:
        template = (
            "no patient is known for {count:,} files, such as {file}: use a folder per patient or "
            "a CSV of path, label and patient, or pass {@independent} if no two come from one "
            "patient"
        )
        raise InputError(because("no_patient", template, count=len(unowned), file=unowned[0]))
    return replace(source, items=_owned(source.items))


def _owned(items: tuple[Item, ...]) -> tuple[Item, ...]:
    """One spelling for each patient, so that none is split in two. A file may be its own."""
    first: dict[str, str] = {}
    spelling = {
        name: first.setdefault(patient_key(name), name)
        for name in dict.fromkeys(item.patient for item in items)
        if name
    }
    return tuple(
        replace(item, patient=spelling.get(item.patient or "", item.file)) for item in items
    )


def _from_folder(folder: Path) -> Source:
    files = files_under(folder)
    outlines = {file.casefold(): file for file in files if file.lower().endswith(GEOJSON_SUFFIXES)}
    if outlines:
        return _annotated_slides(folder, files, outlines)
    parts = [file.split("/") for file in files if file.lower().endswith(SUFFIXES)]
    if parts and all(PUBLIC_NAME.match(part[-1]) for part in parts):
        return _public_patches(folder, parts)
    depths = Counter(map(len, parts))
    if len(depths) > 1 or max(depths, default=2) > 3:
        odd = next(part for part in parts if len(part) == depths.most_common()[-1][0])
        raise InputError(
            f"{'/'.join(odd)} fits neither PATIENT/CLASS/picture nor CLASS/picture as the rest "
            "do: move it, or list the pictures in a CSV of path, label and patient"
        )
    if 3 not in depths:
        return Source(folder, tuple(Item("/".join(p), None, p[0]) for p in parts if len(p) == 2))
    outer, inner = ({part[level] for part in parts} for level in (0, 1))
    if {name.lower() for name in outer} & _PARTS:
        return Source(folder, tuple(Item("/".join(part), None, part[1]) for part in parts))
    # CLASS/PATIENT/picture shows itself by the names of its outer folders.
    swapped = names_classes(outer) and not names_classes(inner)
    patient, label = (1, 0) if swapped else (0, 1)
    return Source(folder, tuple(Item("/".join(p), p[patient], p[label]) for p in parts))


def files_under(folder: Path) -> list[str]:
    files: list[str] = []
    for place, names in walk(folder, result_files):
        if names is None:
            raise InputError(f"{place} cannot be read, and may hold some of the data")
        if {"predictions.csv", "scores.json"} <= set(names):  # an evaluation's plots are no class
            continue
        prefix = "".join(f"{part}/" for part in place.relative_to(folder).parts)
        files += [prefix + name for name in names]
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files")
    return files


def _public_patches(folder: Path, parts: list[list[str]]) -> Source:
    """The public download holds every patch twice, the second time in a folder of its own."""
    once = {part[-1]: part for part in sorted(parts, key=len, reverse=True)}
    # A class folder outranks the label in a name: a patch that was moved has been labelled anew.
    by_folder = all(
        len(part) > 1 and part[-2].lower() not in {*_PARTS, part[-1].split("_")[0]} - {"0", "1"}
        for part in parts
    )
    items = [
        Item("/".join(part), named["patient"], part[-2] if by_folder else named["label"])
        for name, part in once.items()
        if (named := PUBLIC_NAME.match(name))
    ]
    copies = len(parts) - len(once)
    notes = (f"{copies:,} second copies of patches were left out.",) if copies else ()
    return Source(folder, tuple(sorted(items, key=lambda item: item.file)), notes)


def _annotated_slides(folder: Path, files: list[str], outlines: dict[str, str]) -> Source:
    found = {
        file: next(filter(None, (outlines.get(n.casefold()) for n in outline_names(file))), None)
        for file in files
        if file.lower().endswith(SUFFIXES)
    }
    slides = [file for file in found if found[file]]
    items = [
        Item(file, owner, annotations=found[file])
        for file, owner in zip(slides, owners(slides), strict=True)
    ]
    notes = [f"{f} has no .geojson file of the same name: skipped." for f in found if not found[f]]
    unused = sorted(set(outlines.values()) - set(found.values()))
    notes += [f"{file} has no slide of the same name: skipped." for file in unused]
    return Source(folder, tuple(items), tuple(notes))


def owners(slides: list[str]) -> list[str | None]:
    """The outermost folder that tells slides apart: those below it may be one patient's blocks."""
    folders = [[n for n in file.split("/")[:-1] if n.lower() not in _PARTS] for file in slides]
    # A folder that holds every slide is a collection, not a patient.
    common = posixpath.commonpath(["/".join(names) for names in folders]) if len(slides) > 1 else ""
    return [next(iter(names[len(Path(common).parts) :]), None) for names in folders]
