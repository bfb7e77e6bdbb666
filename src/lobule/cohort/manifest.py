"""A table with a row for each slide."""

import math
from contextlib import suppress
from pathlib import Path

from lobule.cohort.inputs import MAX_SLIDES, Entry
from lobule.core.errors import InputError
from lobule.slides.opening import SUFFIXES, find_slides
from lobule.tables.file_column import PATH_NAMES, file_column
from lobule.tables.sheet import read_sheet


def read_manifest(path: Path) -> tuple[list[Entry], tuple[str, ...]]:
    sheet = read_sheet(path, expected=(*PATH_NAMES, "mpp"))
    if sheet.cells.height > MAX_SLIDES:
        raise InputError(f"{path.name} has over {MAX_SLIDES:,} rows: split it")
    if first := next((n for n in sheet.cells.columns if n.lower().endswith(SUFFIXES)), None):
        raise InputError(f"{path.name} needs a header above {first}, with a column named path")
    # A column of folders has no file names, and is known by its heading alone.
    candidates = (file_column(sheet, SUFFIXES), *map(sheet.find, PATH_NAMES))
    if (path_column := next(filter(None, candidates), None)) is None:
        raise InputError(f"{sheet.name} is not a manifest: name the column of slide files 'path'")
    mpp_column = sheet.find("mpp")
    scales = sheet.numbers(mpp_column).to_series() if mpp_column else [None] * sheet.cells.height
    entries = []
    for line, row, mpp in zip(sheet.lines, sheet.cells.iter_rows(named=True), scales, strict=True):
        if (written := row.pop(path_column)) is None:
            raise InputError(f"{path.name}, line {line}: '{path_column}' is empty")
        if mpp is not None and math.isnan(mpp):
            raise InputError(f"{path.name}, line {line}: '{mpp_column}' is not one clear number")
        if "\0" in written:
            raise InputError(f"{path.name}, line {line}: no file can have this name")
        entries += [Entry(slide, mpp, row) for slide in _slides(path.parent, written)]
    return entries, sheet.notes


def _slides(folder: Path, written: str) -> list[Path]:
    """A path that leads to no slide is kept, so that it fails in its own row."""
    path = folder / written.replace("\\", "/")
    with suppress(InputError, OSError, RuntimeError):
        path = folder / Path(written.replace("\\", "/")).expanduser()
        return find_slides([path])
    return [path]
