"""A file's rows before anyone knows which of them is the header."""

from collections.abc import Sequence

import polars as pl

from lobule.tables.limits import check_shape

# A grid is a frame of these two columns and text columns named "0", "1", ... An empty cell is null.
LINE = "line"
WIDTH = "width"  # how many cells the row had in the file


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
