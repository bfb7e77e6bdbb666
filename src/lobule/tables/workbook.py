"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from lobule.core.errors import InputError
from lobule.tables.grid import grid_from_cells, stripped
from lobule.tables.limits import check_bytes, check_shape


def read_workbook(data: bytes) -> tuple[pl.DataFrame, list[str]]:
    """The grid of the fullest visible sheet, and a note if there was a choice."""
    try:
        if data.startswith(b"PK"):
            _check_size(data)
        book = fastexcel.read_excel(data)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        )
        filled = {
            sheet.name: sheet.to_polars()
            for sheet in sheets
            if sheet.visible == "visible" and sheet.width
        }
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
    if not filled:
        raise InputError("it is empty")
    name = max(filled, key=lambda name: sum(filled[name].count().row(0)))
    check_shape(*filled[name].shape)
    notes = [f"Read only '{name}', the fullest of {len(filled)} sheets."] if len(filled) > 1 else []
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
    return grid_from_cells(cells, first_line=1), notes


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
