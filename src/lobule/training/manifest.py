"""A table of pictures or annotated slides, with their labels and patients."""

import posixpath
from pathlib import Path

from lobule.core.errors import InputError
from lobule.slides.opening import SUFFIXES
from lobule.tables.file_column import PATH_NAMES, file_column
from lobule.tables.sheet import Sheet, read_sheet
from lobule.training.items import Item, Source, outline_names, whole_number

_LABEL = ("label", "class", "diagnosis")
_PATIENT = ("patient", "patient id", "case", "case id")
_OUTLINES = ("annotations", "geojson")
_BOOKKEEPING = ("x", "y", "width", "height", "mpp", "fold", "split", "id", "index")
_FEWEST_MEASUREMENTS = 5


def lists_pictures(path: Path) -> bool:
    """A table of measurements may name the picture that each row came from, too."""
    try:
        sheet = _read(path, keep_ragged=True)
    except InputError:
        return False
    if (files := file_column(sheet, SUFFIXES)) is None:
        return False
    known = {files, *map(sheet.find, (*_LABEL, *_PATIENT, *_BOOKKEEPING))}
    others = [name for name in sheet.cells.columns if name not in known]
    measured = sum(column.is_finite().any() for column in sheet.numbers(*others)) if others else 0
    if measured >= _FEWEST_MEASUREMENTS:
        return False
    named = sheet.cells[files].drop_nulls().head(100)
    return not measured or any((path.parent / _forward(name)).is_file() for name in named)


def read_manifest(path: Path) -> Source:
    sheet = _read(path)
    if (files := file_column(sheet, SUFFIXES)) is None:
        raise InputError(f"{path} names no pictures or slides: expected path, label and patient")
    blank = [None] * len(sheet.lines)
    names = (files, *(sheet.find(*spellings) for spellings in (_LABEL, _PATIENT, _OUTLINES)))
    columns = [sheet.text(name) if name else blank for name in names]
    items: dict[str, Item] = {}
    for line, file, label, patient, outlines in zip(sheet.lines, *columns, strict=True):
        if file is None or "\0" in file + (outlines or ""):
            raise InputError(f"{path}, line {line}: the path is empty or impossible")
        file, outlines = _forward(file), outlines and _forward(outlines)
        if label is None and outlines is None:
            beside = (name for name in outline_names(file) if (path.parent / name).is_file())
            if (outlines := next(beside, None)) is None:
                lacks = "label" if names[1] else "column named label"
                raise InputError(f"{path}, line {line}: {file} has no {lacks} and no annotations")
        item = Item(file, patient and patient.upper(), label and whole_number(label), outlines)
        first = items.setdefault(posixpath.normpath(file), item)
        if (first.patient, first.label, first.annotations) != (item.patient, item.label, outlines):
            raise InputError(f"{path}, line {line}: {file} is listed twice, with other details")
    return Source(path.parent, tuple(items.values()), tuple(sheet.notes))


def _read(path: Path, keep_ragged: bool = False) -> Sheet:
    return read_sheet(path, expected=(*PATH_NAMES, *_LABEL, *_PATIENT), keep_ragged=keep_ragged)


def _forward(file: str) -> str:
    return file.replace("\\", "/")
