"""`summary.csv`: a row for each input."""

from collections.abc import Sequence
from pathlib import Path

from lobule.cohort.outcome import Outcome
from lobule.core.files import write_whole
from lobule.core.spreadsheet import csv_text
from lobule.slides.slide import printable
from lobule.tumour.result import MEASUREMENTS

_FROM_RESULT = ("file", "decision", "reason", *MEASUREMENTS, "synthetic")
_OWN = (*_FROM_RESULT, "folder", "path")


def carried_columns(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The heading for each of the manifests' columns, which never hides one of the summary's."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.columns)
    headings = {}
    for name in names:
        heading = name
        while heading.casefold() in _OWN or (heading != name and heading in names):
            heading = f"manifest_{heading}"
        headings[name] = heading
    return headings


def write_summary(path: Path, outcomes: Sequence[Outcome]) -> None:
    carried = carried_columns(outcomes)
    rows = (
        [
            *(outcome.record.get(name) for name in _FROM_RESULT),
            outcome.folder and outcome.folder.name,
            printable(outcome.path.absolute()),
            *(outcome.columns.get(name) for name in carried),
        ]
        for outcome in outcomes
    )
    write_whole(path, csv_text([*_OWN, *carried.values()], rows))
