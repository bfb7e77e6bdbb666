"""Writing results that a spreadsheet can open safely."""

import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from lobule.core.errors import InputError
from lobule.core.files import replacing
from lobule.core.spreadsheet import FORMULA_START, PLAIN_NUMBER, as_text

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
MAX_WORKBOOK_ROWS = 1_048_575
_TEXT = (pl.String, pl.Enum, pl.Categorical)


def check_not_input(path: Path, inputs: Iterable[Path | None]) -> None:
    if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
        raise InputError(f"{path} is the input, and would be lost; give another name to write to")


def check_destination(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a path that `write_table` would refuse, before the work is done."""
    check_not_input(path, inputs)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path.name}: the name must end in one of {', '.join(SUFFIXES)}")


def write_table(frame: pl.DataFrame, path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Write whole or not at all, never over one of `inputs`, and with no text as a formula."""
    check_destination(path, inputs)
    suffix = path.suffix.lower()
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix == ".xlsx":
            file.write(_workbook(frame))
        elif suffix == ".parquet":
            frame.write_parquet(file)
        else:
            safe = pl.DataFrame({as_text(column.name): _as_text(column) for column in frame})
            # Without the mark, Excel reads UTF-8 in the machine's legacy encoding.
            mark = not "".join(frame.columns).isascii() or any(map(_is_beyond_ascii, safe))
            safe.write_csv(file, separator="\t" if suffix == ".tsv" else ",", include_bom=mark)


def _is_beyond_ascii(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains(r"[^\x00-\x7f]").any()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype not in _TEXT:
        return column
    text = column.cast(pl.String)
    starts = text.str.contains(FORMULA_START)
    if not starts.any():
        return text
    return ("'" + text).zip_with(starts & ~text.str.contains(PLAIN_NUMBER), text)


def _workbook(frame: pl.DataFrame) -> bytes:
    import xlsxwriter

    if frame.height > MAX_WORKBOOK_ROWS:
        raise InputError(f"a workbook holds {MAX_WORKBOOK_ROWS:,} rows at most; write a .csv")
    data = io.BytesIO()
    # In memory, so that no patient data passes through the temporary folder.
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with xlsxwriter.Workbook(data, options) as book:
        sheet = book.add_worksheet()
        bold = book.add_format({"bold": True})
        for at, column in enumerate(frame.fill_nan(None)):
            sheet.write_string(0, at, column.name, bold)
            write = sheet.write_string if column.dtype in _TEXT else sheet.write
            for row, value in enumerate(column, start=1):
                if value is not None:
                    write(row, at, value)
            longest = max(len(str(value)) for value in (column.name, *column.head(200)))
            sheet.set_column(at, at, min(longest + 2, 60))
        sheet.freeze_panes(1, 0)
    return data.getvalue()
