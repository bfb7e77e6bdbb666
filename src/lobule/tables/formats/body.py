"""The table within a grid: its rows without titles and blanks, and its columns."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import polars as pl

from lobule.core.errors import InputError
from lobule.tables.formats.grid import LINE, WIDTH
from lobule.tables.header import listed, name_key, unique_names
from lobule.tables.numbers import MISSING_MARKS, looks_numeric

HEAD_ROWS = 60
FOOT_ROWS = 10

Cells = Sequence[str | None]
RowTest = Callable[[Cells], bool]


class HeaderError(InputError):
    """The header has more or fewer names than the rows have cells."""

    code = "header_mismatch"


@dataclass(frozen=True, eq=False)
class Body:
    rows: pl.DataFrame
    header: Cells
    """Empty if there is none."""
    notes: Sequence[str]

    def columns(self, names: Sequence[str] | None) -> tuple[pl.DataFrame, dict[int, str]]:
        """The named columns, and what is wrong with each row that does not fit them."""
        width = self._width(names)
        header = [*(names or self.header), *[None] * width][:width]
        # A margin left of a table, or a gap in it, is not a column.
        is_gap = [
            bool(self.header) and cell is None and not self.rows[str(at)].count()
            for at, cell in enumerate(header)
        ]
        cells = self.rows.select(
            pl.col(str(at)).alias(name)
            for at, name in enumerate(unique_names(header))
            if not is_gap[at]
        )
        spills = (pl.col(at).is_not_null() for at in _cell_columns(self.rows)[width:])
        is_ragged = pl.any_horizontal(pl.col(WIDTH) < width, *spills)
        ragged = self.rows.select(LINE, WIDTH, ragged=is_ragged).with_row_index().filter("ragged")
        return cells, {
            row: f"line {line} has {count} cell{'s' * (count != 1)} where the table has {width}"
            for row, line, count, _ in ragged.iter_rows()
        }

    def _width(self, names: Sequence[str] | None) -> int:
        widths = self.rows[WIDTH].head(1000)
        usual = max(widths.mode())
        if len(widths) < 4 and len(self.header) in widths:
            usual = len(self.header)
        # A stray cell past the header's end is a fault of its row, and not a column.
        needed = [self.rows.height // 2 if 0 < len(self.header) <= at else 0 for at in range(usual)]
        filled = _extent([self.rows[str(at)].count() > needed[at] for at in range(usual)])
        if names is not None:
            if not filled <= len(names) <= usual:
                raise InputError(f"{len(names)} names were given for its {filled} columns")
            return len(names)
        named = _extent(self.header)
        if self.header and (named > usual or filled > len(self.header)):
            raise HeaderError(
                f"the header has {named if named > usual else len(self.header)} names but the "
                f"rows have {usual} cells, so columns would be shifted; correct the header"
            )
        return max(named, filled, 1)


def find_body(
    grid: pl.DataFrame, header: Cells | None, expected: Collection[str], is_data: RowTest | None
) -> Body:
    """The header and rows within a grid. `expected` and `is_data` are as for `read_sheet`."""
    columns = _cell_columns(grid)
    is_blank = pl.all_horizontal(pl.col(columns).is_null())
    is_comment = (pl.col(WIDTH) == 1) & pl.col("0").str.starts_with("# ")
    grid = _without(grid, is_blank | is_comment)
    if grid.is_empty():
        raise InputError("it is empty")
    notes = []
    if header is None:
        head = grid.head(HEAD_ROWS).select(columns).rows()
        start, has_header = _locate(head, expected, is_data)
        if start:
            notes.append(f"Skipped what stands above line {grid[LINE][start]} as a title.")
        header = head[start][: grid[WIDTH][start]] if has_header else ()
        grid = grid[start + has_header :]
    if len(header) > 1 and len(columns) >= len(header):  # files joined end to end repeat it
        same = (pl.col(str(at)).eq_missing(cell) for at, cell in enumerate(header[:3]))
        if not all(cell is None or cell.isdigit() for cell in header):
            grid = _without(grid, pl.all_horizontal(same))
    if grid.is_empty():
        raise InputError("it has a header but no rows")
    rows = _without_margins(grid, bool(header))
    if rows.height < grid.height:
        lines = (
            line
            for line in (*grid[LINE][:1], *grid[LINE][1:][-FOOT_ROWS:])
            if line not in rows[LINE]
        )
        notes.append(f"Skipped line {listed(map(str, lines))}: units, totals or a footnote.")
    return Body(rows, header, notes)


def _without_margins(grid: pl.DataFrame, has_header: bool) -> pl.DataFrame:
    """Drop a row of units above, and totals and footnotes below, a table of numbers."""
    cells = grid.select(_cell_columns(grid))
    middle = cells.row(grid.height // 2)
    if grid.height < 3 or 2 * count_numbers(middle) <= max(sum(map(bool, middle)), 2):
        return grid
    start, end = int(has_header and _is_units(cells.row(0))), grid.height
    while end > max(grid.height - FOOT_ROWS, grid.height // 2 + 1) and _is_footer(
        cells.row(end - 1)
    ):
        end -= 1
    return grid[start:end]


def _cell_columns(grid: pl.DataFrame) -> list[str]:
    return [str(at) for at in range(grid.width - 2)]


def _extent(cells: Sequence[object]) -> int:
    return max((at for at, cell in enumerate(cells, start=1) if cell), default=0)


def _without(grid: pl.DataFrame, unwanted: pl.Expr) -> pl.DataFrame:
    drop = grid.select(unwanted.fill_null(False)).to_series()
    return grid.filter(~drop) if drop.any() else grid


def _locate(
    rows: Sequence[Cells], expected: Collection[str], is_data: RowTest | None = None
) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    keys = {name_key(name) for name in expected}
    # Distinct names, as a row of data may hold "N" for no many times.
    hits = [len(keys.intersection(map(name_key, filter(None, row)))) for row in rows]
    filled = [sum(cell is not None for cell in row) for row in rows]
    if any(hits):
        return max(range(len(rows)), key=lambda at: (hits[at], min(filled[at], 2))), True

    usual = sorted(filled)[len(filled) * 3 // 4]
    start = next(
        at
        for at, row in enumerate(rows)
        if 2 * filled[at] > usual or 2 * count_numbers(row) > max(filled[at], 2)
    )
    # A title with commas in it, or a row of group headings, can be nearly as full as the header.
    while (
        start + 2 < len(rows)
        and filled[start + 1] > filled[start]
        and rows[start][0] is not None
        and not count_numbers(rows[start + 1])
        and count_numbers(rows[start + 2])
    ):
        start += 1
    if is_data and (known := [at for at in range(start + 1) if is_data(rows[at])]):
        return known[0], False
    return start, _is_header(rows[start], rows[start + 1 :])


def _is_units(row: Cells) -> bool:
    """Whether a row under the header has no id and no number, but only marks such as "[mm]"."""
    is_gap = all(cell is None or cell.lower() in ("?", "na", "nan") for cell in row)
    has_id = bool(_known(row[:1])) and not re.match(r"[\[(]|units?$", row[0] or "", re.IGNORECASE)
    return not (count_numbers(row) or is_gap or has_id)


def _is_footer(row: Cells) -> bool:
    first, *others = (cell for cell in row if cell)
    is_summary = re.fullmatch(r"(grand )?(totals?|sum|mean|average|median):?", first.lower())
    is_remark = not others and (first.count(" ") > 1 or not any(map(str.isalnum, first)))
    return bool(is_summary or is_remark)


def count_numbers(row: Cells) -> int:
    return sum(looks_numeric(cell) for cell in row if cell)


def _known(cells: Cells) -> list[str]:
    return [cell for cell in cells if cell and cell.lower() not in MISSING_MARKS]


def _is_header(row: Cells, below: Sequence[Cells]) -> bool:
    cells = _known(row)
    if len(cells) > 3 and cells == [str(at) for at in range(len(cells))]:  # as pandas names them
        return True
    columns = [_known(column) for column in zip(*below, strict=True)]
    over_numbers = [
        cell
        for cell, column in zip(row, columns, strict=False)
        if 2 * count_numbers(column) > len(column)
    ]
    if over_numbers and not _known(over_numbers):
        return len(cells) > 2 and not count_numbers(cells)
    cells = _known(over_numbers) or cells
    return 2 * count_numbers(cells) <= len(cells)
