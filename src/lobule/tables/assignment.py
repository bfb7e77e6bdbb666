"""Giving each column of a sheet its role: id, feature, label, patient or none."""

from collections.abc import Callable, Collection, Iterable, Sequence

from lobule.core.errors import InputError
from lobule.tables.categories import levels_of
from lobule.tables.header import is_unnamed
from lobule.tables.layout import Match
from lobule.tables.outcome import is_diagnosis, is_recurrence
from lobule.tables.roles import Column, is_placeholder, sample_columns
from lobule.tables.sheet import Sheet
from lobule.tables.table import Table


def assign_roles(
    sheet: Sheet,
    label: str | None,
    group: str | None,
    chosen: Sequence[str] = (),
    recognise: Callable[[Sequence[Column]], Match | None] = lambda _: None,
    aside: Collection[str] = (),
) -> Table:
    """`recognise` finds a known layout among the columns, which then settles the features.

    The columns `aside` get no role unless they are named for it.
    """
    if label is not None and label in (group, *chosen):
        raise InputError(f"the labels in '{label}' cannot also be a feature or the group")
    columns = sample_columns(sheet)
    by_name = {column.name: column for column in columns}
    match = recognise([by_name[name] for name in chosen] or columns)
    if match and (label in match.sources.values() or len(match.sources) < len(chosen)):
        match = None
    taken = {*(match.sources.values() if match else chosen), label, *aside}
    rest = [column for column in columns if column.name not in taken]

    ids = _id_columns(rest, columns[0], match)
    rest = [column for column in rest if column not in ids and column.name != group]
    label = label or _label_column(rest, columns, match)
    worded: list[str] = []
    if match:
        sources = match.sources
    elif chosen:
        sources = {name: name for name in chosen}
        worded = [name for name in chosen if by_name[name].is_worded]
    else:
        features = _usual_features([column for column in rest if column.name != label])
        sources = {column.name: column.name for column in features}
        worded = [column.name for column in features if not column.is_numeric or column.is_yes_no]

    notes = list(sheet.notes)
    if match and match.by_order:
        notes.append(
            f"Read the columns as {match.layout.name.upper()}'s, in the standard order: "
            "their names are not known, but their values confirm it."
        )
    if ids and not ids[0].names_an_id and not match:
        notes.append(f"Took '{ids[0].name}' as the id, by its values.")
    return Table(
        sheet,
        sources,
        layout=match.layout if match else None,
        id_name=ids[0].name if ids else None,
        label_name=label,
        group_name=group or _first(columns, lambda column: column.names_a_patient),
        notes=tuple(notes),
        unused=tuple(
            c.name for c in (*ids[1:], *rest) if c.name != label and c.name not in sources.values()
        ),
        categories={name: levels_of(sheet.cells[name]) for name in worded},
    )


def _usual_features(columns: Sequence[Column]) -> list[Column]:
    """Numbers, and yes or no. Other words count only in a table that has no numbers.

    Beside measurements, they are as often the subtype or the laboratory, and give the label away.
    """
    free = [column for column in columns if not (column.names_a_time or column.names_a_label)]
    if not any(column.is_numeric for column in free):
        return [column for column in free if column.holds_levels]
    return [c for c in free if c.is_numeric or (not is_unnamed(c.name) and c.is_yes_no)]


def _first(columns: Iterable[Column], test: Callable[[Column], bool]) -> str | None:
    return next((column.name for column in columns if test(column)), None)


def _id_columns(columns: Sequence[Column], first: Column, match: Match | None) -> list[Column]:
    """Every column that identifies rather than measures, the best id first."""

    def is_id(column: Column) -> bool:
        if column.names_an_id:
            return True
        if column.names_a_time or is_diagnosis(column.keys) or is_recurrence(column.keys):
            return False
        # In an unnamed table of diagnoses, only an id or the label stands before the features.
        is_left_over = match is not None and match.by_order and not match.layout.is_prognosis
        if is_left_over and column is first and len(column.keys) > 2:
            return True
        return column.holds_ids(is_first=column is first)

    return sorted(
        filter(is_id, columns),
        key=lambda column: (
            column.names_a_row_number,
            not column.names_an_id,
            column.names_a_patient,
        ),
    )


def _label_column(
    rest: Sequence[Column], columns: Sequence[Column], match: Match | None
) -> str | None:
    """The one column that the strongest sign points to."""
    edges = [columns[-1], *rest[:1]] if rest else []
    signs: list[Callable[[Column], bool]] = [
        lambda column: column.names_a_label and is_diagnosis(column.keys),
        lambda column: column.names_a_label,
        lambda column: is_diagnosis(column.keys) or is_recurrence(column.keys),
        lambda column: not column.is_numeric and 2 <= len(column.keys) <= 10,
        lambda column: len(column.keys) == 2 and (match is not None or column is columns[-1]),
        lambda column: len(column.keys) == 2 and column in edges and is_placeholder(column.name),
    ]
    for sign in signs:
        if found := [column.name for column in rest if sign(column)]:
            return found[0] if len(found) == 1 else None
    return None
