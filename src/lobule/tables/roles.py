"""What a column is for, judged by its name and by a sample of its cells."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lobule.tables.categories import MOST_LEVELS, is_yes_no
from lobule.tables.header import name_key
from lobule.tables.numbers import is_missing, parse_numbers
from lobule.tables.outcome import label_keys
from lobule.tables.sheet import Sheet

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
        return 2 <= len(self.keys) <= min(MOST_LEVELS, len(self.text) / 2)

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
    cells = sheet.cells.gather_every(max(sheet.cells.height // SAMPLE_ROWS, 1))
    numbers = parse_numbers(cells, sheet.decimal_marks).to_numpy()
    return [Column(one.name, one, numbers[:, at]) for at, one in enumerate(cells)]
