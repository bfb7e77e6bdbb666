"""Features and labels given apart, as scikit-learn takes them."""

from dataclasses import replace
from typing import Any

from lobule.core.errors import InputError
from lobule.cytology.reading import TableSource, read_table
from lobule.cytology.summaries import is_summary
from lobule.tables.assignment import assign_roles
from lobule.tables.frames import as_column
from lobule.tables.header import is_unnamed, unique_names
from lobule.tables.roles import sample_columns
from lobule.tables.table import Table


def labelled_table(source: TableSource, y: Any, groups: Any, positive: object) -> Table:
    """`y` and `groups` have an entry for each row of `source`, in its order."""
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
    if is_summary(sheet.cells.columns):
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
