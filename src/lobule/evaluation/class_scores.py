"""The scores of a model of any classes, with intervals from a bootstrap over patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobule.evaluation.estimate import Estimate
from lobule.evaluation.scores import resample, shares


@dataclass(frozen=True)
class OneClass:
    """The scores of one class against all the others. `n` cases are truly of it."""

    n: int
    sensitivity: Estimate
    specificity: Estimate
    auc: Estimate


@dataclass(frozen=True)
class ClassScores:
    n: int
    n_groups: int
    accuracy: Estimate
    classes: dict[str, OneClass]
    confusion: list[list[int]]
    """Rows are the truth and columns the calls, both in the order of `classes`."""

    @property
    def why_no_skill(self) -> str | None:
        """Why these scores are no reason to use the model, if they are none."""
        confusion = np.array(self.confusion)
        if np.count_nonzero(confusion.sum(axis=0)) < 2:
            return "it gives every case the same answer"
        tells_apart = any((one.auc.low or 0) > 0.5 for one in self.classes.values())
        recalls = [one.sensitivity.value or 0 for one in self.classes.values() if one.n]
        if not tells_apart or np.mean(recalls) <= 1 / len(recalls):
            return f"these {self.n_groups:,} patient(s) do not show that it beats guessing"
        return None


def score_classes(
    names: Sequence[str],
    truth: NDArray[np.intp],
    called: NDArray[np.intp],
    probabilities: NDArray[np.floating],
    groups: NDArray,
) -> ClassScores:
    """`truth` and `called` index `names`, and `probabilities` has a column for each name."""
    confusion = np.zeros((len(names), len(names)), int)
    np.add.at(confusion, (truth, called), 1)

    def against_rest(at: int) -> OneClass:
        column = probabilities[:, at].clip(0, 1)
        own = resample(truth == at, column, groups=groups, called=called == at).scores
        return OneClass(int(confusion[at].sum()), own.sensitivity, own.specificity, own.auc)

    (accuracy,) = shares(truth == called, np.ones((1, len(truth)), bool), groups)
    classes = {name: against_rest(at) for at, name in enumerate(names)}
    return ClassScores(len(truth), len(np.unique(groups)), accuracy, classes, confusion.tolist())
