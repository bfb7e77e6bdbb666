"""Finding labelled pictures and annotated slides, and whose they are."""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from lobule.core.errors import InputError
from lobule.training.labels import names_classes

PUBLIC_MPP = 8.0
MAX_FILES = 5_000_000
_PICTURES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}
_SLIDES = _PICTURES | {".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".dcm", ".svslide", ".vms"}
_PUBLIC_NAME = re.compile(r"([^_]+)_idx5_x\d+_y\d+_class[01]\.", re.IGNORECASE)
_PATH = ("path", "file", "filename", "file path", "image", "picture", "slide")
_LABEL = ("label", "class")
_PATIENT = ("patient", "patient id", "case", "case id")


@dataclass(frozen=True, slots=True)
class Item:
    """A picture with a label, or a slide with the file of its annotations."""

    file: str
    """As the user knows it: relative to the folder, or as the manifest spells it."""
    patient: str | None
    label: str | None = None
    annotations: str | None = None


@dataclass(frozen=True)
class Source:
    folder: Path
    items: tuple[Item, ...]
    notes: tuple[str, ...] = ()

    @property
    def is_public_set(self) -> bool:
        return all(_PUBLIC_NAME.match(Path(item.file).name) for item in self.items)


def is_manifest(path: Path) -> bool:
    """Whether a table lists pictures, as opposed to measurements."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").lower()
    return sum(start.count(suffix.encode()) for suffix in _SLIDES) > 0


def find_source(path: Path, independent: bool = False) -> Source:
    """Read a manifest or a folder. Every item of the result has a patient."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    source = _from_folder(path) if path.is_dir() else _from_manifest(path)
    if not source.items:
        raise InputError(
            f"{path} has no labelled pictures: expected PATIENT/CLASS/picture, CLASS/picture, "
            "or slides with a .geojson file of the same name"
        )
    unowned = [item.file for item in source.items if item.patient is None]
    if unowned and not independent:
        raise InputError(
            f"no patient is known for {len(unowned):,} files, such as {unowned[0]}: use a folder "
            "per patient or a CSV of path, label and patient, or pass --independent if no two "
            "come from one patient"
        )
    items = (item if item.patient else replace(item, patient=item.file) for item in source.items)
    return replace(source, items=tuple(items))


def _from_folder(folder: Path) -> Source:
    files = _files_under(folder)
    outlines = {file[:-8].casefold(): file for file in files if file.lower().endswith(".geojson")}
    if outlines:
        return _annotated_slides(folder, files, outlines)
    pictures = [file for file in files if Path(file).suffix.lower() in _PICTURES]
    parts = [file.split("/") for file in pictures]
    if parts and all(len(part) > 1 and _PUBLIC_NAME.match(part[-1]) for part in parts):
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
    if {name.lower() for name in outer} & {"train", "test", "val", "valid", "validation"}:
        return Source(folder, tuple(Item("/".join(part), None, part[1]) for part in parts))
    # CLASS/PATIENT/picture shows itself by the names of its outer folders.
    swapped = names_classes(outer) and not names_classes(inner)
    patient, label = (1, 0) if swapped else (0, 1)
    return Source(folder, tuple(Item("/".join(p), p[patient], p[label]) for p in parts))


def _files_under(folder: Path) -> list[str]:
    files: list[str] = []
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        place = Path(parent)
        children[:] = sorted(name for name in children if not name.startswith((".", "__")))
        if place.resolve() in visited:
            children.clear()
            continue
        visited.add(place.resolve())
        prefix = "".join(f"{part}/" for part in place.relative_to(folder).parts)
        files += [prefix + name for name in sorted(names) if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files")
    return files


def _public_patches(folder: Path, parts: list[list[str]]) -> Source:
    """The public download holds every patch twice, the second time in a folder of its own."""
    once = {part[-1]: part for part in sorted(parts, key=len, reverse=True)}
    items = [Item("/".join(part), name.split("_")[0], part[-2]) for name, part in once.items()]
    copies = len(parts) - len(once)
    notes = (f"{copies:,} second copies of patches were left out.",) if copies else ()
    return Source(folder, tuple(sorted(items, key=lambda item: item.file)), notes)


def _annotated_slides(folder: Path, files: list[str], outlines: dict[str, str]) -> Source:
    items, bare = [], []
    for file in files:
        if Path(file).suffix.lower() not in _SLIDES:
            continue
        if found := next(filter(None, (outlines.get(s.casefold()) for s in _stems(file))), None):
            owner = file.split("/")[-2] if "/" in file else None
            items.append(Item(file, owner, annotations=found))
        else:
            bare.append(file)
    # A folder that holds every slide is a collection, not a patient.
    if len(items) > 1 and len({item.patient for item in items}) == 1:
        items = [replace(item, patient=None) for item in items]
    notes = tuple(f"{file} has no .geojson file of the same name: skipped." for file in bare)
    return Source(folder, tuple(items), notes)


def _stems(file: str) -> tuple[str, ...]:
    """`a.ome.tif` may be annotated in `a.ome.tif.geojson`, `a.ome.geojson` or `a.geojson`."""
    stem = file.rpartition(".")[0]
    return file, stem, stem.removesuffix(".ome")


def _from_manifest(path: Path) -> Source:
    from lobule.tables.sheet import read_sheet

    sheet = read_sheet(path, expected=(*_PATH, *_LABEL, *_PATIENT))
    names = [sheet.find(*n) for n in (_PATH, _LABEL, _PATIENT, ("annotations", "geojson"))]
    if names[0] is None:
        raise InputError(f"{path} has no column named path: expected path, label and patient")
    blank = [None] * len(sheet.lines)
    columns = [sheet.cells[name] if name else blank for name in names]
    items: dict[str, Item] = {}
    for line, file, label, patient, annotations in zip(sheet.lines, *columns, strict=True):
        if file is None:
            raise InputError(f"{path}, line {line}: the path is empty")
        file = file.replace("\\", "/")
        if label is None and annotations is None:
            beside = (f"{stem}.geojson" for stem in _stems(file))
            annotations = next((name for name in beside if (path.parent / name).is_file()), None)
            if annotations is None:
                raise InputError(f"{path}, line {line}: {file} has no label and no annotations")
        item = Item(file, patient and patient.upper(), _whole_number(label), annotations)
        if items.setdefault(file, item) != item:
            raise InputError(f"{path}, line {line}: {file} is listed twice, with other details")
    return Source(path.parent, tuple(items.values()), tuple(sheet.notes))


def _whole_number(label: str | None) -> str | None:
    """A spreadsheet may save the label 1 as 1.0 or 1,0."""
    return label and re.sub(r"^(\d+)[.,]0+$", r"\1", label)
