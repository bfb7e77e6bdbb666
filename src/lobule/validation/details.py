"""What the user knows of each slide: the summary's further columns, and a table of the truth."""

import os
from pathlib import Path

from lobule.core.errors import InputError, refusal
from lobule.datasets.manifest import (
    PATH_NAMES,
    forward,
    has_slide_suffix,
    read_slide_table,
    with_label_column,
)
from lobule.tables.header import listed, name_key
from lobule.tables.sheet import Sheet
from lobule.validation.run import Run, as_typed

Cells = list[str | None]
Details = dict[str, Cells]
"""By column, a cell for each row of the run."""

_ROWS_TRIED = 200


def read_details(run: Run, truth: Path | None) -> tuple[Details, list[str]]:
    """A column of the table of the truth comes before one of the same name in the summary."""
    details = {name: as_typed(run.sheet.text(name)).to_list() for name in run.carried}
    if truth is None:
        return details, []
    sheet = read_slide_table(
        truth, lambda cell: has_slide_suffix(cell) or bool(run.rows_named(cell))
    )
    slides = _slide_column(sheet, run, truth.parent)
    sheet = with_label_column(sheet, slides)
    others = [name for name in sheet.cells.columns if name != slides]
    rows = zip(*(sheet.text(name) for name in (slides, *others)), strict=True)
    joined: dict[int, list[str | None]] = {}
    unmapped = []
    for line, (name, *cells) in zip(sheet.lines, rows, strict=True):
        found = _rows(run, name, truth.parent)
        if len({run.paths[row] for row in found}) > 1:
            raise InputError(
                f"{truth.name}, line {line}: several slides are called {name}: give its path"
            )
        if any(joined.setdefault(row, cells) != cells for row in found):
            raise InputError(f"{truth.name}, line {line}: {name} is listed twice, with other cells")
        if not found:
            unmapped.append(name or f"line {line}")
    replaced = {name_key(name) for name in others}
    details = {name: cells for name, cells in details.items() if name_key(name) not in replaced}
    for at, name in enumerate(others):
        details[name] = [joined[row][at] if row in joined else None for row in range(len(run))]
    note = f"{len(unmapped):,} row(s) of {truth.name} name no mapped slide: {listed(unmapped, 3)}."
    return details, [*sheet.notes, note] if unmapped else [*sheet.notes]


def find_column(details: Details, *spellings: str) -> str | None:
    names = {name_key(name): name for name in reversed(details)}
    keys = (name_key(prefix + one) for one in spellings for prefix in ("", "manifest_"))
    return next((names[key] for key in keys if key in names), None)


def asked_column(details: Details, name: str, setting: str) -> str:
    if found := name if name in details else find_column(details, name):
        return found
    template = "{@" + setting + "} is '{name}', but "
    if details:
        template += "the columns that you gave for the slides are {columns}"
    else:
        template += "the slides were mapped without a manifest: give a table of them with {@truth}"
    raise refusal("no_such_column", template, name=name, columns=listed(details))


def _slide_column(sheet: Sheet, run: Run, folder: Path) -> str:
    """Of the columns that name mapped slides, one that is headed so, or else that names most."""
    named = {
        column.name: sum(bool(_rows(run, cell, folder)) for cell in column)
        for column in sheet.cells.gather_every(sheet.cells.height // _ROWS_TRIED + 1)
    }
    if not any(named.values()):
        raise InputError(f"{sheet.name} names none of the mapped slides, such as {run.files[0]}")
    headed = (name for name in map(sheet.find, PATH_NAMES) if name and named[name])
    return next(headed, max(named, key=lambda name: named[name]))


def _rows(run: Run, name: str | None, folder: Path) -> list[int]:
    if not name:
        return []
    whole = os.path.normpath(folder.absolute() / forward(name))
    return run.rows_named(whole) or run.rows_named(name)
