"""`read_table`: from a file, a data frame or typed-in cases to a `Table`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from lobule.core.errors import InputError
from lobule.tables.assignment import assign_roles
from lobule.tables.body import HeaderError
from lobule.tables.frames import as_frame
from lobule.tables.header import listed, unique_names
from lobule.tables.layouts import LAYOUTS
from lobule.tables.roles import is_placeholder
from lobule.tables.sheet import Sheet, read_sheet, sheet_from_frame
from lobule.tables.table import Table

TableSource = Any
"""A path, a file's bytes, a Polars or pandas frame, a mapping, a list of mappings or a `Table`."""


def read_table(
    source: TableSource,
    *,
    columns: str | Sequence[str] | None = None,
    label: str | None = None,
    positive: str | None = None,
    group: str | None = None,
    name: str | None = None,
) -> Table:
    """Read cases, and find their ids, features, labels and patients.

    `columns` is a list, or one text with commas, of: the columns to use as features; or new names
    for all the columns, or for all the features; or OLD=NEW pairs; or just "wbc", "wdbc" or "wpbc"
    to say that the features stand in that table's order. `label` and `group` are names, or
    positions from 1. `positive` is the label that means malignant.
    """
    if isinstance(source, Table):
        return source
    asked = [
        part.strip() for part in (columns.split(",") if isinstance(columns, str) else columns or ())
    ]
    sheet, asked = _sheet(source, name, asked)
    try:
        table = _with_columns(sheet, asked, label, group)
    except InputError as error:
        raise InputError(f"{sheet.name}: {error}") from error
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    return replace(table, positive=None if positive is None else str(positive), path=path)


def _sheet(source: TableSource, name: str | None, asked: list[str]) -> tuple[Sheet, list[str]]:
    """The sheet, and what is left to do of `asked`."""
    if not isinstance(source, str | bytes | os.PathLike):
        return sheet_from_frame(as_frame(source), name or "the table"), asked
    try:
        return read_sheet(source, name=name, keep_ragged=True, keep_numeric=True), asked
    except HeaderError as error:
        if len(asked) < 2:
            raise InputError(f"{error}, or name every column with --columns") from error
        return read_sheet(source, name=name, names=asked, keep_ragged=True), []


def _with_columns(sheet: Sheet, asked: list[str], label: str | None, group: str | None) -> Table:
    def assign(sheet: Sheet, **options: Any) -> Table:
        roles = _column(sheet, label, "--label"), _column(sheet, group, "--group")
        return assign_roles(sheet, *roles, **options)

    if not asked:
        return assign(sheet)
    present = [column for column in map(sheet.find, asked) if column]
    if present == sheet.cells.columns and len(asked) == len(present):  # the header, restated
        return assign(sheet)
    if len(set(present)) == len(asked):
        return assign(sheet, chosen=present)
    if len(asked) == 1 and asked[0].lower() in LAYOUTS:
        return assign(sheet, layout=LAYOUTS[asked[0].lower()])
    if all("=" in pair for pair in asked):
        pairs = (pair.rsplit("=", 1) for pair in asked)
        return assign(
            _renamed(sheet, {_column(sheet, old, "--columns"): new for old, new in pairs})
        )
    if len(asked) == sheet.cells.width:
        return assign(_renamed(sheet, dict(zip(sheet.cells.columns, asked, strict=True))))
    features = list(assign(sheet).sources.values())
    if len(asked) == len(features) and all(map(is_placeholder, features)):
        return assign(_renamed(sheet, dict(zip(features, asked, strict=True))))
    absent = [name for name in asked if not sheet.find(name)]
    raise InputError(
        (f"it has no column '{absent[0]}'" if absent else "a column is named twice")
        + f"; give --columns some of {listed(sheet.cells.columns)}, "
        f"or new names for all {sheet.cells.width}"
    )


def _renamed(sheet: Sheet, names: Mapping[Any, str]) -> Sheet:
    header = unique_names([names.get(column, column) for column in sheet.cells.columns])
    return replace(sheet, cells=pl.DataFrame(dict(zip(header, sheet.cells, strict=True))))


def _column(sheet: Sheet, name: str | None, option: str) -> str | None:
    if name is None:
        return None
    name, columns = str(name).strip(), sheet.cells.columns
    if found := sheet.find(name):
        return found
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise InputError(f"{option} is '{name}', but the columns are {listed(columns)}")
