"""Keeping text from turning into a formula when a spreadsheet opens a CSV file."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Both patterns are also valid for Polars. A signed number is not a formula, and stays as it is.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows as it is, and never runs as a formula."""
    is_formula = re.match(FORMULA_START, cell) and not re.fullmatch(PLAIN_NUMBER, cell)
    return f"'{cell}" if is_formula else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A small table as CSV, without the start-up cost of a data-frame library."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue()
