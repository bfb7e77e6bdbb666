"""Whether a site, a scanner or a scale gives the label away, with no look at the tissue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from lobule.datasets.splits import Indices
from lobule.learning.examples import Example
from lobule.validation.truth import Details, find_column

_COLUMNS = (
    "site", "centre", "center", "hospital", "institution", "laboratory", "lab", "source",
    "data set", "scanner", "microscope", "camera", "batch", "stain batch", "magnification",
)  # fmt: skip
_MAX_CHANCE = 0.01
_MIN_GAIN = 0.3
"""Of the way from guessing to being always right."""


@dataclass(frozen=True)
class Confounder:
    name: str
    balanced_accuracy: float
    """Of the guess that the other patients with the same value suggest."""
    chance: float

    def __str__(self) -> str:
        return (
            f"The {self.name} alone predicts the label, with a balanced accuracy of "
            f"{self.balanced_accuracy:.0%} where guessing has {self.chance:.0%}. The model may "
            "have learned that in place of the tissue, and cross-validation cannot show it: add "
            "slides so that each class comes with each."
        )


def find_confounders(examples: Sequence[Example], details: Details) -> tuple[Confounder, ...]:
    slides = [one.slide for one in examples]
    factors = {
        "scale": [f"{slide.mpp_x:.3g}" for slide in slides],
        "scanner's file format": [slide.format for slide in slides],
        "picture size": [f"{slide.width} x {slide.height}" for slide in slides],
    }
    for column in filter(None, (find_column(details, name) for name in _COLUMNS)):
        cells = (details[column][one.row] or "" for one in examples)
        factors[f"column '{column}'"] = [cell.casefold() for cell in cells]
    labels, patients = np.array([(one.label, one.patient) for one in examples]).T
    found = (_judged(name, values, labels, patients) for name, values in factors.items())
    return tuple(filter(None, found))


def _judged(name: str, values: list[str], labels: Indices, patients: Indices) -> Confounder | None:
    level, owner = (np.unique(one, return_inverse=True)[1] for one in (values, patients))
    weights, classes = 1 / np.bincount(owner)[owner], labels.max() + 1
    table = np.zeros((level.max() + 1, classes))
    np.add.at(table, (level, labels), weights)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    degrees = (len(table) - 1) * (classes - 1)
    if not degrees or chdtrc(degrees, ((table - expected) ** 2 / expected).sum()) > _MAX_CHANCE:
        return None

    pair = np.unique(owner * len(table) + level, return_inverse=True)[1]
    own = np.zeros((pair.max() + 1, classes))
    np.add.at(own, (pair, labels), weights)
    likelihoods = ((table[level] - own[pair]) / table.sum(axis=0)).round(9)
    is_best = likelihoods == likelihoods.max(axis=1, keepdims=True)
    is_right = is_best[np.arange(len(labels)), labels] / is_best.sum(axis=1)
    accuracy = float(np.mean(np.bincount(labels, is_right * weights) / table.sum(axis=0)))
    chance = 1 / int(classes)
    is_telling = accuracy - chance >= _MIN_GAIN * (1 - chance)
    return Confounder(name, round(accuracy, 3), chance) if is_telling else None
