"""Score a patch classifier on labelled pictures or annotated slides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lobule.core.charts import to_png
from lobule.core.labels import label_key
from lobule.core.notice import RESEARCH_USE
from lobule.core.outputs import Output
from lobule.core.progress import Progress, silent
from lobule.core.spreadsheet import csv_text
from lobule.datasets.splits import read_roles
from lobule.evaluation import figures
from lobule.evaluation.paired import Comparison, distinct_names
from lobule.evaluation.scores import Scores
from lobule.inference.model import PatchModel, load_model
from lobule.training.fingerprints import seen_note
from lobule.training.patches import find_pictures
from lobule.training.predictions import Predictions, Unassessed, answers_for

EVALUATION_VERSION = 1


@dataclass(frozen=True)
class PatchEvaluation:
    model: PatchModel
    classes: tuple[str, ...]
    predictions: Predictions
    scores: Scores
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()
    unassessed: tuple[Unassessed, ...] = ()
    """The pictures that got "cannot assess", which are in no score."""
    comparison: Comparison | None = None

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": EVALUATION_VERSION,
            "model": {"name": self.model.card.name, "sha256": self.model.sha256},
            **msgspec.to_builtins(self.scores),
            "unassessed": [
                {"file": one.file, "label": int(one.is_tumour), "reason": str(one.why)}
                for one in self.unassessed
            ],
            "comparison": self.comparison and self.comparison.as_dict(),
            "notes": self.notes,
            "notice": RESEARCH_USE,
        }

    def save(self, folder: Path | str) -> None:
        """Write `predictions.csv`, `scores.json` and the plots."""
        outputs, made = evaluation_outputs(Path(folder), self.inputs), self.predictions
        called = (made.probabilities >= made.threshold).astype(int)
        columns = (
            made.is_tumour.astype(int).tolist(),
            made.probabilities.tolist(),
            called.tolist(),
        )
        blank = ((one.file, int(one.is_tumour), None, None) for one in self.unassessed)
        rows = [*zip(made.files, *columns, strict=True), *blank]
        header = ("file", "label", "probability", "predicted")
        outputs["predictions.csv"].write(csv_text(header, rows))
        outputs["scores.json"].write(msgspec.json.format(msgspec.json.encode(self.as_dict())))
        curves = {self.model.card.name: (made.is_tumour, made.probabilities)}
        plots = {
            "roc": figures.roc_figure(curves),
            "precision-recall": figures.precision_recall_figure(curves),
            "reliability": figures.reliability_figure(curves),
            "confusion": figures.confusion_figure(*self._confusion()),
        }
        for name, figure in plots.items():
            outputs[f"{name}.png"].write(to_png(figure))

    def _confusion(self) -> tuple[dict[str, Any], Sequence[str]]:
        """Of every class where the model knows more than two, and the data's are among them."""
        card, made = self.model.card, self.predictions
        known = [label_key(name) for name in card.classes]
        if len(known) == 2 or np.isnan(made.by_class).any() or not set(self.classes) <= set(known):
            return {card.name: self.scores.counts.matrix}, ("other", "tumour")
        matrix = np.zeros((len(known), len(known)), int)
        truth = np.array([known.index(name) for name in self.classes])[made.labels]
        np.add.at(matrix, (truth, made.by_class.argmax(1)), 1)
        return {card.name: matrix}, card.classes


def evaluation_outputs(folder: Path, inputs: Sequence[Path | None]) -> dict[str, Output]:
    plots = (f"{name}.png" for name in ("roc", "precision-recall", "reliability", "confusion"))
    names = ("predictions.csv", "scores.json", *plots)
    return {name: Output(folder / name, "file of an evaluation", inputs) for name in names}


def evaluate_patches(
    data: Path | str,
    model: Path | str | None = None,
    *,
    against: Path | str | None = None,
    splits: Path | str | None = None,
    mpp: float | None = None,
    tumour: Sequence[str] = (),
    independent: bool = False,
    progress: Progress = silent,
) -> PatchEvaluation:
    """Score `model` (by default the shipped one); with `splits`, on its test patients alone.

    Each picture gets the answer that `analyse_slide` gives it. `against` is a model to compare it
    with on the same pictures, or "shipped".
    """
    network, baseline = load_model(model), load_model(against) if against else None
    dataset = find_pictures(data, independent)
    if splits:
        dataset = dataset.only(read_roles(Path(splits)), "test")
    answers = answers_for(network, dataset, mpp, tumour, progress)
    made, comparison = answers.predictions, None
    notes = (*answers.notes, *seen_note(network, answers.fingerprints))
    if baseline:
        counted = [answers.classes[at] for at in np.unique(made.labels[made.is_tumour])]
        theirs = answers_for(baseline, dataset, mpp, tumour or counted, progress)
        names = distinct_names(network.card.name, baseline.card.name)
        comparison = made.against(theirs.predictions, names)
        notes += seen_note(baseline, theirs.fingerprints, names[1])
        if comparison.scores.n < max(len(made.files), len(theirs.predictions.files)):
            notes += (f"Compared on the {comparison.scores.n:,} pictures that both answered.",)
    some = (dataset.folder / item.file for item in dataset.items[:: len(dataset.items) // 100 + 1])
    inputs = tuple(Path(one) for one in (data, splits, *some) if one)
    return PatchEvaluation(
        network, answers.classes, made, made.scores(), notes, inputs, answers.unassessed, comparison
    )
