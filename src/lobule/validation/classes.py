"""Scoring the classes that a run of `lobule map` predicted, against each slide's label."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lobule.core.errors import InputError
from lobule.core.labels import label_key
from lobule.core.notice import RESEARCH_USE
from lobule.core.outputs import Output
from lobule.evaluation.class_scores import ClassScores, score_classes
from lobule.tables.header import listed
from lobule.validation.cohort import each_once, no_truth, truth_columns
from lobule.validation.run import Run, read_run
from lobule.validation.truth import Cells, read_details, read_patients

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class ClassEvaluation:
    """The scores of every class, over a run's slides."""

    class_scores: ClassScores
    notes: tuple[str, ...]
    inputs: tuple[Path | None, ...]

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": _FORMAT_VERSION,
            "by_class": msgspec.to_builtins(self.class_scores),
            "notes": self.notes,
            "notice": RESEARCH_USE,
        }

    def save(self, folder: Path | str) -> None:
        """Write `scores.json`."""
        output = Output(Path(folder) / "scores.json", "file of an evaluation", self.inputs)
        output.write(msgspec.json.format(msgspec.json.encode(self.as_dict())))


def evaluate_classes(
    results: Path | str,
    *,
    label: str | None = None,
    group: str | None = None,
    truth: Path | str | None = None,
) -> ClassEvaluation:
    """Score the predicted classes in a folder that `map_slides` wrote, with or without a decision.

    The options are those of `evaluate_results`. Every label must be one of the model's classes.
    """
    run, table = read_run(results), Path(truth) if truth else None
    if not run.classes:
        raise InputError(f"{run.summary} has no predicted classes")
    details, notes = read_details(run, table)
    label, group = truth_columns(details, label, group)
    if not label:
        raise no_truth(details)
    if unknown := unknown_labels(run, details[label]):
        raise InputError(
            f"column '{label}' holds {listed(unknown)}, but the model's classes are "
            f"{listed(run.classes)}"
        )
    keys = np.array([label_key(cell or "") for cell in details[label]])
    kept = each_once(run, np.flatnonzero(keys != ""), keys, notes)
    named = [details[group][row] for row in kept] if group else None
    patients, remarks = read_patients(named, len(kept))
    scores = scores_by_class(run.take(kept), keys[kept].tolist(), patients) if kept else None
    if scores is None:
        raise InputError("no slide has both a label and a predicted class")
    if left_out := len(set(run.paths)) - scores.n:
        notes.append(f"Left out {left_out:,} slide(s) with no label, or that were not assessed.")
    return ClassEvaluation(scores, (*notes, *remarks), (run.summary, table))


def unknown_labels(run: Run, labels: Cells) -> list[str]:
    known = set(map(label_key, run.classes))
    return sorted({cell for cell in labels if cell and label_key(cell) not in known})


def scores_by_class(run: Run, labels: Cells, patients: np.ndarray) -> ClassScores | None:
    """Over the slides with a predicted class, if any has one. Each label names a class."""
    predicted, index = (
        run.column("predicted"),
        {label_key(n): at for at, n in enumerate(run.classes)},
    )
    if not (rows := [row for row, name in enumerate(predicted) if label_key(name or "") in index]):
        return None
    truth, called = (
        np.array([index[label_key(str(cells[row]))] for row in rows])
        for cells in (labels, predicted)
    )
    return score_classes(run.classes, truth, called, run.probabilities[rows], patients[rows])
