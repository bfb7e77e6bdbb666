"""What the user knows of each slide: its label, its patient and any further columns."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lobule.core.errors import InputError, refusal
from lobule.core.labels import BENIGN, NO, label_key
from lobule.core.reasons import because
from lobule.datasets.dataset import patient_key
from lobule.datasets.labels import means_other, means_tumour, tumour_labels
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


def read_labels(
    cells: Cells, column: str, positive: str | Sequence[str] | None
) -> tuple[np.ndarray, set[str], str]:
    """Whether each slide is positive, the labels that mean so, and that in words."""
    keys = {cell: label_key(cell) for cell in dict.fromkeys(cells) if cell}
    spelling = {key: cell for cell, key in reversed(keys.items())}
    if not keys:
        raise refusal("no_labels", "column '{column}' holds no labels", column=column)
    asked = [positive] if isinstance(positive, str) else list(map(str, positive or ()))
    if len(asked) == 1 and label_key(asked[0]) not in spelling:
        asked = [name.strip() for name in asked[0].split(",") if name]
    if not asked and name_key(column).removeprefix("is") in BENIGN:
        template = "column '{column}' may mean either: say which are positive with {@positive}"
        raise refusal("ambiguous_labels", template, column=column)
    labels, holder = list(spelling.values()), f"column '{column}'"
    chosen = set(map(label_key, tumour_labels(labels, asked, setting="positive", holder=holder)))
    is_benign = chosen and all(map(means_other, chosen)) and chosen.isdisjoint(NO)
    if is_benign and any(map(means_tumour, labels)):
        template = "{@positive} takes the labels that should be suspicious, not '{label}'"
        raise refusal("positive_is_benign", template, label=spelling[min(chosen)])
    yes, no = (
        listed(sorted(label for key, label in spelling.items() if (key in chosen) == side))
        for side in (True, False)
    )
    words = f"By '{column}', positive: {yes or 'none'}. Negative: {no or 'none'}."
    return np.array([keys.get(cell or "") in chosen for cell in cells]), chosen, words


def read_patients(cells: Cells | None, count: int) -> tuple[np.ndarray, list[str]]:
    """Each slide's patient, as a number. A slide that names none is its own."""
    if cells is None:
        template = (
            "No column is headed as the patients', so each slide counts as one: see {@group}."
        )
        return np.arange(count), [str(because("no_patient", template))]
    numbers: dict[str | int, int] = {}
    keys = (patient_key(cell) if cell else row for row, cell in enumerate(cells))
    patients = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    note = f"{cells.count(None):,} slide(s) name no patient, and each counts as one."
    return patients, [note] * (None in cells)
