"""What a model said of each case of a table."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from lobule.core import notebook
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.notice import RESEARCH_USE
from lobule.core.reasons import Reason
from lobule.cytology.model import TableModel
from lobule.tables.table import Table
from lobule.tables.writing import write_table

FORMAT_VERSION = 1
CALLS_KIND = "table of decisions"


@dataclass(frozen=True)
class Attribution:
    feature: str
    value: float | None
    effect: float
    """Its share of all the features' pushes on this case; over 0 is toward malignant."""
    level: str | None = None
    """In place of a value, for a feature that is words."""


@dataclass(frozen=True)
class Call:
    id: str
    probability: float | None
    decision: Answer
    reason: str | None
    drivers: tuple[Attribution, ...]
    reason_code: str | None = None


@dataclass(frozen=True, eq=False)
class Calls:
    """A sequence of `Call`, in the table's order."""

    table: Table
    model: TableModel
    notes: tuple[str, ...]
    results: pl.DataFrame
    """Columns id, probability, decision and reason."""
    driver_features: np.ndarray
    """For each case, the positions of its strongest features; -1 where it has no more."""
    driver_effects: np.ndarray
    accept_error: float | None
    _reasons: tuple[Reason | None, ...]
    _reason_indices: np.ndarray

    def __len__(self) -> int:
        return self.results.height

    def __getitem__(self, index: int) -> Call:
        return _call(self._cases.row(range(len(self))[index], named=True))

    def __iter__(self) -> Iterator[Call]:
        return map(_call, self._cases.iter_rows(named=True))

    def __repr__(self) -> str:
        return f"<Calls {self.summary}>"

    def _repr_html_(self) -> str:
        frame = self.frame()
        cases = notebook.table(frame.columns, frame.iter_rows(), len(self))
        return notebook.view(
            self.summary, cases, notes=(*self.notes, f"Model {self.model.summary}.")
        )

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count:,} {decision}" for decision, count in self.counts().items())
        return f"{len(self):,} case{'' if len(self) == 1 else 's'}: {counts}"

    @property
    def thresholds(self) -> tuple[float, float]:
        """The probabilities under and over which a case was decided."""
        predictor = self.model.predictor.accepting(self.accept_error)
        return predictor.negative_below, predictor.positive_above

    def counts(self) -> dict[Answer, int]:
        counted = self.results["decision"].value_counts().sort("decision")
        return {Answer(decision): count for decision, count in counted.iter_rows()}

    def why(self, index: int) -> Reason | None:
        """A case's reason as a code with its values."""
        return self._reasons[self._reason_indices[index]]

    def answered_by_label(self) -> dict[str, tuple[int, int]]:
        """For each class of a labelled table: the cases that got a decision, and all its cases."""
        try:
            outcome = self.table.outcome()
        except InputError:
            return {}
        decisions = self.results["decision"].cast(pl.String)
        decided = decisions.is_in([one.value for one in self.model.target.answers]).to_numpy()
        classes = {
            outcome.positive: outcome.is_positive,
            outcome.negative: outcome.known & ~outcome.is_positive,
        }
        return {name: (int(decided[rows].sum()), int(rows.sum())) for name, rows in classes.items()}

    def frame(self) -> pl.DataFrame:
        """`results`, and the names of each case's drivers as driver_1 to driver_3."""
        return self.results.with_columns(
            self._feature_names(rank).alias(f"driver_{rank + 1}")
            for rank in range(self.driver_features.shape[1])
        )

    def save(self, path: str | os.PathLike[str], only: Answer | None = None) -> None:
        """Write `frame` as .csv, .tsv, .xlsx or .parquet: all cases, or `only` one decision's.

        If an error was accepted, a last column `accept_error` states it.
        """
        frame = _decided(self.frame(), only)
        if self.accept_error is not None:
            frame = frame.with_columns(accept_error=pl.lit(self.accept_error))
        write_table(frame, Path(path), [self.table.path], CALLS_KIND)

    def to_json(self, only: Answer | None = None) -> bytes:
        model = self.model
        return msgspec.json.encode(
            {
                "format_version": FORMAT_VERSION,
                "notice": RESEARCH_USE,
                "model": {
                    "name": model.name,
                    "method": model.method,
                    "sha256": model.sha256,
                    "target": model.target,
                },
                "accept_error": self.accept_error,
                "notes": self.notes,
                "cases": msgspec.Raw(_decided(self._cases, only).write_json()),
            }
        )

    def _feature_names(self, rank: int) -> pl.Series:
        return _names(self.model.features).gather(self.driver_features[:, rank] + 1)

    def _drivers(self, rank: int) -> pl.Expr:
        features = self.driver_features[:, rank]
        values = self.table.values[np.arange(len(self)), features]
        levels = pl.repeat(None, len(self), dtype=pl.String, eager=True)
        for category in (categories := self.model.predictor.distribution.categories):
            rows = np.flatnonzero(features == category.at)
            levels.scatter(rows, pl.Series(category.levels).gather(values[rows].astype(int)))
            values[rows] = np.nan
        fields = [
            self._feature_names(rank).alias("feature"),
            pl.Series("value", values, nan_to_null=True),
            pl.Series("effect", self.driver_effects[:, rank]),
        ]
        return pl.struct([*fields, levels.alias("level")] if categories else fields)

    @cached_property
    def _cases(self) -> pl.DataFrame:
        drivers = pl.concat_list(map(self._drivers, range(self.driver_features.shape[1])))
        count = pl.Series((self.driver_features >= 0).sum(axis=1))
        codes = pl.Series([one and one.code for one in self._reasons], dtype=pl.String)
        return self.results.with_columns(
            drivers=drivers.list.head(pl.lit(count)), reason_code=codes.gather(self._reason_indices)
        )


def _decided(cases: pl.DataFrame, decision: Answer | None) -> pl.DataFrame:
    return cases.filter(pl.col("decision").cast(pl.String) == str(decision)) if decision else cases


@lru_cache(8)
def _names(features: tuple[str, ...]) -> pl.Series:
    return pl.Series([None, *features], dtype=pl.Enum(features))


def _call(case: dict) -> Call:
    drivers = tuple(Attribution(**driver) for driver in case["drivers"])
    decision = Answer(case["decision"])
    return Call(
        case["id"], case["probability"], decision, case["reason"], drivers, case["reason_code"]
    )
