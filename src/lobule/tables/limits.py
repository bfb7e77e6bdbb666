"""The largest table that Lobule reads."""

from lobule.core.errors import InputError

MAX_BYTES = 1024**3  # of the file, and of a workbook once unpacked
MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 160_000_000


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
