"""Scoring an exported model on labelled patches, through the runtime that maps slides."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.datasets.splits import Indices
from lobule.evaluation.paired import DECISIONS, Comparison, compare
from lobule.evaluation.scores import Scores, resample, score
from lobule.inference.card import ModelCard
from lobule.inference.model import PatchModel
from lobule.inference.rule import moved
from lobule.training.patches import Patches


@dataclass(frozen=True)
class Predictions:
    """One entry per picture: the mean of its tiles or, if it was mapped, its score."""

    files: tuple[str, ...]
    patients: NDArray[np.intp]
    labels: NDArray[np.intp]
    is_tumour: NDArray[np.bool_]
    by_class: NDArray[np.float32]
    probabilities: NDArray[np.float64]
    threshold: float

    def scores(self) -> Scores:
        return score(self.is_tumour, self.probabilities, self.threshold, self.patients)

    def against(self, baseline: "Predictions", names: tuple[str, str]) -> Comparison:
        """A paired comparison on the pictures that both answered."""
        theirs = {file: at for at, file in enumerate(baseline.files)}
        if not (both := [at for at, file in enumerate(self.files) if file in theirs]):
            raise InputError(f"{names[0]} and {names[1]} answered none of the same pictures")
        same = [theirs[self.files[at]] for at in both]
        new, old = (
            resample(
                self.is_tumour[both], one.probabilities[rows], one.threshold, self.patients[both]
            )
            for one, rows in ((self, both), (baseline, same))
        )
        # A tile's probability and a slide's score are on different scales, so no Brier score.
        return compare(new, old, names, (*DECISIONS, "auc"))


def predict(
    model: PatchModel,
    patches: Patches,
    indices: Indices,
    tumour: tuple[str, ...],
    progress: Progress,
) -> Predictions:
    blocks, done = [], 0
    for block in patches.tiles.blocks(indices):
        progress("Scoring", done, len(indices))
        blocks.append(model.predict(block, model.card.views))
        done += len(block)
    return by_picture(np.concatenate(blocks), model.card, patches, indices, tumour)


def by_picture(
    probabilities: NDArray[np.float32],
    card: ModelCard,
    patches: Patches,
    indices: Indices,
    tumour: tuple[str, ...],
) -> Predictions:
    pictures, starts, counts = np.unique(
        patches.pictures[indices], return_index=True, return_counts=True
    )
    by_class = np.add.reduceat(probabilities, starts)
    by_class /= counts[:, None]
    labels = patches.labels[indices[starts]]
    return Predictions(
        tuple(patches.picture_names[picture] for picture in pictures),
        patches.patients[indices[starts]],
        labels,
        np.isin(patches.classes, tumour)[labels],
        by_class,
        # As written to a file, so that a reader of it reaches the same calls.
        card.tumour_probability(by_class).astype(float).clip(0, 1).round(6),
        moved(card.threshold, 1 - card.rule.operating_point),
    )
