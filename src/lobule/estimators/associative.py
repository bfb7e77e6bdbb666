"""The associative pattern classifier."""

from collections.abc import Iterable
from itertools import chain, count
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lobule.estimators.checks import class_numbers, sorted_classes

_ROUNDING = 16 * np.finfo(float).eps


class AssociativeClassifier(ClassifierMixin, BaseEstimator):
    """A linear associative memory, learned in one pass.

    Row c of the memory M is the sum of (x - m) over class c, where m is the mean of all rows.
    A case goes to the class with the largest entry of z = M(x - m). A tie is the neutral
    position, which names no class. From "Novel Mathematical Model of Breast Cancer Diagnostics
    Using an Associative Pattern Classification".

    Attributes
    ----------
    mean_ : (n_features,)
    memory_, class_sums_ : (n_classes, n_features)
    classes_, class_counts_ : (n_classes,)
    neutral_label_ : what `predict` gives for a tie, which is none of `classes_`: "neutral" among
        words, and among numbers the first of -1, 0, -2, -3... that is free
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._learn(X, y, None, first=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add rows, with the result of one `fit` on all rows so far."""
        return self._learn(X, y, classes, first=not hasattr(self, "classes_"))

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, first: bool) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64, reset=first)
        if first:
            self.classes_ = sorted_classes(labels if classes is None else classes)
            self.neutral_label_ = _free_label(self.classes_)
            self.class_sums_ = np.zeros((len(self.classes_), rows.shape[1]))
            self.class_counts_ = np.zeros(len(self.classes_), int)
        numbers, n, k = class_numbers(labels, self.classes_), len(rows), len(self.classes_)
        one_hot = sparse.csc_array((np.ones(n), numbers, np.arange(n + 1)), shape=(k, n))
        self.class_sums_ = self.class_sums_ + one_hot @ rows
        self.class_counts_ = self.class_counts_ + np.bincount(numbers, minlength=k)
        self.mean_ = self.class_sums_.sum(axis=0) / self.class_counts_.sum()
        self.memory_ = self.class_sums_ - np.outer(self.class_counts_, self.mean_)
        return self

    def activations(self, X: ArrayLike) -> np.ndarray:
        """z = M(x - m), one column for each class."""
        return self._project(self._rows(X), self.memory_.T)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """`activations`; for two classes the second column alone, as the first is its negative."""
        rows = self._rows(X)
        return self._project(rows, self.memory_[1] if len(self.classes_) == 2 else self.memory_.T)

    def is_neutral(self, X: ArrayLike) -> np.ndarray:
        """Which cases lie in the neutral position."""
        return self._winners(X)[1]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each case's class, or `neutral_label_`."""
        winners, neutral = self._winners(X)
        if not neutral.any():
            return self.classes_.take(winners)
        labels = np.append(self.classes_, self.neutral_label_)
        if self.classes_.dtype.kind in "bu":  # no negative label fits such a type
            labels = labels.astype(int)
        return labels.take(np.where(neutral, -1, winners.astype(np.intp)))

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _project(self, rows: np.ndarray, memory: np.ndarray) -> np.ndarray:
        z = rows @ memory
        z -= self.mean_ @ memory
        return z

    def _winners(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        z = self.decision_function(X)
        tolerance = _ROUNDING * (np.abs(self.memory_) @ np.abs(self.mean_)).max()
        if z.ndim == 1:
            return (z > 0).view(np.uint8), np.abs(z, out=z) <= tolerance
        near_best = z >= z.max(axis=1, keepdims=True) - tolerance
        return z.argmax(axis=1), near_best.sum(axis=1) > 1


def _free_label(classes: np.ndarray) -> int | str:
    taken = set(classes.tolist())
    candidates: Iterable[int | str] = chain((-1, 0), count(-2, -1))
    if isinstance(classes[0], str):
        candidates = ("neutral" + "_" * length for length in count())
    return next(label for label in candidates if label not in taken)
