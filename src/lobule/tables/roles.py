"""Which columns of a sheet are its ids, labels, patients and features."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lobule.core.errors import InputError
from lobule.tables.categories import MAX_LEVELS, is_yes_no, levels_of
from lobule.tables.header import is_unnamed, name_key
from lobule.tables.layout import Match
from lobule.tables.numbers import is_missing, parse_numbers
from lobule.tables.outcome import is_diagnosis, is_recurrence, label_keys
from lobule.tables.sheet import Sheet
from lobule.tables.table import Table

SAMPLE_ROWS = 400

_PATIENT = re.compile(r"(patient|subject|participant|person|pat|pt)(id|no|nr|num|number|code)?|mrn")
_ID = re.compile(
    r"(sample|case|specimen|record|accession|slide|lab|study|biopsy|serial|id)?"
    r"(id|no|nr|num|number|code|codenumber|name)?|identifier|uuid|barcode|pid|scn"
)
_ROW_NUMBER = re.compile(r"(row|index|idx|rownames?|rowid|rownumber|unnamed0|indexlevel0|sno|)")
_TIME_WORDS = frozenset(
    {"time", "month", "months", "day", "days", "weeks", "followup", "follow", "fu", "date"}
    | {"survival", "duration", "dfs", "rfs", "pfs", "os", "futime", "rfstime", "survtime", "tte"}
)
_LABEL_WORDS = frozenset(
    {"diagnosis", "diagnose", "diagnostico", "dx", "class", "classes", "classification", "clase"}
    | {"label", "target", "outcome", "malignant", "malignancy", "benign", "recurrence", "recurred"}
    | {"relapse"}
)
_LABEL_NAMES = frozenset({"y", "result", "status", "event", "cancer", "ismalignant"})
_PLACEHOLDER = re.compile(r"(column|col|var|feature|attr|att|field|[a-z])?\d+|[a-z]{1,2}")


def is_placeholder(name: str) -> bool:
    """Whether a name such as "V3" or "column 3" gives only a position."""
    return _PLACEHOLDER.fullmatch(name_key(name)) is not None


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pl.Series
    numbers: np.ndarray
    """The whole sample, with NaN for what is not a number."""

    @cached_property
    def text(self) -> pl.Series:
        """The sample's cells that are not missing."""
        text = pl.first().cast(pl.String)
        return self.cells.to_frame().select(text.filter(~is_missing(text))).to_series()

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower())

    @cached_property
    def keys(self) -> list[str]:
        return label_keys(self.text).unique().to_list()

    @cached_property
    def is_numeric(self) -> bool:
        twice = 2 * int(np.isfinite(self.numbers).sum())
        return twice > len(self.cells) or twice > len(self.text)

    @property
    def is_yes_no(self) -> bool:
        return is_yes_no(self.keys)

    @property
    def is_worded(self) -> bool:
        """Words, or a few codes of which not all are numbers, as in 0, 1+ and 2+."""
        words = len(self.text) - int(np.isfinite(self.numbers).sum())
        if not words:
            return False
        return not self.is_numeric or (len(self.keys) <= 6 and 10 * words > len(self.text))

    @property
    def holds_levels(self) -> bool:
        """Whether its words repeat, as a category's do and names and remarks do not."""
        return 2 <= len(self.keys) <= min(MAX_LEVELS, len(self.text) / 2)

    @property
    def names_a_patient(self) -> bool:
        has_one_more_word = len(self.words) == 3 and self.words[-1] in ("id", "identifier", "code")
        names = (self.name, *self.words[:2]) if has_one_more_word else (self.name,)
        return any(_PATIENT.fullmatch(name_key(name)) for name in names)

    @property
    def names_a_row_number(self) -> bool:
        return _ROW_NUMBER.fullmatch(name_key(self.name)) is not None

    @property
    def names_an_id(self) -> bool:
        return (
            self.names_a_patient
            or self.names_a_row_number
            or "id" in self.words
            or _ID.fullmatch(name_key(self.name)) is not None
        )

    @property
    def names_a_time(self) -> bool:
        return not _TIME_WORDS.isdisjoint(self.words)

    @property
    def names_a_label(self) -> bool:
        named = name_key(self.name) in _LABEL_NAMES or not _LABEL_WORDS.isdisjoint(self.words)
        return named and len(self.keys) <= 20

    def holds_ids(self, is_first: bool) -> bool:
        """Whole numbers that count the rows or are too long for counts; or, first, varied text."""
        is_varied = len(self.keys) > 0.8 * len(self.text)
        if not self.is_numeric:
            return is_first and is_varied
        if not self.text.str.contains(r"^\d+([.,]0+)?$").all():
            return False
        numbers = self.numbers[np.isfinite(self.numbers)]
        steps = np.diff(numbers)
        is_sorted = len(steps) > 10 and (steps >= 0).all() and len(self.keys) > 10
        counts_rows = len(steps) > 10 and len(set(np.diff(np.sort(numbers)))) == 1 and is_varied
        is_code = np.median(numbers) >= 100_000 and (numbers % 10 > 0).mean() > 0.5
        if counts_rows or (is_code and is_varied) or self.text.str.contains(r"^0\d").any():
            return True
        if is_varied or is_placeholder(self.name):
            return bool(is_first and (is_sorted or np.median(numbers) >= 1000))
        return bool(is_first and is_code)


def sample_columns(sheet: Sheet) -> list[Column]:
    """Each of a sheet's columns, described from a sample of its rows."""
    cells = sheet.cells.gather_every(max(sheet.cells.height // SAMPLE_ROWS, 1))
    numbers = parse_numbers(cells, sheet.decimal_marks).to_numpy()
    return [Column(one.name, one, numbers[:, at]) for at, one in enumerate(cells)]


def assign_roles(
    sheet: Sheet,
    label: str | None,
    group: str | None,
    chosen: Sequence[str] = (),
    recognise: Callable[[Sequence[Column]], Match | None] = lambda _: None,
    aside: Collection[str] = (),
) -> Table:
    """A table whose ids, labels, patients and features are those named, or else are found.

    `recognise` finds a known layout among the columns, which then settles the features.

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
