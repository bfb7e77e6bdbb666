"""Parting the slides by the values of a column, such as site or scanner."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from lobule.core.labels import label_key
from lobule.tables.numbers import decimal_marks, parse_numbers
from lobule.validation.cohort import KnownSlides
from lobule.validation.truth import Cells, asked_column, find_column

MAX_VALUES = 20
_MAX_COLUMNS = 8
_BLANK = "(blank)"

Subgroups = dict[str, np.ndarray]
"""The rows that have each value."""


def subgroups_of(slides: KnownSlides, by: Sequence[str]) -> dict[str, Subgroups]:
    """The slides' subgroups, by the columns `by` or else by those that have few values."""
    run = slides.run
    own = (name for name in ("looks", *by) if not find_column(slides.details, name))
    columns = slides.details | {name: run.column(name) for name in own if run.sheet.find(name)}
    if by:
        names = [asked_column(columns, name, "by") for name in by]
        return {name: _parted(columns[name]) for name in names}
    most = min(MAX_VALUES, len(run) // 2)
    few = [
        name
        for name, cells in columns.items()
        if name != slides.patient and 1 + (name == slides.label) < len(set(cells)) <= most
    ]
    return {name: _parted(columns[name]) for name in few[:_MAX_COLUMNS]}


def _parted(cells: Cells) -> Subgroups:
    """Many numbers go into quartiles. Of many other values, the rarest go together."""
    first: dict[str, str] = {}
    spelling = {c: first.setdefault(label_key(c), c) for c in dict.fromkeys(cells) if c}
    values = [spelling.get(cell or "", _BLANK) for cell in cells]
    text = pl.Series(cells, dtype=pl.String)
    numbers = parse_numbers(text.to_frame(), decimal_marks([text])).to_series().to_numpy()
    known = np.isfinite(numbers)
    if known.any() and known.sum() == text.count():
        if len(first) > MAX_VALUES:
            quarter = np.searchsorted(np.quantile(numbers[known], [0.25, 0.5, 0.75]), numbers)
            parts = (known & (quarter == at) for at in np.unique(quarter[known]))
            spans = {f"{numbers[p].min():g} to {numbers[p].max():g}": p for p in parts}
            return spans | ({} if known.all() else {_BLANK: ~known})
        order = list(dict.fromkeys(values[row] for row in np.argsort(numbers)))
    else:
        order = sorted(dict(Counter(values).most_common(MAX_VALUES)), key=str.casefold)
    place = {value: at for at, value in enumerate(order)}
    places = np.array([place.get(value, -1) for value in values])
    rest = {"(the rest)": places < 0} if (places < 0).any() else {}
    return {value: places == at for value, at in place.items()} | rest
