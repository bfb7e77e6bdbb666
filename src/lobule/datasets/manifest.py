"""The one reader of manifests: tables with a row for each slide or picture."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.core.errors import InputError
from lobule.core.labels import label_key, names_other_tissue, names_tumour
from lobule.slides.formats import SUFFIXES

if TYPE_CHECKING:
    from lobule.tables.sheet import Sheet

PATH_NAMES = (
    "path", "file path", "slide path", "file", "filename", "slide", "image", "picture", "wsi",
    "slide id", "slide name", "image id", "image name",
)  # fmt: skip
LABEL_NAMES = ("label", "class", "diagnosis", "truth", "ground truth")
OUTLINE_NAMES = ("annotations", "geojson", "xml")
PATIENT_NAMES = ("patient", "patient id", "case", "case id")
_HEADINGS = (*PATH_NAMES, *LABEL_NAMES, *PATIENT_NAMES, "mpp")
_BOOKKEEPING = ("x", "y", "width", "height", "fold", "split", "id", "index", "source")
_TEXT_TABLES = (".csv", ".tsv", ".txt")
_TABLES = (*_TEXT_TABLES, ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_MIN_MEASUREMENTS = 5
_SEARCHED_LEVELS = 3
_SMALL_TABLE_BYTES = 2**20
_MAX_LIST_BYTES = 2**26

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
    """A table of slides. Its `files` have forward slashes, and lie relative to it."""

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


def forward(file: str) -> str:
    """A path with forward slashes, as one from Windows has not."""
    return file.replace("\\", "/")


def without_suffix(file: str) -> str:
    """A slide's name as studies list it: `a.ome.tif` and `a.svs` are both `a`."""
    return re.sub(r"(\.ome)?\.\w+$", "", file, flags=re.IGNORECASE)


def has_slide_suffix(file: str) -> bool:
    return file.lower().endswith(SUFFIXES)


def is_manifest(path: Path) -> bool:
    """Whether a file lists slides. A table of measurements does not, even if it names pictures."""
    if not (is_table(path) and path.is_file()):  # a pipe can be read only once
        return False
    if path.suffix.lower() in _TEXT_TABLES and path.stat().st_size > _SMALL_TABLE_BYTES:
        # Most large tables name no picture, and are spared being read twice.
        with path.open("rb") as file:
            start = file.read(65_536).replace(b"\0", b"").lower()
        if not any(suffix.encode() in start for suffix in SUFFIXES):
            return False
    try:
        sheet = read_slide_table(path, has_slide_suffix, keep_ragged=True)
    except InputError:
        return False
    known = set(map(sheet.find, (*_HEADINGS, *_BOOKKEEPING)))
    others = [name for name in sheet.cells.columns if name not in known and not _as_scale(name)]
    measured = sum(column.is_finite().any() for column in sheet.numbers(*others)) if others else 0
    if measured >= _MIN_MEASUREMENTS:
        return False
    nearby = _NearbySlides(path.parent)
    if (files := _file_column(sheet, nearby)) is None:
        return False
    named = sheet.cells[files].drop_nulls().head(100)
    return not measured or any(
        (path.parent / forward(name)).is_file() or nearby.called(name) for name in named
    )


def read_manifest(path: Path) -> Manifest:
    """Read a table of slides. It needs no header, and may name slides without their suffixes."""
    nearby = _NearbySlides(path.parent)
    sheet = read_slide_table(path, lambda cell: has_slide_suffix(cell) or bool(nearby.called(cell)))
    # A column of folders has no file names, and is known by its heading alone.
    if (column := _file_column(sheet, nearby) or sheet.find(*PATH_NAMES)) is None:
        raise InputError(f"{path.name} is not a manifest: name the column of its files 'path'")
    files = []
    for line, file in zip(sheet.lines, sheet.cells[column], strict=True):
        if file is None:
            raise InputError(f"{path.name}, line {line}: '{column}' is empty")
        if "\0" in file:
            raise InputError(f"{path.name}, line {line}: no file can have this name")
        if len(found := nearby.called(file)) > 1:
            raise InputError(
                f"{path.name}, line {line}: {file} may be {found[0]} or {found[1]}: give its path"
            )
        files.append(found[0] if found else forward(file))
    return Manifest(with_label_column(sheet, column), column, files, _scales(sheet))


def read_slide_table(
    path: Path, names_a_slide: Callable[[str], bool], keep_ragged: bool = False
) -> "Sheet":
    """A table with a row for each slide. It has no header if its first row is like the others."""
    from lobule.tables.sheet import read_sheet

    def read(is_data: Callable[[str], bool]) -> "Sheet":
        return read_sheet(
            path,
            expected=_HEADINGS,
            is_data=lambda row: any(is_data(cell) for cell in row if cell),
            keep_ragged=keep_ragged,
        )

    if names := _plain_list(path):
        return names
    sheet = read(names_a_slide)
    has_suffixes = any(has_slide_suffix(cell) for cell in sheet.cells.row(0) if cell)
    if not sheet.has_header or has_suffixes or sheet.find(*_HEADINGS):
        return sheet
    # The first slide of a study's table may not be here, but its label recurs below it.
    recurring = {column.name for column in sheet.cells if (column == column.name).any()}
    return read(recurring.__contains__) if recurring else sheet


def with_label_column(sheet: "Sheet", file_column: str) -> "Sheet":
    """In a table with no header, the name `label` goes to a column that plainly holds labels."""
    if sheet.has_header:
        return sheet
    others = (name for name in sheet.cells.columns if name != file_column)
    keys = {name: set(map(label_key, sheet.text(name).drop_nulls().unique())) for name in others}
    sides = {
        name: any(map(names_tumour, own)) + any(map(names_other_tissue, own))
        for name, own in keys.items()
    }
    worded = sorted(filter(sides.get, keys), key=lambda name: -sides[name])
    coded = [name for name in keys if keys[name] and keys[name] <= {"-1", "0", "1"}]
    if not worded and len(coded) != 1:
        return sheet
    column = (worded or coded)[0]
    note = f"{sheet.name} has no header: its {column} was taken for the labels."
    return replace(sheet, cells=sheet.cells.rename({column: "label"}), notes=(*sheet.notes, note))


def _plain_list(path: Path) -> "Sheet | None":
    """File names, one to a line. The spaces in them would otherwise be taken to part columns."""
    import polars as pl

    from lobule.tables.formats.delimited import to_utf8
    from lobule.tables.sheet import Sheet, about

    is_text = path.suffix.lower() in _TEXT_TABLES and path.is_file()
    if not is_text or path.stat().st_size > _MAX_LIST_BYTES:
        return None
    with about(path.name):
        text = to_utf8(path.read_bytes()).decode()
    if re.search(r'[,;|"\t]', text):
        return None
    names = {at: line.strip() for at, line in enumerate(text.splitlines(), 1) if line.strip()}
    if not names or not all(map(has_slide_suffix, names.values())):
        return None
    return Sheet(path.name, pl.DataFrame({"path": list(names.values())}), pl.Series(list(names)))


class _NearbySlides:
    """The slides beside a manifest, and in the nearest folders below it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._slides_in = cache(_slides_by_name)

    def called(self, name: str) -> list[str]:
        """The paths of the least deep slides whose name, without its suffix, is `name`."""
        if has_slide_suffix(name):
            return []
        place = self.folder / (name := forward(name))
        # A MIRAX slide keeps its pixels in a folder of its own name.
        if os.path.lexists(place) and not os.path.lexists(place / "Slidedat.ini"):
            return []
        key = name.casefold().removeprefix("./")
        beside = self._slides_in(place.parent, "*") if "/" in key else {}
        if found := beside.get(place.name.casefold()):
            return [f"{name.rpartition('/')[0]}/{file}" for file in found]
        levels = (self._slides_in(self.folder, "*/" * n + "*") for n in range(_SEARCHED_LEVELS))
        return next((level[key] for level in levels if key in level), [])


def _slides_by_name(folder: Path, pattern: str) -> dict[str, list[str]]:
    slides = defaultdict(list)
    with suppress(OSError, ValueError):
        for file in sorted(glob(pattern, root_dir=folder)):  # noqa: PTH207  it skips hidden files
            if has_slide_suffix(file):
                slides[without_suffix(Path(file).name).casefold()].append(forward(file))
    return dict(slides)


def _file_column(sheet: "Sheet", nearby: _NearbySlides) -> str | None:
    """A column named "slide" may hold only ids, so file names count for more than headings."""
    first_rows = sheet.cells.head(1000)
    headed = [name for name in map(sheet.find, PATH_NAMES) if name]

    def columns_with(test: Callable[[str], object], names: list[str]) -> list[str]:
        return [name for name in names if any(map(test, first_rows[name].drop_nulls()))]

    found = columns_with(has_slide_suffix, first_rows.columns) or columns_with(
        nearby.called, headed or first_rows.columns
    )
    return next((name for name in headed if name in found), found[0] if len(found) == 1 else None)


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
