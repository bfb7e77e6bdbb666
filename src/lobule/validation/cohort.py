"""A run's slides that have a truth, each once, with all that is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from lobule.core.errors import InputError, describe, refusal
from lobule.core.labels import label_key
from lobule.core.progress import Progress
from lobule.datasets.manifest import LABEL_NAMES, OUTLINE_NAMES, PATIENT_NAMES
from lobule.tables.header import listed
from lobule.tables.roles import Column
from lobule.validation.decisions import Decisions
from lobule.validation.outlines import Drawn, find_outlines, read_drawn
from lobule.validation.run import Run
from lobule.validation.truth import (
    Details,
    asked_column,
    find_column,
    read_details,
    read_labels,
    read_patients,
)


@dataclass(frozen=True, eq=False)
class KnownSlides:
    run: Run
    decisions: Decisions
    details: Details
    label: str | None
    patient: str | None
    """This and `label` name columns of `details`."""
    drawn: dict[int, Drawn]
    unlabelled: int
    notes: tuple[str, ...]


def known_slides(
    run: Run,
    label: str | None,
    positive: str | Sequence[str] | None,
    group: str | None,
    truth: Path | None,
    progress: Progress,
) -> KnownSlides:
    details, notes = read_details(run, truth)
    label, group = truth_columns(details, label, group)
    if label:
        is_positive, chosen, words = read_labels(details[label], label, positive)
    else:
        asked = positive.split(",") if isinstance(positive, str) else positive or ()
        chosen, words = set(map(label_key, asked)), "Positive: slides with tumour outlined."
    named = details.get(find_column(details, *OUTLINE_NAMES) or "")
    files = find_outlines(run, named, truth.parent if truth else None)
    drawn = _read_all(run, files, chosen, notes, progress)
    if label:
        has_truth = np.array([cell is not None for cell in details[label]])
    else:
        is_positive, has_truth = np.zeros((2, len(run)), bool)
        for row, one in drawn.items():
            is_positive[row] = bool(one.tumour)
            has_truth[row] = is_positive[row] or not one.unclear
        if not has_truth.any():
            raise no_truth(details)

    kept = each_once(run, np.flatnonzero(has_truth), is_positive, notes)
    scored = {run.paths[row] for row in kept}
    names = dict(zip(run.paths, run.files, strict=True))
    left_out = [file for path, file in names.items() if path not in scored]
    if left_out:
        notes.append(f"Left out {len(left_out):,} slide(s) with no truth: {listed(left_out, 3)}.")
    details = {name: [cells[row] for row in kept] for name, cells in details.items()}
    patients, remarks = read_patients(details[group] if group else None, len(kept))
    own = run.take(kept)
    return KnownSlides(
        own, Decisions.of(own, is_positive[kept], patients), details, label, group,
        {at: drawn[row] for at, row in enumerate(kept) if row in drawn}, len(left_out),
        (words, *run.sheet.notes, *notes, *remarks),
    )  # fmt: skip


def truth_columns(
    details: Details, label: str | None, group: str | None
) -> tuple[str | None, str | None]:
    """The columns of the labels and of the patients: those asked for, or those headed so."""
    label = asked_column(details, label, "label") if label else find_column(details, *LABEL_NAMES)
    if group:
        group = asked_column(details, group, "group")
    else:
        headed = (
            name for name in details if Column(name, pl.Series(), np.empty(0)).names_a_patient
        )
        group = next(headed, find_column(details, *PATIENT_NAMES))
    return label, group


def same_slides(run: Run, other: Run) -> tuple[np.ndarray, Run]:
    """Which of the run's slides the other has, by path or else by name; and those of the other."""
    for one in (run, other):
        if not one.sheet.find("path", "file"):
            raise InputError(f"{one.summary} needs its column 'file', by which runs are paired")
    places = {}
    for row, (path, file) in enumerate(zip(run.paths, run.files, strict=True)):
        found = other.rows_named(path)
        if not found and len(run.rows_named(file)) == 1:
            found = other.rows_named(file)
        if len({other.paths[at] for at in found}) == 1:
            places[row] = found[0]
    if not places:
        raise InputError(f"{other.summary} has none of the slides of {run.summary}")
    return np.array(list(places)), other.take(list(places.values()))


def _read_all(
    run: Run, files: list[Path | None], chosen: set[str], notes: list[str], progress: Progress
) -> dict[int, Drawn]:
    drawn = {}
    for row, file in enumerate(files):
        if file:
            progress("Reading outlines", row, len(files))
            try:
                drawn[row] = read_drawn(file, chosen)
            except (InputError, OSError) as error:
                notes.append(f"No Dice for {run.files[row]}: {describe(error)}.")
    if unclear := sorted({name for one in drawn.values() for name in one.unclear}):
        notes.append(f"Dice leaves out what is outlined as {listed(unclear)}: it may be tumour.")
    return drawn


def each_once(run: Run, rows: np.ndarray, truth: np.ndarray, notes: list[str]) -> list[int]:
    """The first of these rows for each slide."""
    first: dict[str, int] = {}
    has_paths = run.sheet.find("path") is not None  # two slides may share a name
    for row in rows.tolist():
        earlier = first.setdefault(run.paths[row] if has_paths else str(row), row)
        if truth[earlier] != truth[row]:
            both = "as positive and as negative" if truth.dtype == bool else "with two labels"
            raise InputError(f"{run.files[row]} is listed twice, {both}")
    if repeats := len(rows) - len(first):
        notes.append(f"{repeats:,} row(s) repeat a slide, which counts once.")
    return list(first.values())


def no_truth(details: Details) -> InputError:
    template = "these are results of lobule map, and need the truth: "
    if details:
        template += "name one of the columns {columns} with {@label}, or "
    template += "give a table of slides and labels with {@truth}"
    return refusal("no_labels", template, columns=listed(details))
