"""Finding where a table starts and ends, and naming its columns."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence

from lobule.tables.numbers import MISSING_MARKS, looks_numeric

Cells = Sequence[str | None]
RowTest = Callable[[Cells], bool]


def name_key(name: str) -> str:
    """A name without case, accents, spaces or punctuation: "Patient_ID" gives "patientid"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def locate(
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


def is_units(row: Cells) -> bool:
    """Whether a row under the header has no id and no number, but only marks such as "[mm]"."""
    is_gap = all(cell is None or cell.lower() in ("?", "na", "nan") for cell in row)
    has_id = bool(_known(row[:1])) and not re.match(r"[\[(]|units?$", row[0] or "", re.IGNORECASE)
    return not (count_numbers(row) or is_gap or has_id)


def is_footer(row: Cells) -> bool:
    first, *others = (cell for cell in row if cell)
    is_summary = re.fullmatch(r"(grand )?(totals?|sum|mean|average|median):?", first.lower())
    is_remark = not others and (first.count(" ") > 1 or not any(map(str.isalnum, first)))
    return bool(is_summary or is_remark)


def unique_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for at, cell in enumerate(header, start=1):
        name = " ".join((cell or "").split()) or unnamed(at)
        if (name.startswith("^") and name.endswith("$")) or name == "*":  # patterns, to Polars
            name = f"({name})"
        while name in names:
            name = f"{name} ({unnamed(at)})"
        names[name] = None
    return list(names)


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def unnamed(position: int) -> str:
    return f"column {position}"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column \d+", name) is not None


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
