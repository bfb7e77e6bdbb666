"""Columns of yes and no, or of a few words. A cell's value is its index among the levels."""

from collections.abc import Collection, Sequence

import polars as pl

from lobule.core.labels import NO, YES
from lobule.tables.numbers import MISSING_MARKS, looks_numeric
from lobule.tables.outcome import label_keys

YES_NO = ("no", "yes")
MAX_LEVELS = 30


def is_yes_no(keys: Collection[str]) -> bool:
    """Whether these labels are words for yes and no. 0 and 1 alone are numbers."""
    return set(keys) <= YES | NO and not all(map(looks_numeric, keys))


def levels_of(cells: pl.Series) -> tuple[str, ...]:
    """The distinct words of a column, in order, without its marks for "missing"."""
    keys = set(_keys(cells).drop_nulls().unique())
    if is_yes_no(keys - MISSING_MARKS):
        return YES_NO
    # Beside "mild" or "++", these marks for "missing" are answers.
    answers = {"none", "nil"} | ({"-"} if any(set(key) == {"+"} for key in keys) else set())
    return tuple(sorted(keys - (MISSING_MARKS - answers)))


def level_numbers(cells: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Each cell's index among the levels: null if it is missing, and NaN if it is none of them."""
    indices = {level: float(index) for index, level in enumerate(levels)}
    if tuple(levels) == YES_NO:
        indices = dict.fromkeys(NO, 0.0) | dict.fromkeys(YES, 1.0)
    known = dict.fromkeys(MISSING_MARKS) | indices
    keys = _keys(cells).fill_null("?")
    return keys.replace_strict(known, default=float("nan"), return_dtype=pl.Float64)


def _keys(cells: pl.Series) -> pl.Series:
    return label_keys(cells.cast(pl.String)).str.replace_all(r"\s+", " ")
