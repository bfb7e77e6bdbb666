"""Score a patch classifier on labelled pictures or annotated slides."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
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
from lobule.datasets.labels import has_own_labels
from lobule.datasets.splits import read_roles
from lobule.evaluation import figures
from lobule.evaluation.class_scores import ClassScores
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
    scores: Scores | None
    """Of the tumour decision, if the model makes one."""
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()
    unassessed: tuple[Unassessed, ...] = ()
    """The pictures that got "cannot assess", which are in no score."""
    comparison: Comparison | None = None
    class_scores: ClassScores | None = None
    """Of every class, where the model reports its classes and the data is labelled in them."""

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": EVALUATION_VERSION,
            "model": {"name": self.model.card.name, "sha256": self.model.sha256},
            **msgspec.to_builtins(self.scores or {}),
            "by_class": msgspec.to_builtins(self.class_scores),
            "unassessed": [
                {
                    "file": one.file,
                    "label": int(one.is_tumour) if self.scores else one.label,
                    "reason": str(one.why),
                }
                for one in self.unassessed
            ],
            "comparison": self.comparison and self.comparison.as_dict(),
            "notes": self.notes,
            "notice": RESEARCH_USE,
        }

    def save(self, folder: Path | str) -> None:
        """Write `predictions.csv`, `scores.json` and the plots."""
        outputs = evaluation_outputs(Path(folder), self.inputs)
        card, made, columns = self.model.card, self.predictions, self._columns()
        rows = zip_longest(*columns.values())
        outputs["predictions.csv"].write(csv_text(list(columns), rows))
        outputs["scores.json"].write(msgspec.json.format(msgspec.json.encode(self.as_dict())))
        curves: dict[str, Any] = {card.name: (made.is_tumour, made.probabilities)}
        if not card.has_decision:
            labels = np.array(self.classes)[made.labels]
            curves = {
                name: (labels == label_key(name), column)
                for name, column in zip(card.classes, made.by_class.T, strict=True)
            }
        plots = {
            "roc": figures.roc_figure(curves),
            "precision-recall": figures.precision_recall_figure(curves),
            "reliability": figures.reliability_figure(curves),
        }
        if self.class_scores:
            matrices = {card.name: self.class_scores.confusion}
            plots["confusion"] = figures.confusion_figure(matrices, card.classes)
        elif self.scores:
            counts = {card.name: self.scores.counts.matrix}
            plots["confusion"] = figures.confusion_figure(counts, ("other", "tumour"))
        for name, figure in plots.items():
            outputs[f"{name}.png"].write(to_png(figure))

    def _columns(self) -> dict[str, list[Any]]:
        """Those of `predictions.csv`. The unassessed pictures come last, and have no prediction."""
        card, made, apart = self.model.card, self.predictions, self.unassessed
        columns: dict[str, list[Any]] = {"file": [*made.files, *(one.file for one in apart)]}
        if card.has_decision:
            is_tumour = (*made.is_tumour, *(one.is_tumour for one in apart))
            columns["label"] = list(map(int, is_tumour))
            columns["probability"] = made.probabilities.tolist()
            columns["predicted"] = (made.probabilities >= made.threshold).astype(int).tolist()
        if card.reports_classes:
            truth, call = (
                ("class", "predicted_class") if card.has_decision else ("label", "predicted")
            )
            spelling = {label_key(name): name for name in card.classes}
            labels = (*(self.classes[at] for at in made.labels), *(one.label for one in apart))
            columns[truth] = [spelling.get(label, label) for label in labels]
            columns[call] = [card.classes[at] for at in made.called]
            for name, column in zip(card.classes, made.by_class.T, strict=True):
                columns[f"probability_{name}"] = column.astype(float).round(6).tolist()
        return columns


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
    card = network.card
    if tumour:
        card.require_decision("{@tumour}")
    for compared in (network, baseline) if baseline else ():
        compared.card.require_decision("{@against}")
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
    scores = made.scores() if card.has_decision else None
    by_class = None
    if card.reports_classes and has_own_labels(card, answers.classes):
        by_class = made.class_scores(card, answers.classes)
    return PatchEvaluation(
        network, answers.classes, made, scores, notes, inputs, answers.unassessed, comparison,
        by_class,
    )  # fmt: skip
