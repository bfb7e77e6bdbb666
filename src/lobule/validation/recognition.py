"""Telling the results of `lobule map` from a table or a folder of pictures, at little cost."""

from collections.abc import Iterable
from pathlib import Path

from lobule.core.errors import InputError
from lobule.datasets.manifest import is_table

_COLUMNS = ("decision", "score", "mean_probability", "file", "tumour_area_mm2")


def has_decisions(columns: Iterable[str]) -> bool:
    """The names of the files may have been deleted, to hide whose they are."""
    names = {name.casefold() for name in columns}
    return all(names.intersection(some) for some in (_COLUMNS[:1], _COLUMNS[1:3], _COLUMNS[3:]))


def is_results(path: Path) -> bool:
    summary = path / "summary.csv" if path.is_dir() else path
    if not (summary.is_file() and is_table(summary)):
        return False
    if summary.suffix.lower() in (".csv", ".tsv", ".txt"):
        with summary.open("rb") as file:
            if b"decision" not in file.read(65_536).replace(b"\0", b"").lower():
                return False
    from lobule.tables.sheet import read_sheet

    try:
        return has_decisions(read_sheet(summary, expected=_COLUMNS, keep_ragged=True).cells.columns)
    except InputError:
        return False
