"""A manifest of pictures or annotated slides, with their labels and patients."""

import posixpath
from dataclasses import replace
from pathlib import Path

from lobule.core.errors import InputError
from lobule.slides.formats import SUFFIXES
from lobule.tables.manifest import LABEL_NAMES, OUTLINE_NAMES, PATIENT_NAMES, forward, read_manifest
from lobule.training.items import Item, Source, outline_names, whole_number

_SOURCE = ("source", "laboratory", "lab", "data set")


def listed_items(path: Path) -> Source:
    manifest = read_manifest(path, SUFFIXES)
    sheet = manifest.sheet
    details = [manifest.column(*names) for names in (LABEL_NAMES, PATIENT_NAMES, OUTLINE_NAMES)]
    rows = zip(
        sheet.lines, manifest.files, manifest.scales, manifest.column(*_SOURCE), *details,
        strict=True,
    )  # fmt: skip
    items: dict[str, Item] = {}
    for line, file, mpp, source, label, patient, outlines in rows:
        if outlines and "\0" in (outlines := forward(outlines)):
            raise InputError(f"{path}, line {line}: no file can have this name")
        if label is None and outlines is None:
            beside = (name for name in outline_names(file) if (path.parent / name).is_file())
            if (outlines := next(beside, None)) is None:
                lacks = "label" if sheet.find(*LABEL_NAMES) else "column named label"
                raise InputError(f"{path}, line {line}: {file} has no {lacks} and no annotations")
        item = Item(
            file, patient and patient.upper(), label and whole_number(label), outlines, mpp, source
        )
        first = items.setdefault(posixpath.normpath(file), item)
        if first is not item and replace(first, file=file) != item:
            raise InputError(f"{path}, line {line}: {file} is listed twice, with other details")
    return Source(path.parent, tuple(items.values()), tuple(sheet.notes))
