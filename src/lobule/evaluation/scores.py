"""Every score of a two-class model, with intervals from a bootstrap over patients."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lobule.core.errors import InputError
from lobule.evaluation.counts import Counts
from lobule.evaluation.estimate import TAIL, Estimate

CALIBRATION_BINS = 10
_BLOCK_CELLS = 2_000_000

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "LR+",
    "lr_negative": "LR-",
    "f1": "F1",
    "auc": "AUC",
    "brier": "Brier score",
    "ece": "Calibration error",
}


@dataclass(frozen=True)
class Scores:
    n: int
    n_groups: int
    threshold: float
    counts: Counts
    accuracy: Estimate
    balanced_accuracy: Estimate
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    lr_positive: Estimate
    lr_negative: Estimate
    f1: Estimate
    auc: Estimate
    brier: Estimate
    ece: Estimate

    def titled(self) -> dict[str, Estimate]:
        return {title: getattr(self, name) for name, title in TITLES.items()}


def score(
    labels: ArrayLike,
    probabilities: ArrayLike,
    threshold: float = 0.5,
    groups: ArrayLike | None = None,
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> Scores:
    """Score `probabilities` of the positive class; one at or over `threshold` is a positive call.

    `probabilities` may hold one row for each repeat of a cross-validation. The repeats are
    pooled, and n stays the number of cases. Rates of independent cases get the intervals of
    `Counts`. Where cases share a group, those are widened to cover the bootstrap's, which alone
    would have no width when there are no errors. A single group gives no intervals.
    """
    truth, repeats = _checked(labels, probabilities)
    n = len(truth)
    group = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    if group.shape != truth.shape:
        raise InputError(f"there are {n} labels but {group.size} groups")
    totals = _GroupTotals(truth, repeats, threshold, group)
    n_groups = totals.n_groups
    points = totals.metrics(np.ones((n_groups, 1)))
    drawn = totals.bootstrap(resamples, seed) if n_groups > 1 and resamples else {}
    counts = Counts.of(truth, repeats >= threshold)
    exact = counts.rates()

    def estimate(name: str) -> Estimate:
        point = float(points[name][0])
        base = exact.get(name, Estimate(point if np.isfinite(point) else None, n=n))
        if base.value is None or (name in exact and n_groups == n):
            return base
        values = drawn.get(name, np.empty(0))
        values = values[np.isfinite(values)]
        if not values.size:
            return Estimate(base.value, n=base.n)
        ends = [*np.quantile(values, [TAIL, 1 - TAIL]), base.value, base.low, base.high]
        known = [float(end) for end in ends if end is not None]
        return Estimate(base.value, min(known), max(known), base.n)

    return Scores(
        n, n_groups, float(threshold), counts, **{name: estimate(name) for name in TITLES}
    )


def calibration_bin(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def _checked(labels: ArrayLike, probabilities: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, repeats = np.asarray(labels), np.atleast_2d(np.asarray(probabilities, float))
    if truth.size == 0:
        raise InputError("there are no cases to score")
    if repeats.shape[1:] != truth.shape:
        raise InputError(f"there are {truth.size} labels but {repeats.shape[-1]} probabilities")
    if not np.isin(truth, (0, 1)).all():
        raise InputError("labels must be 0 or 1")
    if not ((repeats >= 0) & (repeats <= 1)).all():
        raise InputError("probabilities must lie between 0 and 1")
    return truth.astype(bool), repeats


class _GroupTotals:
    """Sums for each group, so that a resample is a product with its group weights."""

    def __init__(self, truth: np.ndarray, repeats: np.ndarray, threshold: float, group: np.ndarray):
        self.n_groups = int(group.max()) + 1
        probability = repeats.ravel()
        truth, group = np.tile(truth, len(repeats)), np.tile(group, len(repeats))

        def by_group(row: np.ndarray, n_rows: int, values: np.ndarray) -> sparse.csr_array:
            table = sparse.csr_array((values.astype(float), (row, group)), (n_rows, self.n_groups))
            table.eliminate_zeros()
            return table

        error = probability - truth
        levels, level = np.unique(probability, return_inverse=True)
        self.cells = by_group(2 * truth + (probability >= threshold), 4, np.ones_like(error))
        self.squared_error = by_group(np.zeros_like(group), 1, error**2)
        self.calibration_gap = by_group(calibration_bin(probability), CALIBRATION_BINS, error)
        self.positives = by_group(level, len(levels), truth)
        self.negatives = by_group(level, len(levels), ~truth)
        self.block = max(1, _BLOCK_CELLS // max(len(levels), self.n_groups))

    def _wins(self, weights: np.ndarray) -> np.ndarray:
        """For each group, how many weighted negatives its positives outrank. A tie is half."""
        at_level = self.negatives @ weights
        return self.positives.T @ (at_level.cumsum(axis=0) - at_level / 2)

    def metrics(
        self, weights: np.ndarray, pairs: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        tn, fp, fn, tp = self.cells @ weights
        n = tn + fp + fn + tp
        wins = self._wins(weights) if pairs is None else pairs @ weights
        with np.errstate(divide="ignore", invalid="ignore"):
            sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
            return {
                "accuracy": (tp + tn) / n,
                "balanced_accuracy": (sensitivity + specificity) / 2,
                "sensitivity": sensitivity,
                "specificity": specificity,
                "ppv": tp / (tp + fp),
                "npv": tn / (tn + fn),
                "lr_positive": sensitivity / (1 - specificity),
                "lr_negative": (1 - sensitivity) / specificity,
                "f1": 2 * tp / (2 * tp + fp + fn),
                "auc": (weights * wins).sum(axis=0) / ((tp + fn) * (tn + fp)),
                "brier": (self.squared_error @ weights)[0] / n,
                "ece": np.abs(self.calibration_gap @ weights).sum(axis=0) / n,
            }

    def bootstrap(self, resamples: int, seed: int) -> dict[str, np.ndarray]:
        random, size = np.random.default_rng(seed), self.n_groups
        pairs, block = None, self.block
        if size < resamples:  # ranking once for each group is then less work than for each resample
            parts = np.split(np.eye(size), range(block, size, block), axis=1)
            pairs, block = np.hstack([self._wins(part) for part in parts]), resamples
        results = []
        for start in range(0, resamples, block):
            draws = random.integers(size, size=(min(block, resamples - start), size))
            weights = np.stack([np.bincount(draw, minlength=size) for draw in draws], axis=1)
            results.append(self.metrics(weights.astype(float), pairs))
        return {name: np.concatenate([result[name] for result in results]) for name in TITLES}
