"""Checking what is to be attached to a case, and finding the files that it is made of."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lobule.cases.attachment import AttachmentKind
from lobule.cases.store.locks import scratch_folder
from lobule.core.errors import InputError
from lobule.core.files import existing

Source = str | os.PathLike[str] | Mapping[str, object]

_TABLES = (".csv", ".tsv", ".txt", ".data", ".arff", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_PICTURES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp")


@dataclass(frozen=True)
class Material:
    kind: AttachmentKind
    name: str
    files: dict[str, Path]  # by name within their folder; the first is the one to open
    synthetic: bool = False
    mpp: float | None = None

    @property
    def is_tissue(self) -> bool:
        return self.kind != AttachmentKind.CYTOLOGY

    @property
    def portable_files(self) -> dict[str, Path]:
        """A lone file gets a name that every system allows. Several must keep theirs."""
        first, *others = self.files.values()
        suffix = re.sub(r"[^\w.]", "", first.suffix, flags=re.ASCII)
        return self.files if others else {f"{self.kind}{suffix}": first}


@contextmanager
def examined(
    source: Source,
    name: str | None,
    mpp: float | None,
    row: str | None = None,
    sheet: str | None = None,
    columns: str | None = None,
) -> Iterator[Material]:
    """Check what is to be attached, and give its files while the block lasts.

    `name` is the file's own name, where `source` is an upload under another.
    """
    if isinstance(source, Mapping):
        with _aspirates(source, name or "scores.csv", row, sheet, columns) as material:
            yield material
        return
    path = existing(source).absolute()
    name = name or path.name
    if names_a_table(name):
        with _aspirates(path, name, row, sheet, columns) as material:
            yield material
    elif (row, sheet, columns) != (None, None, None):
        raise InputError(f"{name} is not a table, so it has no row, sheet or columns to choose")
    else:
        yield _tissue(path, name, mpp)


def slides_in(folder: Path) -> list[Path]:
    """The slides and pictures in and below a folder, with A2 before A10. Results are left out."""
    from lobule.results.registry import result_files
    from lobule.slides.finding import find_slides

    def by_number(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path).casefold())

    return sorted(find_slides([folder], result_files), key=by_number)


def names_a_table(name: str) -> bool:
    return Path(name).suffix.lower() in _TABLES


def taking_the_scale(files: Iterable[Path], is_per_pixel: bool) -> list[Path]:
    """The files to which one scale, given for all of them, applies."""
    from lobule.slides.opening import usable_scale
    from lobule.slides.precedence import is_correction

    stated = {}
    for file in (file for file in files if not names_a_table(file.name)):
        with suppress(InputError, OSError):  # attaching it will give the reason
            stated[file] = scale.mpp if (scale := usable_scale(file)) else None
    corrects = is_correction(stated.values(), is_per_pixel)
    return [file for file, mpp in stated.items() if corrects or mpp is None]


def _tissue(path: Path, name: str, mpp: float | None) -> Material:
    from lobule.slides.opening import open_slide

    with open_slide(path, mpp) as slide:
        kind = (
            AttachmentKind.PICTURE
            if Path(name).suffix.lower() in _PICTURES
            else AttachmentKind.SLIDE
        )
        files = {f.relative_to(slide.path.parent).as_posix(): f for f in (slide.path, *slide.files)}
        return Material(kind, name, files, slide.synthetic, mpp)


@contextmanager
def _aspirates(
    source: Path | Mapping[str, object],
    name: str,
    row: str | None,
    sheet: str | None,
    columns: str | None,
) -> Iterator[Material]:
    from lobule.cases.attachments.own_rows import as_csv, own_rows
    from lobule.cytology.model import as_model_input, shipped_model_for
    from lobule.cytology.reading import read_table

    table = read_table(source, name=name, sheet=sheet, columns=columns)
    table = as_model_input(table, shipped_model_for(table))
    places = own_rows(table, row)
    if isinstance(source, Path) and row is None and not (columns or table.sheet.other_sheets):
        yield Material(AttachmentKind.CYTOLOGY, name, {source.name: source})
        return
    # Only this patient's rows are kept, so that deleting another patient leaves nothing here.
    with scratch_folder() as scratch:
        path = scratch / "cytology.csv"
        path.write_bytes(as_csv(table, places).encode())
        yield Material(AttachmentKind.CYTOLOGY, name, {path.name: path})
