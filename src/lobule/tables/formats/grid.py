"""A file's rows before anyone knows which of them is the header, and how many it may have."""

from collections.abc import Sequence

import polars as pl

from lobule.core.errors import InputError

MAX_BYTES = 1024**3  # of the file, and of a workbook once unpacked
MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 160_000_000


# A grid is a frame of these two columns and text columns named "0", "1", ... An empty cell is null.
LINE = "line"
WIDTH = "width"  # how many cells the row had in the file


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds over {MAX_BYTES // 1024**3} GB, the limit; split it")


def check_shape(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"it has {count:,} {what}, and the limit is {limit:,}; split it")


def grid_from_rows(rows: Sequence[Sequence[str]], lines: Sequence[int]) -> pl.DataFrame:
    widths = [len(row) for row in rows]
    width = max([1, *widths])
    check_shape(len(rows), width)
    cells = pl.DataFrame(
        {
            str(at): [row[at].strip() or None if at < len(row) else None for row in rows]
            for at in range(width)
        },
        schema={str(at): pl.String for at in range(width)},
    )
    return cells.with_columns(pl.Series(LINE, lines, pl.Int64), pl.Series(WIDTH, widths, pl.Int64))


def grid_from_cells(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    # In one piece: if the columns' pieces differed, each later step would copy the whole grid.
    cells = cells.rechunk()
    return cells.rename({name: str(at) for at, name in enumerate(cells.columns)}).with_columns(
        pl.int_range(first_line, first_line + cells.height).alias(LINE),
        pl.lit(cells.width, pl.Int64).alias(WIDTH),
    )


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
