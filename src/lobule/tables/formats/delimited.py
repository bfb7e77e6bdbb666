"""CSV and its relatives."""

import _csv
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import polars as pl
from charset_normalizer import from_bytes

from lobule.core.errors import InputError, refusal
from lobule.tables.formats.grid import check_shape, grid_from_cells, grid_from_rows, stripped
from lobule.tables.numbers import looks_numeric

# In order of preference: where semicolons split the rows evenly, commas are decimal marks.
SEPARATORS = ("\t", ";", "|", ",", " ")
OTHER_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932"]
HEAD_LINES = 60
BLOCK_BYTES = 1 << 24
MAX_ROW_BYTES = 1 << 20


_SENTENCE = re.compile(r"\b(?:[^\W\d_]{1,30},? ){3}[^\W\d_]")
# In prose, a space follows a comma or a semicolon, and a tab only indents or follows a label.
_NO_PROSE = re.compile(r"[^\s:]\t|\||[,;]\S|\.[a-zA-Z]\w{1,4}(,|$)")


def to_utf8(data: bytes) -> bytes:
    """Text in any usual encoding as UTF-8, with one kind of line end."""
    try:  # the library may prefer another reading of valid UTF-8
        text = data.decode()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        text = str(
            from_bytes(data, cp_isolation=OTHER_ENCODINGS, threshold=math.inf).best() or text
        )
    if "\0" in text:
        raise refusal(
            "not_a_table", "it is not a table; save it as CSV (UTF-8), xlsx, ARFF or Parquet"
        )
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.encode()


def read_delimited(text: bytes) -> pl.DataFrame:
    """The grid of a UTF-8 text."""
    check_shape(text.count(b"\n"), 1)
    head = re.match(rb"(?:\n*+[^\n]++\n?){0,%d}" % HEAD_LINES, text)
    start = head.end() if head else 0
    _check_row_bytes(max(map(len, text[: min(start, BLOCK_BYTES)].split(b"\n"))))
    declared = re.match(rb'"?sep=([\t -~])"?[,;\t ]*\n', text, re.IGNORECASE)
    if not declared and _is_prose(text[:start].decode()):
        raise refusal("not_a_table", "it is not a table, but running text such as a letter")
    separator = declared[1].decode() if declared else _separator(text[:start].decode())

    grids: list[pl.DataFrame] = []
    line = 2 if declared else 1
    rows = width = 0
    for block in _blocks(text, declared.end() if declared else 0, start):
        count = block.count(b"\n") + (not block.endswith(b"\n"))
        grid = _even_block(block, separator, line, count) if grids else None
        grids.append(_any_block(block, separator, line) if grid is None else grid)
        line += count
        rows, width = rows + grids[-1].height, max(width, grids[-1].width - 2)
        check_shape(rows, width)
    return pl.concat(grids, how="diagonal") if grids else grid_from_rows([], [])


def _check_row_bytes(size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise InputError("it has a line of over 1 MB, the limit")


def _separator(head: str) -> str:
    def evenness(separator: str) -> int:
        try:
            rows = [row for row in _reader(head, separator, strict=False) if row]
        except csv.Error:
            return 0
        if separator == " ":  # words in a sentence or a path are not columns
            rows = [row if 2 * sum(map(looks_numeric, row)) > len(row) else [] for row in rows]
        counts = Counter(len(row) for row in rows if len(row) > 1)
        return max(counts.values()) if 2 * counts.total() >= len(rows) > 0 else 0

    best = max(SEPARATORS, key=evenness)
    return best if evenness(best) else ","


def _blocks(text: bytes, start: int, first_end: int) -> Iterator[bytes]:
    """Runs of whole rows, so that one odd row sends only its own run down the slow path."""
    end = first_end
    while start < len(text):
        quotes = text.count(b'"', start, end) if text.find(b'"', start, end) >= 0 else 0
        _check_row_bytes(end - 1 - max(text.rfind(b"\n", start, max(end - 1, start)), start))
        furthest = min(end + MAX_ROW_BYTES, len(text))  # beyond it, the quote was a stray one
        while quotes % 2 and end < furthest:
            previous, end = end, text.find(b"\n", end) + 1 or len(text)
            quotes += text.count(b'"', previous, end)
        if end > start:
            yield text[start:end]
        start, end = end, text.find(b"\n", end + BLOCK_BYTES) + 1 or len(text)


def _even_block(block: bytes, separator: str, first_line: int, count: int) -> pl.DataFrame | None:
    """Read a block with Polars, if each of its lines is one row and all are equally wide."""
    mark = separator.encode()
    quoted = b'"' in block
    if separator == " " or (quoted and not _plainly_quoted(block, separator)):
        return None
    check_shape(count, block.count(mark, 0, block.find(b"\n")) + 1)
    try:
        cells = pl.read_csv(block, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if cells.height != count:
        return None
    # Polars pads a short row with nulls, which would hide shifted columns.
    if cells[:, -1].has_nulls():
        inside = (
            cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0)
            if quoted
            else ()
        )
        if block.count(mark) - sum(inside) != count * (cells.width - 1):
            return None
    spaces = (space for space in (b" ", b"\t", b"\v", b"\f") if space != mark)
    if quoted or not block.isascii() or any(space in block for space in spaces):
        cells = stripped(cells)
    return grid_from_cells(cells, first_line)


def _plainly_quoted(block: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells, which every CSV parser reads alike."""
    mark = f"\\x{ord(separator):02x}"
    cell = f'("([^"]|"")*"|[^"{mark}]*)'
    return pl.Series(block.decode().split("\n")).str.contains(f"^{cell}({mark}{cell})*$").all()


def _any_block(block: bytes, separator: str, first_line: int) -> pl.DataFrame:
    # A space after a closing quote is common, and harmless.
    mark = re.escape(separator)
    text = re.sub(f'(?<=[^{mark}"\\s])" +(?={mark}|\\n|$)', '"', block.decode())
    reader = _reader(text, separator, strict=True)
    rows, lines = [], []
    line = first_line
    try:
        for row in reader:
            if row:
                rows.append(row)
                lines.append(line)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line} has a quote that is not closed, or a huge cell") from error
    return grid_from_rows(rows, lines)


def _reader(text: str, separator: str, strict: bool) -> "_csv.Reader":
    lines = io.StringIO(text, newline="\n")
    return csv.reader(
        (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
    )


def _is_prose(text: str) -> bool:
    """Whether a text is a letter or a note, as any text can be split at its commas.

    Much of it must be sentences, and no two lines in succession could be rows.
    """
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if any(_could_be_rows(upper, lower) for upper, lower in pairwise(lines)):
        return False
    sentences = [line for line in lines if _SENTENCE.search(line) and not _is_row(line)]
    return 3 * sum(map(len, sentences)) > sum(map(len, lines))


def _could_be_rows(upper: str, lower: str) -> bool:
    is_as_wide = len(_pieces(upper)) == len(_pieces(lower)) and not _NO_PROSE.search(lower)
    return _is_row(lower) and (_is_row(upper) or is_as_wide)


def _is_row(line: str) -> bool:
    pieces = _pieces(line)
    is_listed = line.count(", ") >= 5 and len(line.split()) <= 2 * len(pieces) and line[-1] != "."
    is_numeric = 2 * sum(map(looks_numeric, pieces)) >= len(pieces)
    return bool(_NO_PROSE.search(line)) or is_numeric or is_listed


def _pieces(line: str) -> list[str]:
    """Cells, if a comma or semicolon with spaces after it parts them; or else words."""
    cells = re.split(r"[,;] +", line)
    return [cell.strip() for cell in cells] if len(cells) > 1 else line.split()
