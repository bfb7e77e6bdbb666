"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping

import fastexcel
import polars as pl

from lobule.core.errors import InputError, refusal
from lobule.tables.formats.body import count_numbers
from lobule.tables.formats.grid import check_bytes, check_shape, grid_from_cells, stripped
from lobule.tables.header import listed

SHEET_ROWS = 20


def read_workbook(data: bytes, asked: str | None = None) -> tuple[pl.DataFrame, str, list[str]]:
    """The grid of the sheet `asked`, or of the only table; its name; the other filled sheets."""
    try:
        if data.startswith(b"PK"):
            _check_size(data)
        book = fastexcel.read_excel(data)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        ]
        filled = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.width}
        hidden = {sheet.name for sheet in sheets if sheet.visible != "visible"}
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        EOFError,
    ) as error:
        raise InputError(
            "it is not a readable workbook: damaged, or locked by a password"
        ) from error
    visible = {name: cells for name, cells in filled.items() if name not in hidden}
    name = _only_table(visible) if asked is None else _named(asked, list(filled))
    check_shape(*filled[name].shape)
    cells = stripped(filled[name])
    # The reader rounds a number to nine decimals when it gives it as text.
    if any(column.str.contains(r"^-?0$|\.\d{7}").any() for column in cells):
        exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        cells = cells.with_columns(
            pl.when(text.cast(pl.Float64, strict=False) != number)
            .then(number.cast(pl.String))
            .otherwise(text)
            for text, number in zip(cells, exact, strict=True)
        )
    return grid_from_cells(cells, first_line=1), name, [one for one in filled if one != name]


def _only_table(sheets: Mapping[str, pl.DataFrame]) -> str:
    """The fullest sheet, provided that the others hold only words about it."""
    if not sheets:
        raise InputError("it is empty")
    fullest = max(sheets, key=lambda name: sum(sheets[name].count().row(0)))
    headings = _top_rows(sheets[fullest])

    def is_table(cells: pl.DataFrame) -> bool:
        rows = _top_rows(cells)
        in_common = min(2, max(map(len, headings), default=2))
        is_alike = any(len({*one} & {*other}) >= in_common for one in rows for other in headings)
        return is_alike or any(count_numbers(row) > 1 for row in rows)

    tables = [name for name, cells in sheets.items() if name == fullest or is_table(cells)]
    if len(tables) > 1:
        raise refusal(
            "several_sheets",
            "it has tables on {count} sheets ({sheets}); save one as a file of its own",
            count=len(tables),
            sheets=_quoted(tables),
            one_per_line="\n".join(tables),
        )
    return fullest


def _top_rows(cells: pl.DataFrame) -> list[list[str]]:
    rows = cells.filter(pl.any_horizontal(pl.all().is_not_null())).head(SHEET_ROWS).rows()
    return [[cell.strip().lower() for cell in row if cell] for row in rows]


def _named(asked: str, names: list[str]) -> str:
    for name in (asked, *names):
        if name in names and name.strip().casefold() == asked.strip().casefold():
            return name
    template = "{@sheet} is '{asked}', but the filled sheets are {sheets}"
    raise refusal("no_such_sheet", template, asked=asked, sheets=_quoted(names) or "none")


def _quoted(names: list[str]) -> str:
    return listed(f"'{name}'" for name in names)


def _check_size(data: bytes) -> None:
    """The reader allocates a sheet's whole rectangle, however few cells are filled."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if member.startswith("xl/worksheets/"):
                with archive.open(member) as xml:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096))
                if corner:
                    letters = enumerate(reversed(corner[1]))
                    check_shape(int(corner[2]), sum((code - 64) * 26**at for at, code in letters))
