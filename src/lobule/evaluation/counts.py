"""The four counts of a two-class test, and the rates that follow for independent cases."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from lobule.core.errors import InputError
from lobule.evaluation.estimate import TAIL, Estimate


def proportion(successes: float, trials: float) -> Estimate:
    """A share with its Clopper-Pearson interval."""
    if trials == 0:
        return Estimate(None)
    failures = trials - successes
    low = betaincinv(successes, failures + 1, TAIL) if successes > 0 else 0
    high = betaincinv(successes + 1, failures, 1 - TAIL) if failures > 0 else 1
    return Estimate(successes / trials, float(low), float(high), round(trials))


def likelihood_ratio(a: float, positives: float, b: float, negatives: float) -> Estimate:
    """(a / positives) / (b / negatives) with its log interval. An empty cell adds 0.5 to all."""
    n = round(positives + negatives)
    if positives == 0 or negatives == 0 or a + b == 0:
        return Estimate(None, n=n)
    if 0 in (a, b, positives - a, negatives - b):
        a, b, positives, negatives = a + 0.5, b + 0.5, positives + 1, negatives + 1
    ratio = (a / positives) / (b / negatives)
    spread = math.exp(1.96 * math.sqrt(1 / a - 1 / positives + 1 / b - 1 / negatives))
    return Estimate(ratio, ratio / spread, ratio * spread, n)


@dataclass(frozen=True)
class Counts:
    """Counts are whole, except where they are means over repeats of a cross-validation."""

    tp: float
    fn: float
    fp: float
    tn: float

    def __post_init__(self) -> None:
        if not all(count >= 0 for count in (self.tp, self.fn, self.fp, self.tn)):
            raise InputError("counts must be zero or more")

    @classmethod
    def of(cls, truth: ArrayLike, called: ArrayLike) -> "Counts":
        """Count calls against the truth. `called` may hold one row for each repeat."""
        positive, calls = np.asarray(truth, bool), np.atleast_2d(np.asarray(called, bool))
        cells = (positive & calls, positive & ~calls, ~positive & calls, ~positive & ~calls)
        totals = [int(cell.sum()) for cell in cells]
        return cls(*(totals if len(calls) == 1 else [total / len(calls) for total in totals]))

    @property
    def matrix(self) -> np.ndarray:
        """Truth by row and call by column, the negative class first."""
        return np.array([[self.tn, self.fp], [self.fn, self.tp]])

    def rates(self) -> dict[str, Estimate]:
        positives, negatives = self.tp + self.fn, self.fp + self.tn
        return {
            "accuracy": proportion(self.tp + self.tn, positives + negatives),
            "sensitivity": proportion(self.tp, positives),
            "specificity": proportion(self.tn, negatives),
            "ppv": proportion(self.tp, self.tp + self.fp),
            "npv": proportion(self.tn, self.tn + self.fn),
            "lr_positive": likelihood_ratio(self.tp, positives, self.fp, negatives),
            "lr_negative": likelihood_ratio(self.fn, positives, self.tn, negatives),
        }
