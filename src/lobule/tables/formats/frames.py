"""Cases held in memory, as a Polars frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from lobule.core.errors import InputError
from lobule.tables.header import unique_names


def as_frame(source: Any) -> pl.DataFrame:
    """A Polars frame from a pandas one, a 2-D array, a mapping, or a list of rows or mappings."""
    if isinstance(source, pl.DataFrame):
        return source
    if hasattr(source, "to_frame") and hasattr(source, "index"):  # one row of a pandas frame
        source = source.to_dict()
    if hasattr(source, "reset_index"):
        frame = (
            source.reset_index() if source.index.name or source.index.dtype.kind == "O" else source
        )
        return _frame((name, _from_pandas(column)) for name, column in frame.items())
    if hasattr(source, "toarray"):
        source = source.toarray()
    if isinstance(source, Sequence) and source and all(map(_is_row, source)):
        source = np.array(source, object)
    if getattr(source, "ndim", None) == 2:
        return _frame((None, _from_array(column)) for column in np.asarray(source).T)
    if isinstance(source, Mapping):
        source = [source]
    if isinstance(source, Sequence) and all(isinstance(case, Mapping) for case in source):
        names = dict.fromkeys(name for case in source for name in case)
        return _frame((name, _as_text(case.get(name) for case in source)) for name in names)
    raise InputError(
        "a table must be a path, a data frame, a 2-D array, a mapping or a list of mappings"
    )


def as_column(values: Any, name: str) -> pl.Series:
    """A column of text from a list, an array, or a Polars or pandas column."""
    if getattr(values, "ndim", None) == 1 and hasattr(values, "notna"):
        values = values.astype(object).where(values.notna(), None)
    array = np.array(values.to_list() if isinstance(values, pl.Series) else values, object)
    if not array.ndim or array.size != len(array):
        raise InputError(f"{name} must be one column, with an entry for each row")
    return _as_text(array.ravel()).str.strip_chars().replace("", None)


def _is_row(row: object) -> bool:
    return isinstance(row, list | tuple | np.ndarray)


def _from_array(column: np.ndarray) -> Any:
    return column if column.dtype.kind in "fiu" else _as_text(column)


def _frame(columns: Iterable[tuple[object, Any]]) -> pl.DataFrame:
    pairs = list(columns)
    names = unique_names([None if name is None else str(name) for name, _ in pairs])
    return pl.DataFrame(
        {name: cells for name, (_, cells) in zip(names, pairs, strict=True)}, nan_to_null=True
    )


def _from_pandas(column: Any) -> Any:
    """Polars' own conversion needs PyArrow for any column of text."""
    values = column.to_numpy()
    return (
        values
        if values.dtype.kind in "fiu"
        else _as_text(column.astype(object).where(column.notna(), None))
    )


def _as_text(values: Iterable[object]) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
