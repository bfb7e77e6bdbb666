"""A table of cases whose columns have their roles."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from lobule.core import notebook
from lobule.core.errors import refusal
from lobule.core.files import file_sha256
from lobule.tables.categories import level_numbers
from lobule.tables.header import listed
from lobule.tables.layout import Layout
from lobule.tables.outcome import OutcomeColumn, read_outcome
from lobule.tables.sheet import Sheet, about


@dataclass(frozen=True, eq=False)
class Table:
    sheet: Sheet
    sources: Mapping[str, str]
    """The sheet's column for each feature. A layout's features have their standard names."""
    layout: Layout | None = None
    id_name: str | None = None
    label_name: str | None = None
    group_name: str | None = None
    positive: str | None = None
    path: Path | None = None
    notes: tuple[str, ...] = ()
    """What was assumed in reading it."""
    unused: tuple[str, ...] = ()
    """Columns that have no role."""
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The levels of each feature that is words. Its values are indices among them."""
    reason_name: str | None = None
    """The column that says why a row has no measurements."""
    ones_are_positive: bool = False
    """Whether a label of 1 is the event, as in scikit-learn, though it may not mean malignant."""

    def __len__(self) -> int:
        return self.sheet.cells.height

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self)} cases, {len(self.sources)} features>"

    def _repr_html_(self) -> str:
        roles = {"id": self.id_name, "patient": self.group_name, "label": self.label_name}
        columns = {
            role if role == name else f"{role}: {name}": name
            for role, name in roles.items()
            if name
        }
        columns |= self.sources
        rows = zip(*(self.sheet.cells[name] for name in columns.values()), strict=True)
        title = f"{self.name}: {len(self):,} cases, {len(self.sources):,} features"
        return notebook.view(title, notebook.table([*columns], rows, len(self)), notes=self.notes)

    @property
    def name(self) -> str:
        return self.sheet.name

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.sources)

    @property
    def values(self) -> np.ndarray:
        """Cases by features, with NaN where a cell is missing or is not a number."""
        return self._parsed[0]

    @property
    def faults(self) -> Mapping[int, str]:
        """Why a row, by index, cannot be used."""
        return self._parsed[1]

    @cached_property
    def unmeasured(self) -> Mapping[int, str]:
        """The rows, by index, that have no values, each with the reason that the table gives."""
        if self.reason_name is None:
            return {}
        rows = np.flatnonzero(np.isnan(self.values).all(axis=1)).tolist()
        reasons = self.sheet.text(self.reason_name).gather(rows)
        if notes := self.sheet.find("notes"):  # where too few nuclei are epithelial
            reasons = reasons.fill_null(self.sheet.text(notes).gather(rows))
        reasons = reasons.fill_null("no reason is given")
        return {row: why for row, why in zip(rows, reasons, strict=True) if row not in self.faults}

    @cached_property
    def ids(self) -> pl.Series:
        """Text as in the file. With no id column, the rows are counted from 1."""
        if self.id_name is None:
            return pl.int_range(1, len(self) + 1, eager=True).cast(pl.String).alias("id")
        ids = self.sheet.cells[self.id_name].cast(pl.String).alias("id")
        if ids.has_nulls():
            return ids.zip_with(ids.is_not_null(), "line " + self.sheet.lines.cast(pl.String))
        return ids

    @cached_property
    def labels(self) -> pl.Series | None:
        return self.sheet.text(self.label_name) if self.label_name else None

    @cached_property
    def groups(self) -> pl.Series | None:
        return self.sheet.text(self.group_name) if self.group_name else None

    @cached_property
    def sha256(self) -> str:
        """Of the file, or of the values where there is no file."""
        if self.path and self.path.is_file():  # a pipe cannot be read twice
            return file_sha256(self.path)
        return hashlib.sha256(self.values.tobytes()).hexdigest()

    def outcome(self) -> OutcomeColumn:
        with about(self.name):
            if self.label_name is None or self.labels is None:
                raise refusal("no_labels", "found no one column of labels; name it with {@label}")
            labels = self.labels.clone().scatter(list(self.sheet.faults), None)
            return read_outcome(
                labels, self.label_name, self.layout, self.positive, self.ones_are_positive
            )

    @cached_property
    def _parsed(self) -> tuple[np.ndarray, dict[int, str]]:
        if not self.sources:
            return np.empty((len(self), 0)), dict(self.sheet.faults)
        numbers = self.sheet.numbers(*self.sources.values())
        for name, levels in self.categories.items():
            numbers = numbers.with_columns(
                level_numbers(self.sheet.cells[self.sources[name]], levels)
            )
        unreadable = numbers.select(pl.all().is_nan().any()).row(0)
        faults = {}
        for (name, column), has_text in reversed(
            list(zip(self.sources.items(), unreadable, strict=True))
        ):
            if has_text:
                rows = numbers[column].is_nan().arg_true()
                meant = "a clear number"
                if name in self.categories:
                    meant = f"one of {listed(self.categories[name])}"
                for row, cell in zip(rows, self.sheet.cells[column].gather(rows), strict=True):
                    faults[row] = f"{name} is '{str(cell)[:40]}', which is not {meant}"
        return numbers.to_numpy(), faults | dict(self.sheet.faults)
