"""`summary.csv`: a row for each input."""

from collections.abc import Mapping, Sequence
from typing import Any

from lobule.cohort.outcome import Outcome
from lobule.core.spreadsheet import csv_text
from lobule.slides.slide import printable


def carried_columns(own: Sequence[str], outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The heading for each of the manifests' columns, which never hides one of the summary's."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.columns)
    headings = {}
    for name in names:
        heading = name
        while heading.casefold() in own or (heading != name and heading in names):
            heading = f"manifest_{heading}"
        headings[name] = heading
    return headings


def summary_text(own: Sequence[str], outcomes: Sequence[Outcome]) -> str:
    carried = carried_columns(own, outcomes)
    rows = ([*_own_cells(own, each), *map(each.columns.get, carried)] for each in outcomes)
    return csv_text([*own, *carried.values()], rows)


def cell_of(record: Mapping[str, Any], name: str) -> object:
    value = record.get(name)
    return "; ".join(value) if isinstance(value, list) else value


def _own_cells(own: Sequence[str], outcome: Outcome) -> list[object]:
    cells = outcome.record | {
        "notes": outcome.notes,
        "folder": outcome.folder and outcome.folder.name,
        "path": printable(outcome.path.absolute()),
    }
    return [cell_of(cells, name) for name in own]
