"""Resampling whole patients, and the metrics of each resample."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

CALIBRATION_BINS = 10
RESAMPLES = 1000
_BLOCK_CELLS = 2_000_000


def numbered(groups: ArrayLike | None, n: int) -> np.ndarray:
    """Each case's group, from 0. Without `groups`, every case is one."""
    return np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]


def groups_in(group: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(group)))


def group_weights(size: int, resamples: int, seed: int, block: int) -> Iterator[np.ndarray]:
    """How often each group is drawn, by group and resample. `block` does not change the draws."""
    random = np.random.default_rng(seed)
    for start in range(0, resamples, block):
        draws = (random.integers(size, size=size) for _ in range(min(block, resamples - start)))
        counts = np.array([np.bincount(draw, minlength=size) for draw in draws], float)
        yield np.ascontiguousarray(counts.T)


def resampled_sums(values: np.ndarray, group: np.ndarray, seed: int = 0) -> np.ndarray:
    """The sum of each row of `values`, which has a column for each case, in each resample."""
    by_group = np.array([np.bincount(group, row) for row in values])
    size = by_group.shape[1]
    weights = group_weights(size, RESAMPLES, seed, max(1, _BLOCK_CELLS // size))
    return np.hstack([by_group @ block for block in weights])


def calibration_bin(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


class GroupTotals:
    """Sums for each group, so that a resample is a product with its group weights."""

    def __init__(
        self, truth: np.ndarray, repeats: np.ndarray, called: np.ndarray, group: np.ndarray
    ):
        self.n_groups = int(group.max()) + 1
        probability = repeats.ravel()
        truth, group = np.tile(truth, len(repeats)), np.tile(group, len(repeats))

        def by_group(row: np.ndarray, n_rows: int, values: np.ndarray) -> sparse.csr_array:
            table = sparse.csr_array((values.astype(float), (row, group)), (n_rows, self.n_groups))
            table.eliminate_zeros()
            return table

        error = probability - truth
        levels, level = np.unique(probability, return_inverse=True)
        self.cells = by_group(2 * truth + called.ravel(), 4, np.ones_like(error))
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
        size, pairs, block = self.n_groups, None, self.block
        if size < resamples:  # ranking once for each group is then less work than for each resample
            parts = np.split(np.eye(size), range(block, size, block), axis=1)
            pairs, block = np.hstack([self._wins(part) for part in parts]), resamples
        results = [self.metrics(one, pairs) for one in group_weights(size, resamples, seed, block)]
        return {name: np.concatenate([result[name] for result in results]) for name in results[0]}
