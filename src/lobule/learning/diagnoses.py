"""The slides to learn from, each with its diagnosis and its patient, before any is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from lobule.cohort.inputs import Entry, list_entries
from lobule.cohort.summary import SUMMARY_FILE
from lobule.core.errors import InputError, refusal
from lobule.core.files import existing
from lobule.core.labels import label_key, whole_number
from lobule.datasets.labels import tumour_labels_to_train
from lobule.datasets.manifest import OUTLINE_NAMES, is_table
from lobule.datasets.reading import in_class_folders
from lobule.datasets.splits import Indices
from lobule.slides.slide import printable
from lobule.tables.header import listed
from lobule.tables.numbers import MISSING_MARKS
from lobule.tables.sheet import Sheet, read_sheet
from lobule.validation.cohort import each_once, truth_columns
from lobule.validation.outlines import find_outlines
from lobule.validation.run import Run, as_typed
from lobule.validation.truth import Cells, Details, find_column, read_details, read_patients

MAX_CLASSES = 20
MIN_PATIENTS = 3
"""Of each class: one to test, and two to learn and to calibrate from."""
TILES_FOLDER = "tiles"
_OF_A_TILE_SUMMARY = ("tile_px", "level0_px", "features", "folder", "path")


@dataclass(frozen=True, eq=False)
class Diagnoses:
    """Arrays and lists have an entry for each slide."""

    classes: tuple[str, ...]
    tumour: tuple[str, ...]
    entries: list[Entry]
    labels: Indices
    patients: Indices
    outlines: list[Path | None]
    details: Details
    embedded: list[Path | str] | None
    """The folders of `lobule tiles`, if the slides came as those."""
    notes: tuple[str, ...]


def read_diagnoses(
    data: Path, tumour: Sequence[str], label: str | None, group: str | None, truth: Path | None
) -> Diagnoses:
    """From a manifest, a folder for each class, or a folder that `lobule tiles` wrote."""
    run, entries, notes = _slides_in(existing(data))
    details = _details(run, entries, truth, notes)
    if not (label or truth or truth_columns(details, None, None)[0]):
        details = _from_folders(entries) | details
    label, group = truth_columns(details, label, group)
    if not label:
        template = "{data} gives no diagnoses: "
        template += "name one of the columns {columns} with {@label}, " if details else ""
        template += "put the slides in a folder for each class, or give a table with {@truth}"
        raise refusal("no_labels", template, data=str(data), columns=listed(details))

    keys = np.array([label_key(cell or "") for cell in details[label]])
    rows = each_once(run, np.flatnonzero(keys != ""), keys, notes)
    if unlabelled := [file for file, key in zip(run.files, keys, strict=True) if not key]:
        notes.append(
            f"Left out {len(unlabelled):,} slide(s) with no label: {listed(unlabelled, 3)}."
        )
    spelling = {keys[row]: whole_number(str(details[label][row])) for row in reversed(rows)}
    classes = tuple(spelling[key] for key in sorted(spelling))
    if not 2 <= len(classes) <= MAX_CLASSES:
        template = "learning takes 2 to {most} classes, and '{column}' holds {count:,}: {labels}"
        shown = listed(classes) or "none"
        raise refusal(
            "class_count",
            template,
            most=MAX_CLASSES,
            column=label,
            count=len(classes),
            labels=shown,
        )

    details = {name: [cells[row] for row in rows] for name, cells in details.items()}
    patients, remarks = read_patients(details[group] if group else None, len(rows))
    labels, run = np.searchsorted(sorted(spelling), keys[rows]), run.take(rows)
    require_enough(classes, labels, patients)
    tumour = tumour_labels_to_train(classes, tumour, None)
    named = details.get(find_column(details, *OUTLINE_NAMES) or "")
    return Diagnoses(
        classes=classes,
        tumour=tumour if len(tumour) < len(classes) else (),
        entries=[_labelled(entries[row], at, details) for at, row in enumerate(rows)],
        labels=labels,
        patients=patients,
        outlines=find_outlines(run, named, (truth or data).parent),
        details=details,
        embedded=[one or "it failed" for one in run.folders] if run.sheet.find("folder") else None,
        notes=(*notes, *remarks),
    )


def require_enough(classes: Sequence[str], labels: Indices, patients: Indices) -> None:
    """Refuse a class that has too few patients to learn and to test it."""
    for at, name in enumerate(classes):
        if (count := len(set(patients[labels == at].tolist()))) < MIN_PATIENTS:
            template = (
                "the class '{name}' has usable slides of {count} patient(s), and each class needs "
                "{least}: add some, or leave it out, or join it to another"
            )
            raise refusal("too_few_patients", template, name=name, count=count, least=MIN_PATIENTS)


def _slides_in(data: Path) -> tuple[Run, list[Entry], list[str]]:
    summaries = (data, data / SUMMARY_FILE, data / TILES_FOLDER / SUMMARY_FILE)
    for summary in (one for one in summaries if one.name == SUMMARY_FILE and one.is_file()):
        sheet = read_sheet(summary, expected=_OF_A_TILE_SUMMARY)
        if all(map(sheet.find, _OF_A_TILE_SUMMARY)):
            return _embedded(Run(summary, sheet))
    if not (data.is_dir() or is_table(data)):
        raise InputError(f"{data} is one slide: name a manifest, or a folder for each class")
    entries, notes = list_entries([data])
    cells = {
        "file": [printable(one.path.name) for one in entries],
        "path": [printable(one.path.absolute()) for one in entries],
    }
    sheet = Sheet(data.name, pl.DataFrame(cells), pl.Series(range(1, len(entries) + 1)))
    return Run(data, sheet), entries, list(notes)


def _embedded(run: Run) -> tuple[Run, list[Entry], list[str]]:
    """A summary's own columns end with `path`, and those of its manifest follow."""
    headings = run.sheet.cells.columns
    carried = headings[headings.index(str(run.sheet.find("path"))) + 1 :]
    cells = {name: as_typed(run.sheet.cells[name]).to_list() for name in carried}
    entries = [
        Entry(Path(path), columns={name: own[row] for name, own in cells.items()})
        for row, path in enumerate(run.paths)
    ]
    own = replace(run.sheet, cells=run.sheet.cells.select("file", "folder", "path"))
    return Run(run.summary, own), entries, []


def _details(run: Run, entries: list[Entry], truth: Path | None, notes: list[str]) -> Details:
    """A table of the truth comes before a manifest."""
    details, remarks = read_details(run, truth)
    notes += remarks
    for name in entries[0].columns:
        if not find_column(details, name):
            details[name] = _stated([one.columns[name] for one in entries])
    return details


def _stated(cells: Cells) -> Cells:
    """Without marks such as NA. Beside a plus, a minus is an answer."""
    missing = MISSING_MARKS - {"-"} if "+" in cells else MISSING_MARKS
    return [None if cell is None or cell.lower() in missing else cell for cell in cells]


def _from_folders(entries: list[Entry]) -> Details:
    parts = [one.path.absolute().parts for one in entries]
    common = next(
        (at for at, names in enumerate(zip(*parts, strict=False)) if len(set(names)) > 1), 0
    )
    files = ["/".join(own[common:]) for own in parts]
    items = {item.file: item for item in in_class_folders(files)}
    if len(items) < len(set(files)):
        return {}
    details: Details = {"label": [items[file].label for file in files]}
    if any(item.patient for item in items.values()):
        details["patient"] = [items[file].patient for file in files]
    return details


def _labelled(entry: Entry, row: int, details: Details) -> Entry:
    """The summaries that are kept then carry the diagnoses, and serve as data in their turn."""
    return replace(entry, columns={name: cells[row] for name, cells in details.items()})
