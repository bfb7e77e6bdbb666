"""Fuzzy ARTMAP for classification."""

from typing import Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lobule.core.errors import InputError
from lobule.estimators.checks import check_number, class_numbers, sorted_classes


class FuzzyARTMAP(ClassifierMixin, BaseEstimator):
    """Boxes in feature space, each of one class, grown row by row with match tracking.

    A row a, scaled to 0..1, is coded as A = (a, 1 - a). Category j has the choice value
    |min(A, w_j)| / (alpha + |w_j|), and the largest names the class. As in Das and Mohanty,
    Applied Computing and Informatics 2022, doi:10.1108/ACI-03-2022-0075.

    Parameters
    ----------
    vigilance : float in 0..1
        The least match |min(A, w_j)| / |A| at which a category may learn a row.
    alpha : float
        The choice parameter.
    learning_rate : float in 0..1
        Beta in w = beta min(A, w) + (1 - beta) w.
    epsilon : float
        How far match tracking raises the vigilance over the match of a wrong category.
    bounds : (low, high) or None
        Numbers, or one for each column, that become 0 and 1; values beyond are clipped. None
        leaves the first rows fitted as they are if all lie in 0..1, and else takes their ranges.
    sharpness : float
        `predict_proba` is softmax(sharpness * each class's best choice value).

    Attributes
    ----------
    weights_ : (n_categories, 2 * n_features)
    category_classes_ : (n_categories,), positions in `classes_`
    low_, span_ : (n_features,), so that a = clip((x - low_) / span_, 0, 1)
    """

    def __init__(
        self,
        vigilance: float = 0.75,
        *,
        alpha: float = 1e-3,
        learning_rate: float = 1.0,
        epsilon: float = 1e-10,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
        sharpness: float = 20.0,
    ):
        self.vigilance = vigilance
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.epsilon = epsilon
        self.bounds = bounds
        self.sharpness = sharpness

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._learn(X, y, None, first=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Go on learning. Within fixed `bounds`, this equals one `fit` on all rows so far."""
        return self._learn(X, y, classes, first=not hasattr(self, "weights_"))

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, first: bool) -> Self:
        check_number("vigilance", self.vigilance, 0, 1)
        check_number("learning_rate", self.learning_rate, 0, 1, low_allowed=False)
        for name in ("alpha", "epsilon", "sharpness"):
            check_number(name, getattr(self, name), 0, low_allowed=False)
        rows, labels = validate_data(self, X, y, dtype=np.float64, reset=first)
        if first:
            self.classes_ = sorted_classes(labels if classes is None else classes)
            self.low_, self.span_ = self._ranges(rows)
            self.weights_ = np.empty((0, 2 * rows.shape[1]))
            self.category_classes_ = np.empty(0, np.intp)
        columns, self.category_classes_ = _train(
            self._scaled(rows),
            class_numbers(labels, self.classes_),
            np.array(self.weights_.T, order="C"),
            np.array(self.category_classes_, np.intp),
            *map(float, (self.vigilance, self.alpha, self.learning_rate, self.epsilon)),
        )
        self.weights_ = columns.T.copy()
        return self

    def choice_values(self, X: ArrayLike) -> np.ndarray:
        """Each class's best choice value; minus infinity for a class with no category."""
        check_is_fitted(self)
        rows = self._scaled(validate_data(self, X, dtype=np.float64, reset=False))
        owners = np.asarray(self.category_classes_)
        return np.column_stack(
            [
                _best_choice(rows, self.weights_[owners == number], float(self.alpha))
                for number in range(len(self.classes_))
            ]
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        winners = self.choice_values(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """softmax(sharpness * choice_values). It ranks cases, but is not calibrated."""
        return softmax(self.sharpness * self.choice_values(X), axis=1)

    def _ranges(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounds = self.bounds
        if bounds is None and rows.min() >= 0 and rows.max() <= 1:
            bounds = (0, 1)
        if bounds is None:
            span = np.ptp(rows, axis=0)
            return rows.min(axis=0), np.where(span > 0, span, 1)
        low, high = (np.full(rows.shape[1], bound, float) for bound in bounds)
        if not (np.isfinite(high - low) & (high > low)).all():
            raise InputError("bounds must be (low, high), with low under high")
        return low, high - low

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(((rows - self.low_) / self.span_).clip(0, 1))


# Training holds one category in each column, so that its inner loops run over categories and
# vectorise. Sums keep the order of the features, so results do not depend on the processor.
@njit(cache=True, nogil=True, error_model="numpy")
def _train(
    rows: np.ndarray,
    labels: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
    vigilance: float,
    alpha: float,
    rate: float,
    epsilon: float,
) -> tuple[np.ndarray, np.ndarray]:
    width, count = rows.shape[1], len(owners)
    owners = np.concatenate((owners, labels))
    sizes, overlap, choice, match = np.zeros((4, len(owners)))
    for j in range(count):
        sizes[j] = columns[:, j].sum()
    coded = np.empty(2 * width)
    for i in range(len(rows)):
        for f in range(width):
            coded[f], coded[width + f] = rows[i, f], 1 - rows[i, f]
        overlap[:count] = 0
        for f in range(2 * width):
            value, weights = coded[f], columns[f]
            for j in range(count):
                overlap[j] += weights[j] if weights[j] < value else value
        for j in range(count):
            choice[j], match[j] = overlap[j] / (alpha + sizes[j]), overlap[j] / width
        winner = _resonating(choice, match, count, vigilance)
        while winner >= 0 and owners[winner] != labels[i]:
            choice[winner] = -1
            winner = _resonating(choice, match, count, match[winner] + epsilon)
        if winner < 0:
            if count == columns.shape[1]:
                columns = np.hstack((columns, np.empty((2 * width, count + 72))))
            winner, owners[count] = count, labels[i]
            count += 1
            for f in range(2 * width):
                columns[f, winner] = coded[f]
        else:
            for f in range(2 * width):
                weight = columns[f, winner]
                columns[f, winner] = rate * min(coded[f], weight) + (1 - rate) * weight
        sizes[winner] = columns[:, winner].sum()
    return columns[:, :count], owners[:count].copy()


@njit(cache=True, nogil=True)
def _resonating(choice: np.ndarray, match: np.ndarray, count: int, vigilance: float) -> int:
    """The first category of the largest choice value among those that match, or -1."""
    winner, best = -1, -1.0
    for j in range(count):
        if choice[j] > best and match[j] >= vigilance:
            winner, best = j, choice[j]
    return winner


@njit(cache=True, nogil=True, error_model="numpy")
def _best_choice(rows: np.ndarray, weights: np.ndarray, alpha: float) -> np.ndarray:
    width, block = rows.shape[1], 256
    result = np.full(len(rows), -np.inf)
    denominators = alpha + weights.sum(axis=1)
    coded, overlap = np.empty((2 * width, block)), np.empty(block)
    for start in range(0, len(rows), block):
        best = result[start : start + block]
        for i in range(len(best)):
            for f in range(width):
                coded[f, i], coded[width + f, i] = rows[start + i, f], 1 - rows[start + i, f]
        for j in range(len(weights)):
            overlap[: len(best)] = 0
            for f in range(2 * width):
                weight, values = weights[j, f], coded[f]
                for i in range(len(best)):
                    overlap[i] += weight if weight < values[i] else values[i]
            denominator = denominators[j]
            for i in range(len(best)):
                choice = overlap[i] / denominator
                best[i] = choice if choice > best[i] else best[i]
    return result
