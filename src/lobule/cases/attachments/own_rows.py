"""Which rows of a cytology table are this patient's. No other patient's may enter her case."""

import re

import numpy as np
import polars as pl

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.core.spreadsheet import csv_text
from lobule.tables.table import Table

MAX_ASPIRATES = 10
_NUMBERS_A_PERSON = re.compile(r"id|no|nr|num|pat|mrn", re.IGNORECASE)


def own_rows(table: Table, row: str | None) -> list[int]:
    """The rows that `row` names, or all if nothing in the table tells its rows apart."""
    names = _naming_columns(table)
    if row is None:
        is_one_patient = table.groups is not None and table.groups.n_unique() == 1
        differ = not is_one_patient and any(column.n_unique() > 1 for column in names)
        places = list(range(len(table)))
    else:
        matches = (
            column.str.to_lowercase() == row.strip().lower() for column in (table.ids, *names)
        )
        places = next((match.arg_true().to_list() for match in matches if match.any()), [])
        differ = table.groups is not None and table.groups.gather(places).n_unique() > 1
    if not places:
        template = "{table} has no row with the id or name {row}"
        raise InputError(because("no_such_row", template, table=table.name, row=repr(row)))
    if differ or len(places) > MAX_ASPIRATES:
        template = (
            "{table} has {count:,} rows, which look like several patients': "
            "choose this patient's with {@row}"
        )
        raise InputError(because("several_patients", template, table=table.name, count=len(places)))
    if np.isnan(table.values[places]).all() and not table.faults.keys() & places:
        raise InputError(because("no_scores", "there is nothing to attach: every score is blank"))
    return places


def _naming_columns(table: Table) -> list[pl.Series]:
    """Ids, and any column of text: a name may stand under a heading in any language."""
    cells = table.sheet.cells
    meant = {*table.sources.values(), _diagnoses(table)}
    others = [name for name in cells.columns if name not in meant]
    roles = [name for name in (table.id_name, table.group_name) if name]
    worded = [
        name
        for name in others
        if table.sheet.numbers(name)[name].is_nan().any() or _NUMBERS_A_PERSON.search(name)
    ]
    return [cells[name].cast(pl.String) for name in dict.fromkeys(roles + worded)]


def _diagnoses(table: Table) -> str | None:
    """The column of labels, unless it was taken for one only because it holds two names."""
    try:
        table.outcome()
    except InputError:
        return None
    return table.label_name


def as_csv(table: Table, places: list[int]) -> str:
    """The rows' ids and features as CSV. A cell that is no number stays, and is refused later."""
    rows = []
    for place in places:
        if fault := table.sheet.faults.get(place):
            raise InputError(f"{table.name}: {fault}")
        written = table.sheet.cells.select(table.sources.values()).row(place)
        cells = zip(table.values[place].tolist(), written, strict=True)
        rows.append([table.ids[place], *(n if n == n else text or "" for n, text in cells)])
    return csv_text(["id", *table.feature_names], rows)
