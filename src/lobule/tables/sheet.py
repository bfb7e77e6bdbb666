"""Any supported file as named columns of text. What the columns mean is for the caller."""

import io
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from lobule.core.errors import InputError, refusal
from lobule.core.files import existing
from lobule.core.reasons import Reason
from lobule.tables.formats.arff import is_arff, read_arff
from lobule.tables.formats.body import RowTest, find_body
from lobule.tables.formats.delimited import read_delimited, to_utf8
from lobule.tables.formats.grid import LINE, MAX_BYTES, check_bytes, check_shape, stripped
from lobule.tables.header import listed, name_key, unique_names
from lobule.tables.numbers import decimal_marks, is_missing, parse_numbers


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    cells: pl.DataFrame
    """Stripped text; an empty cell is null. Unnamed columns are "column 1", "column 2", ..."""
    lines: pl.Series
    """Each row's line in the file, or its row in the workbook, counted from 1."""
    has_header: bool = True
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a row, by index, cannot be trusted: it has too many or too few cells."""
    notes: tuple[str, ...] = ()
    other_sheets: tuple[str, ...] = ()
    """The workbook's filled sheets, hidden ones too, that were not read."""

    def find(self, *spellings: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        for spelling in spellings:
            found = [name for name in self.cells.columns if name_key(name) == name_key(spelling)]
            if found:
                return spelling if spelling in found else found[0]
        return None

    def text(self, column: str) -> pl.Series:
        """A column with its marks for "missing" (?, NA, ...) as null."""
        text = pl.col(column).cast(pl.String)
        return self.cells.select(pl.when(~is_missing(text)).then(text)).to_series()

    def numbers(self, *columns: str) -> pl.DataFrame:
        """Float columns: null where a cell is missing, NaN where it is not one clear number."""
        return parse_numbers(self.cells.select(columns), self.decimal_marks)

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        return decimal_marks(self.cells.head(1000).select(pl.col(pl.String)))


def read_sheet(
    source: str | os.PathLike[str] | bytes,
    *,
    name: str | None = None,
    sheet: str | None = None,
    expected: Collection[str] = (),
    is_data: RowTest | None = None,
    names: Sequence[str] | None = None,
    keep_ragged: bool = False,
    keep_numeric: bool = False,
) -> Sheet:
    """Read CSV, TSV, space-separated text, a workbook, ARFF or Parquet, told apart by content.

    `sheet` names a workbook's sheet, and is needed where several hold tables.
    `expected` are names that the header may hold; they find it under any title. Without any of
    them, `is_data` tells a row that can be no header. `names` replace the header of a text file or
    workbook. A row with too many or too few cells is an error, or with `keep_ragged` an entry in
    `faults`. With `keep_numeric`, Parquet's numeric columns are not turned into text.
    """
    name = name or ("the table" if isinstance(source, bytes) else Path(source).name)
    if not isinstance(source, bytes):
        existing(source)
    with about(name):
        data = _content(source)
        is_workbook = data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
        if sheet is not None and not is_workbook:
            raise refusal("no_such_sheet", "it is not a workbook, so {@sheet} does not apply")
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return sheet_from_frame(_read_parquet(data), name, keep_numeric)
        header: list[str] | None = None
        notes: list[str] = []
        others: list[str] = []
        if is_workbook:
            from lobule.tables.formats.workbook import read_workbook

            grid, chosen, others = read_workbook(data, sheet)
            if others:
                unread = listed(f"'{other}'" for other in others)
                notes.append(f"Read only the sheet '{chosen}', and not {unread}.")
        elif is_arff(data := to_utf8(data)):
            header, grid = read_arff(data)
        else:
            grid = read_delimited(data)
        body = find_body(grid, header, expected, is_data)
        cells, faults = body.columns(names)
        if faults and not keep_ragged:
            raise InputError(next(iter(faults.values())))
    has_header = bool(body.header or names)
    return Sheet(
        name, cells, body.rows[LINE], has_header, faults, (*notes, *body.notes), tuple(others)
    )


def sheet_from_frame(frame: pl.DataFrame, name: str, keep_numeric: bool = True) -> Sheet:
    check_shape(*frame.shape)
    if frame.is_empty():
        raise InputError("it has no rows")
    columns = [
        column if keep_numeric and column.dtype.is_numeric() else _as_text(column)
        for column in frame
    ]
    header = unique_names(frame.columns)
    cells = pl.DataFrame(dict(zip(header, columns, strict=True)))
    return Sheet(name, stripped(cells), pl.int_range(1, frame.height + 1, eager=True))


def _as_text(column: pl.Series) -> pl.Series:
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"column '{column.name}' holds neither numbers nor text") from error


def _content(source: str | os.PathLike[str] | bytes) -> bytes:
    if not isinstance(source, bytes):
        with Path(source).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            check_bytes(size)
            source = file.read(size or MAX_BYTES + 1)  # a pipe has no size
    check_bytes(len(source))
    return source


def _read_parquet(data: bytes) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError("it is a damaged Parquet file") from error


@contextmanager
def about(table: str) -> Iterator[None]:
    """Put the table's name before any refusal in the block, which keeps its code and values."""
    try:
        yield
    except InputError as error:
        why = error.reason
        named = Reason(why.code, "{table}: " + why.template, why.values | {"table": table})
        raise type(error)(named) from error


def with_advice(error: InputError, advice: str) -> InputError:
    """The same refusal, continued by `advice`, for a caller that has a setting which would help."""
    why = error.reason
    return type(error)(Reason(why.code, why.template + advice, why.values))
