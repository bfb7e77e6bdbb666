"""The files that cover a whole run, such as `summary.csv`, and when a run may replace them."""

import csv
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lobule.cohort.inputs import Entry
from lobule.cohort.outcome import Outcome
from lobule.cohort.page import page_text
from lobule.core.errors import InputError
from lobule.core.files import file_sha256
from lobule.core.outputs import Output
from lobule.core.spreadsheet import csv_text
from lobule.datasets.dataset import patient_key
from lobule.datasets.manifest import PATIENT_NAMES
from lobule.results.result import Result
from lobule.slides.slide import printable
from lobule.tables.header import name_key

SUMMARY_FILE = "summary.csv"
PATIENTS_FILE = "patients.csv"
PAGE_FILE = "cohort.html"


class Summary:
    """The files that cover a run. Make it first, so that a file in the way stops the run."""

    def __init__(
        self, result_type: type[Result], out: Path, inputs: Sequence[Path], entries: Sequence[Entry]
    ) -> None:
        summary, page = out / SUMMARY_FILE, out / PAGE_FILE
        self._result_type, layout = result_type, result_type.layout
        # Only a summary of the same kind is replaced, and those already written carry these names.
        self._kind = "summary" if layout.analysis == "map" else f"summary of {layout.analysis}"
        self._has_page = "decision" in result_type.columns and (len(entries) > 1 or page.exists())
        self._patients = None
        if result_type.is_pooled and any(_patient(entry.columns) for entry in entries):
            self._patients = Output(out / PATIENTS_FILE, f"patients of {layout.analysis}", inputs)
        try:
            self._outputs = self._checked(out, inputs, is_unchanged=False)
        except InputError:
            # Results that were copied here, or made by release 0.1.0, carry no mark of their own.
            is_unchanged = _follows_from_results(summary, layout.record_file, entries)
            self._outputs = self._checked(out, inputs, is_unchanged)

    def write(self, outcomes: Sequence[Outcome]) -> tuple[Path | None, Path | None]:
        summary, *page = self._outputs
        # A run that made nothing leaves an earlier run's summary alone.
        if summary.path.exists() and all(outcome.failed for outcome in outcomes):
            return None, None
        further = (self._result_type.further_columns(each.record) for each in outcomes)
        columns = columns_of(self._result_type, max(further, key=len))
        summary.write(summary_text(columns, outcomes))
        if self._patients:
            self._patients.write(patients_text(self._result_type, outcomes))
        if not page:
            return summary.path, None

        page[0].write(page_text(outcomes, carried_columns(columns, outcomes)))
        return summary.path, page[0].path

    def _checked(self, out: Path, inputs: Sequence[Path], is_unchanged: bool) -> list[Output]:
        def output(name: str, kind: str, sign: bytes) -> Output:
            path = out / name
            is_ours = is_unchanged and path.is_file() and sign in path.read_bytes()
            return Output(
                path, kind, inputs, recorded_sha256=file_sha256(path) if is_ours else None
            )

        outputs = [output(SUMMARY_FILE, self._kind, b"")]
        if self._has_page:
            outputs.append(output(PAGE_FILE, "cohort page", b"<title>Lobule cohort</title>"))
        return outputs


def _follows_from_results(summary: Path, record_file: str, entries: Sequence[Entry]) -> bool:
    """Whether every cell is also in a result beside it, or in this run's manifests."""
    carried = {(name, _cell(text)) for each in entries for name, text in each.columns.items()}
    try:
        with summary.open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file, restval=""))
        for row in rows:
            record = {"decision": "cannot_assess", "file": row["file"], "reason": row["reason"]}
            if folder := row.pop("folder"):
                result = summary.parent / folder.removeprefix("'") / record_file
                record = json.loads(result.read_bytes())
            del row["path"]
            for name, text in row.items():
                is_carried = {(name, text), (name.removeprefix("manifest_"), text)} & carried
                if text and text != _cell(cell_of(record, name)) and not is_carried:
                    return False
    except (OSError, ValueError, KeyError, AttributeError, TypeError, csv.Error):
        return False
    return bool(rows)


def _cell(value: object) -> str:
    """As the summary spells it."""
    text = csv_text(["cell"], [[value]])
    return "".join(list(csv.reader(text.splitlines(keepends=True)))[-1])


def columns_of(result_type: type[Result], further: Sequence[str] = ()) -> tuple[str, ...]:
    """The summary's own columns, which come before those of a manifest."""
    return ("file", *result_type.columns, *further, "folder", "path")


def carried_columns(own: Sequence[str], outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The heading for each of the manifests' columns, which never hides one of the summary's."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.columns)
    headings, taken = {}, {name.casefold() for name in own}
    for name in names:
        heading = name
        while heading.casefold() in taken or (heading != name and heading in names):
            heading = f"manifest_{heading}"
        headings[name] = heading
    return headings


def summary_text(own: Sequence[str], outcomes: Sequence[Outcome]) -> str:
    carried = carried_columns(own, outcomes)
    rows = ([*_own_cells(own, each), *map(each.columns.get, carried)] for each in outcomes)
    return csv_text([*own, *carried.values()], rows)


def patients_text(result_type: type[Result], outcomes: Sequence[Outcome]) -> str:
    """A row for each patient of the manifests. A slide that is listed twice counts once."""
    names: dict[str, str] = {}
    slides: dict[str, dict[Path, Mapping[str, Any]]] = defaultdict(dict)
    for each in outcomes:
        if name := _patient(each.columns):
            first = names.setdefault(patient_key(name), name)
            slides[first][each.folder or each.path] = each.record
    rows = []
    for name, own in slides.items():
        assessed = [record for record in own.values() if record.get("examined_mm2")]
        counts = {"patient": name, "slides": len(own), "assessed": len(assessed)}
        rows.append(counts | (result_type.pooled(assessed) if assessed else {}))
    headings = list(dict.fromkeys(name for row in rows for name in row))
    return csv_text(headings, ([*map(row.get, headings)] for row in rows))


def _patient(columns: Mapping[str, str | None]) -> str | None:
    by_key = {name_key(name): text for name, text in columns.items()}
    return next((by_key[key] for key in map(name_key, PATIENT_NAMES) if key in by_key), None)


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
