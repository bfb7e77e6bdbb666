"""`read_table`: from a file, a data frame or typed-in cases to a `Table`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from lobule.core.errors import InputError, refusal
from lobule.cytology.columns.recognition import recognise
from lobule.cytology.columns.summaries import (
    is_summary,
    is_tile_summary,
    summary_table,
    tile_summary_table,
)
from lobule.cytology.columns.wisconsin import LAYOUTS
from lobule.tables.formats.body import HeaderError
from lobule.tables.formats.frames import as_column, as_frame
from lobule.tables.header import is_unnamed, listed, unique_names
from lobule.tables.layout import Layout
from lobule.tables.roles import assign_roles, is_placeholder, sample_columns
from lobule.tables.sheet import Sheet, about, read_sheet, sheet_from_frame, with_advice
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
    sheet: str | None = None,
) -> Table:
    """Read cases, and find their ids, features, labels and patients.

    `columns` is a list, or one text with commas, of: the columns to use as features; or new names
    for all the columns, or for all the features; or OLD=NEW pairs; or just "wbc", "wdbc" or "wpbc"
    to say that the features stand in that table's order. `label` and `group` are names, or
    positions from 1. `positive` is the label that means malignant. `sheet` names a workbook's
    sheet, and is needed where several hold tables.
    """
    if isinstance(source, Table):
        return source
    read, asked = _sheet(source, name, sheet, _names(columns))
    with about(read.name):
        if read.cells.width == 1 and not read.numbers(*read.cells.columns)[:, 0].is_finite().any():
            raise refusal("not_a_table", "it is not a table, but one column of words")
        table = _with_columns(read, asked, label, group)
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    return replace(table, positive=None if positive is None else str(positive), path=path)


def with_columns(table: Table, columns: str | Sequence[str]) -> Table:
    """A table that was read already, with `columns` as for `read_table`."""
    with about(table.name):
        return replace(_with_columns(table.sheet, _names(columns), None, None), path=table.path)


def _names(columns: str | Sequence[str] | None) -> list[str]:
    parts = columns.split(",") if isinstance(columns, str) else columns or ()
    return [part.strip() for part in parts]


def _sheet(
    source: TableSource, name: str | None, sheet: str | None, asked: list[str]
) -> tuple[Sheet, list[str]]:
    """The sheet, and what is left to do of `asked`."""
    if not isinstance(source, str | bytes | os.PathLike):
        return sheet_from_frame(as_frame(source), name or "the table"), asked
    read = partial(read_sheet, source, name=name, sheet=sheet, keep_ragged=True)
    try:
        return read(keep_numeric=True), asked
    except HeaderError as error:
        if len(asked) < 2:
            raise with_advice(error, ", or name every column with {@columns}") from error
        return read(names=asked), []
    except InputError as error:
        if error.reason.code == "several_sheets":
            raise with_advice(error, ", or say which to read with {@sheet}") from error
        raise


def _with_columns(sheet: Sheet, asked: list[str], label: str | None, group: str | None) -> Table:
    def assign(sheet: Sheet, chosen: Sequence[str] = (), layout: Layout | None = None) -> Table:
        roles = _column(sheet, label, "label"), _column(sheet, group, "group")
        if is_summary(sheet.cells.columns):
            return summary_table(sheet, chosen, *roles)
        if is_tile_summary(sheet.cells.columns):
            return tile_summary_table(sheet, chosen, *roles)
        return assign_roles(sheet, *roles, chosen, partial(recognise, asked=layout))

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
        return assign(_renamed(sheet, {_column(sheet, old, "columns"): new for old, new in pairs}))
    if len(asked) == sheet.cells.width:
        return assign(_renamed(sheet, dict(zip(sheet.cells.columns, asked, strict=True))))
    features = list(assign(sheet).sources.values())
    if len(asked) == len(features) and all(map(is_placeholder, features)):
        return assign(_renamed(sheet, dict(zip(features, asked, strict=True))))
    absent = [name for name in asked if not sheet.find(name)]
    raise refusal(
        "no_such_column",
        ("it has no column '{name}'" if absent else "a column is named twice")
        + "; give {@columns} some of {columns}, or new names for all {count}",
        name=absent[0] if absent else "",
        columns=listed(sheet.cells.columns),
        count=sheet.cells.width,
    )


def _renamed(sheet: Sheet, names: Mapping[Any, str]) -> Sheet:
    header = unique_names([names.get(column, column) for column in sheet.cells.columns])
    return replace(sheet, cells=pl.DataFrame(dict(zip(header, sheet.cells, strict=True))))


def _column(sheet: Sheet, name: str | None, setting: str) -> str | None:
    if name is None:
        return None
    name, columns = str(name).strip(), sheet.cells.columns
    if found := sheet.find(name):
        return found
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    template = "{@" + setting + "} is '{name}', but the columns are {columns}"
    raise refusal("no_such_column", template, name=name, columns=listed(columns))


def labelled_table(source: TableSource, y: Any, groups: Any, positive: object) -> Table:
    """A table from features, labels and patients that are given apart, as scikit-learn takes them.

    `y` and `groups` have an entry for each row of `source`, in its order.
    """
    table = read_table(source)
    if y is not None and not isinstance(source, Table):
        table = _every_column(table, but=(getattr(y, "name", None), getattr(groups, "name", None)))
    if y is not None:
        table, name = _with_column(table, y, "y")
        table = replace(table, label_name=name, ones_are_positive=True)
    if groups is not None:
        table, name = _with_column(table, groups, "groups")
        table = replace(table, group_name=name)
    return table if positive is None else replace(table, positive=str(positive))


def _every_column(table: Table, but: tuple[object, ...]) -> Table:
    """The caller chose X, so only ids and columns named as labels or groups are no features."""
    sheet = table.sheet
    if is_summary(sheet.cells.columns) or is_tile_summary(sheet.cells.columns):
        return table
    if table.layout and not any(map(is_unnamed, table.sources.values())):
        return table
    chosen = [
        column.name
        for column in sample_columns(sheet)
        if not (column.name in but or column.names_an_id or column.names_a_label)
        and (column.is_numeric or column.holds_levels)
    ]
    if not chosen:
        raise InputError("X has no column of numbers or of categories")
    return replace(assign_roles(sheet, None, None, chosen), path=table.path)


def _with_column(table: Table, values: Any, setting: str) -> tuple[Table, str]:
    cells, column = table.sheet.cells, as_column(values, setting)
    if len(column) != len(table):
        raise InputError(f"{setting} has {len(column):,} entries, but X has {len(table):,} rows")
    (name,) = unique_names([str(getattr(values, "name", None) or setting)])
    if name in table.sources.values():
        if name != setting:
            raise InputError(f"'{name}' is given as {setting}, and cannot also be a feature")
        name = unique_names([*cells.columns, name])[-1]
    sheet = replace(table.sheet, cells=cells.with_columns(column.alias(name)))
    return replace(table, sheet=sheet), name
