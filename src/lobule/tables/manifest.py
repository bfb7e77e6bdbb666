"""The one reader of manifests: tables with a row for each slide or picture."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.core.errors import InputError

if TYPE_CHECKING:
    from lobule.tables.sheet import Sheet

PATH_NAMES = (
    "path", "file path", "slide path", "file", "filename", "slide", "image", "picture", "wsi",
)  # fmt: skip
LABEL_NAMES = ("label", "class", "diagnosis", "truth", "ground truth")
OUTLINE_NAMES = ("annotations", "geojson")
PATIENT_NAMES = ("patient", "patient id", "case", "case id")
_BOOKKEEPING = ("x", "y", "width", "height", "fold", "split", "id", "index", "source")
_TEXT_TABLES = (".csv", ".tsv", ".txt")
_TABLES = (*_TEXT_TABLES, ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_FEWEST_MEASUREMENTS = 5

# Headings are matched without case, spaces or punctuation, and with u for µ.
_UNIT = r"(um|microns?|micromet(er|re)s?|(?P<other>nm|mm|nanomet(er|re)s?))"
_PIXEL = r"(per)?(px|pix|pixels?)"
_SCALE_HEADING = re.compile(
    r"(slide|image|wsi|scan(ner)?|level0|base|native|original|openslide|aperio)?"
    r"(?P<name>mpp|(px|pixel)(size|spacing|width)|physicalsize)?[xy]?(scale|resolution|spacing)?"
    rf"(in)?({_UNIT}(?P<pixel>{_PIXEL})?)?(mpp)?[xy]?(value)?"
    r"|(?P<inverse>(px|pix|pixels?)per(um|microns?|micromet(er|re)s?))"
)


@dataclass(frozen=True)
class Manifest:
    """`files` are as written, but with forward slashes, and lie relative to the manifest."""

    sheet: "Sheet"
    file_column: str
    files: list[str]
    scales: list[float | None]
    """Microns per pixel, where the row gives them."""

    def column(self, *spellings: str) -> list[str | None]:
        name = self.sheet.find(*spellings)
        return self.sheet.text(name).to_list() if name else [None] * len(self.files)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES and not path.is_dir()


def is_manifest(path: Path, suffixes: tuple[str, ...]) -> bool:
    """A table of measurements is none, though it may name the picture that each row came from."""
    if not is_table(path):
        return False
    if path.suffix.lower() in _TEXT_TABLES:
        # Most tables of measurements name no picture, and are spared being read twice.
        with path.open("rb") as file:
            start = file.read(65_536).replace(b"\0", b"").lower()
        if not any(suffix.encode() in start for suffix in suffixes):
            return False
    try:
        sheet = _read(path, keep_ragged=True)
    except InputError:
        return False
    if (files := _file_column(sheet, suffixes)) is None:
        return False
    known = {files, *map(sheet.find, (*LABEL_NAMES, *PATIENT_NAMES, *_BOOKKEEPING))}
    others = [name for name in sheet.cells.columns if name not in known and not _as_scale(name)]
    measured = sum(column.is_finite().any() for column in sheet.numbers(*others)) if others else 0
    if measured >= _FEWEST_MEASUREMENTS:
        return False
    named = sheet.cells[files].drop_nulls().head(100)
    return not measured or any((path.parent / forward(name)).is_file() for name in named)


def read_manifest(path: Path, suffixes: tuple[str, ...]) -> Manifest:
    sheet = _read(path)
    if first := next((n for n in sheet.cells.columns if n.lower().endswith(suffixes)), None):
        raise InputError(f"{path.name} needs a header above {first}, with a column named path")
    # A column of folders has no file names, and is known by its heading alone.
    if (column := _file_column(sheet, suffixes) or sheet.find(*PATH_NAMES)) is None:
        raise InputError(f"{path.name} is not a manifest: name the column of its files 'path'")
    files = []
    for line, file in zip(sheet.lines, sheet.cells[column], strict=True):
        if file is None:
            raise InputError(f"{path.name}, line {line}: '{column}' is empty")
        if "\0" in file:
            raise InputError(f"{path.name}, line {line}: no file can have this name")
        files.append(forward(file))
    return Manifest(sheet, column, files, _scales(sheet))


def forward(file: str) -> str:
    return file.replace("\\", "/")


def _read(path: Path, keep_ragged: bool = False) -> "Sheet":
    from lobule.tables.sheet import read_sheet

    expected = (*PATH_NAMES, *LABEL_NAMES, *PATIENT_NAMES, "mpp")
    return read_sheet(path, expected=expected, keep_ragged=keep_ragged)


def _file_column(sheet: "Sheet", suffixes: tuple[str, ...]) -> str | None:
    """A column named "slide" may hold only ids, so file names count for more than headings."""
    with_files = [
        column.name
        for column in sheet.cells.head(1000)
        if any(cell.lower().endswith(suffixes) for cell in column.drop_nulls())
    ]
    named = (column for name in PATH_NAMES if (column := sheet.find(name)) in with_files)
    return next(named, with_files[0] if len(with_files) == 1 else None)


def _as_scale(heading: str) -> re.Match[str] | None:
    from lobule.tables.header import name_key

    key = name_key(heading).replace("μ", "u")
    match = _SCALE_HEADING.fullmatch(key)
    in_microns = re.match(r"(scale|resolution|spacing)(in)?(um|micro)", key)
    return match if match and (any(match.group("name", "pixel", "inverse")) or in_microns) else None


def _scales(sheet: "Sheet") -> list[float | None]:
    scales: list[float | None] = [None] * sheet.cells.height
    for column in sheet.cells.columns:
        if not (heading := _as_scale(column)):
            continue
        if heading["other"] or heading["inverse"]:
            raise InputError(f"{sheet.name}: give '{column}' in microns per pixel, named mpp")
        for row, mpp in enumerate(sheet.numbers(column).to_series()):
            if mpp is None:
                continue
            if not 0 < mpp < math.inf:
                problem = "is not one clear number above 0"
            elif not math.isclose(mpp, scales[row] or mpp, rel_tol=0.02):
                problem = "disagrees with the row's other scale"
            else:
                scales[row] = scales[row] or mpp
                continue
            raise InputError(f"{sheet.name}, line {sheet.lines[row]}: '{column}' {problem}")
    return scales
