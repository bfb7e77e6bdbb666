"""Running a calculator. Its arithmetic takes columns, so one patient is a cohort of one."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lobule.clinical.calculation import Calculation, Explanation
from lobule.clinical.fields import FieldError, Form, by_field

Columns = Mapping[str, np.ndarray]
Values = Mapping[str, Any]

_BLOCK_ROWS = 4096  # keeps a block's year-by-patient arrays in the processor's cache


class OutOfScopeError(FieldError):
    """Each value is valid, but the model gives no answer for this person."""


class Refusals:
    """The first reason why each row gets no answer. `which` indexes `reasons`; 0 is none."""

    def __init__(self, which: np.ndarray, reasons: list[tuple[str, str]] | None = None) -> None:
        self.which = which
        self.reasons = [("", "")] if reasons is None else reasons

    def add(self, rows: np.ndarray, field: str, reason: str) -> None:
        if (fresh := rows & (self.which == 0)).any():
            self.which[fresh] = len(self.reasons)
            self.reasons.append((field, reason))


def running_total(by_time: np.ndarray) -> np.ndarray:
    """Down the rows. For a few long rows, this is many times as fast as `np.cumsum`."""
    return np.tri(len(by_time)) @ by_time


@dataclasses.dataclass(frozen=True)
class Calculator:
    form: Form
    compute: Callable[[Columns, Refusals], dict[str, np.ndarray]]
    explain: Callable[[Values, Values], Explanation]
    version: str = ""
    whole: tuple[str, ...] = ()  # results that are counts or scores
    words: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    """Results that are words. `compute` gives their places in these lists."""

    def run(self, columns: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
        """Results for every row. Those of a row in `refusals` mean nothing."""
        required = [field.name for field in self.form.fields if field.required]
        for name in required:
            refusals.add(np.isnan(columns[name]), name, f"{name} is missing")
        blocks = []
        with np.errstate(all="ignore"):  # refused rows hold NaN
            for start in range(0, len(refusals.which), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                block = {name: column[rows] for name, column in columns.items()}
                blocks.append(self.compute(block, Refusals(refusals.which[rows], refusals.reasons)))
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def one(self, inputs: Mapping[str, object]) -> Calculation:
        fields = self.form.fields
        typed = by_field(fields, {k: v for k, v in inputs.items() if v is not None})
        given = {field.name: field.read(typed.get(field.name)) for field in fields}
        if missing := [f.name for f in fields if f.required and math.isnan(given[f.name])]:
            raise FieldError(missing[0], f"{self.form.title} needs {', '.join(missing)}")
        refusals = Refusals(np.zeros(1, int))
        results = self.run({name: np.array([value]) for name, value in given.items()}, refusals)
        if refusals.which[0]:
            raise OutOfScopeError(*refusals.reasons[refusals.which[0]])
        values = {name: self._plain(name, column.item()) for name, column in results.items()}
        stated = {field.name for field in fields if field.is_stated(typed.get(field.name))}
        shown = [field for field in fields if not math.isnan(given[field.name])]
        return Calculation(
            calculator=self.form.name,
            title=f"{self.form.title} {self.version}".strip(),
            version=self.version,
            inputs={f.label: f.show(given[f.name]) for f in shown if f.name in stated},
            assumed={f.label: f.show(given[f.name]) for f in shown if f.name not in stated},
            values=values,
            source=self.form.source,
            **vars(self.explain(given, values)),
        )

    def _plain(self, name: str, value: Any) -> Any:
        if value != value:
            return None
        if name in self.words:
            return self.words[name][value]
        return int(value) if name in self.whole else value
