"""Columns of patients' values, and why some of their rows get no answer."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from lobule.clinical.fields import FieldError
from lobule.core.reasons import Reason

Columns = Mapping[str, np.ndarray]
_Result = TypeVar("_Result")


class Refusals:
    """The first reason why each row gets no answer. `which` indexes `errors`, counted from 1."""

    def __init__(self, which: np.ndarray, errors: list[FieldError] | None = None) -> None:
        self.which = which
        self.errors = [] if errors is None else errors

    def add(self, rows: np.ndarray, field: str, reason: Reason) -> None:
        if (fresh := rows & (self.which == 0)).any():
            self.errors.append(FieldError(field, reason))
            self.which[fresh] = len(self.errors)

    def of(self, row: int) -> FieldError | None:
        return self.errors[self.which[row] - 1] if self.which[row] else None


def by_combination(
    rule: Callable[..., _Result], refusals: Refusals, *columns: np.ndarray
) -> Iterator[tuple[np.ndarray, _Result]]:
    """Apply a rule for one patient once to each mix of values, with None for NaN.

    It yields the rows and the rule's result, or refuses the rows if the rule raises `FieldError`.
    """
    key = np.zeros(len(refusals.which), np.int64)
    for column in columns:
        if len(key) > 1 and not np.isnan(column).all():
            distinct, indices = np.unique(column, return_inverse=True)
            key = key * len(distinct) + indices
    for mix, row in zip(*np.unique(key, return_index=True), strict=True):
        values = (None if np.isnan(column[row]) else float(column[row]) for column in columns)
        try:
            yield key == mix, rule(*values)
        except FieldError as error:
            refusals.add(key == mix, error.field, error.reason)
