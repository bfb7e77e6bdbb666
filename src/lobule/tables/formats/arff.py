"""Weka's ARFF format."""

import re

import polars as pl

from lobule.core.errors import InputError
from lobule.tables.formats.grid import grid_from_rows

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|[,\t]) *+({_QUOTED}|[^,\t%]*+) *+(%.*)?")


def is_arff(text: bytes) -> bool:
    return re.match(rb"(?:\s++|%[^\n]*+)*+@(relation|attribute)\s", text, re.IGNORECASE) is not None


def read_arff(text: bytes) -> tuple[list[str], pl.DataFrame]:
    """The attributes' names and the grid of the data."""
    names, rows, lines = [], [], []
    in_data = False
    for number, line in enumerate(map(str.strip, text.decode().split("\n")), start=1):
        if not line or line.startswith("%"):
            continue
        if not in_data:
            if attribute := _ATTRIBUTE.match(line):
                names.append(_unquoted(attribute[1]))
            in_data = line.lower().startswith("@data")
        elif line.startswith("{"):
            raise InputError(f"line {number} is sparse ARFF; save the table with every value")
        else:
            rows.append([_unquoted(cell) for cell, _comment in _CELL.findall(line)])
            lines.append(number)
    if not (names and in_data):
        raise InputError("an ARFF file needs @attribute lines and then a @data line")
    return names, grid_from_rows(rows, lines)


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    return cell
