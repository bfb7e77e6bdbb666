"""Fitted classifiers as plain arrays. Each scores rows: over 0 favours the positive class."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

_HALF_A_VOTE = 0.005


class Scorer(msgspec.Struct, frozen=True, eq=False, tag_field="kind", tag=str.lower):
    def score(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def effects(self, rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
        """How much lower each row would score if one feature had its typical value."""
        score, effects = self.score(rows), np.empty(rows.shape)
        for at, value in enumerate(typical):
            changed = rows.copy()
            changed[:, at] = value
            effects[:, at] = score - self.score(changed)
        return effects


class Linear(Scorer, frozen=True):
    weights: np.ndarray
    intercept: float

    @classmethod
    def of_logistic(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Linear":
        return cls(np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0]))

    @classmethod
    def of_associative(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Linear":
        # The memory is a sum over rows; as a mean, its scores compare across training sets.
        weights = (fitted.memory_[1] - fitted.memory_[0]) / len(rows)
        return cls(weights, float(-weights @ fitted.mean_))

    @classmethod
    def of_centroids(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Linear":
        negative, positive = fitted.centroids_
        weights = positive - negative
        return cls(weights, float(-weights @ (positive + negative) / 2))

    def score(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weights + self.intercept

    def effects(self, rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
        return (rows - typical) * self.weights


class Kernel(Scorer, frozen=True, dict=True):
    """A support vector machine with the Gaussian kernel."""

    vectors: np.ndarray
    weights: np.ndarray
    intercept: float
    gamma: float

    @classmethod
    def of(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Kernel":
        intercept, width = float(fitted.intercept_[0]), rows.shape[1]
        by_word = {"auto": 1 / width, "scale": 1 / (width * rows.var() or 1)}
        gamma = float(by_word.get(fitted.gamma, fitted.gamma))
        return cls(fitted.support_vectors_, fitted.dual_coef_[0], intercept, gamma)

    def score(self, rows: np.ndarray) -> np.ndarray:
        exponent = _squared_distances(rows, self._terms)
        return np.exp(exponent, out=exponent) @ self.weights + self.intercept

    @cached_property
    def _terms(self) -> np.ndarray:
        return -self.gamma * _distance_terms(self.vectors)


class Neighbours(Scorer, frozen=True):
    rows: np.ndarray
    is_positive: np.ndarray
    count: int

    @classmethod
    def of(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Neighbours":
        return cls(rows, truth.astype(float), fitted.n_neighbors)

    def score(self, rows: np.ndarray) -> np.ndarray:
        distances = _squared_distances(rows, _distance_terms(self.rows))
        nearest = distances.argpartition(self.count - 1, axis=1)[:, : self.count]
        return self.is_positive[nearest].mean(axis=1) - 0.5


class Bayes(Scorer, frozen=True):
    means: np.ndarray
    variances: np.ndarray
    prior_log_odds: float

    @classmethod
    def of(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Bayes":
        return cls(fitted.theta_, fitted.var_, float(np.diff(np.log(fitted.class_prior_))[0]))

    def score(self, rows: np.ndarray) -> np.ndarray:
        misfit = ((rows[:, None] - self.means) ** 2 / self.variances + np.log(self.variances)).sum(
            2
        )
        # Its log odds run to thousands, which no one slope could calibrate.
        return np.arcsinh((misfit[:, 0] - misfit[:, 1]) / 2 + self.prior_log_odds)


class Perceptron(Scorer, frozen=True, tag="network"):
    """One hidden layer of rectified units."""

    hidden_weights: np.ndarray
    hidden_intercepts: np.ndarray
    weights: np.ndarray
    intercept: float

    @classmethod
    def of(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Perceptron":
        (hidden, output), (intercepts, intercept) = fitted.coefs_, fitted.intercepts_
        return cls(hidden, intercepts, output[:, 0], float(intercept[0]))

    def score(self, rows: np.ndarray) -> np.ndarray:
        hidden = np.maximum(rows @ self.hidden_weights + self.hidden_intercepts, 0)
        return hidden @ self.weights + self.intercept


class Artmap(Scorer, frozen=True):
    """The best choice value among positive categories, less the best among negative ones."""

    low: np.ndarray
    span: np.ndarray
    weights: np.ndarray
    is_positive: np.ndarray
    alpha: float

    @classmethod
    def of(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Artmap":
        classes = fitted.category_classes_
        return cls(fitted.low_, fitted.span_, fitted.weights_, classes, fitted.alpha)

    def score(self, rows: np.ndarray) -> np.ndarray:
        from lobule.estimators.fuzzy_artmap import FuzzyARTMAP

        if self.weights.shape[1:] != (2 * rows.shape[1],):  # its compiled loop checks no bounds
            raise ValueError("its categories do not fit its features")
        artmap = FuzzyARTMAP(alpha=self.alpha)
        artmap.low_, artmap.span_, artmap.weights_ = self.low, self.span, self.weights
        artmap.classes_, artmap.category_classes_ = np.arange(2), self.is_positive
        negative, positive = np.maximum(artmap.choice_values(rows), 0).T
        return positive - negative


class Trees(Scorer, frozen=True):
    """Every tree's nodes, end to end. A node's left child follows it; a leaf has feature -1."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    right: np.ndarray
    positive_share: np.ndarray

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds, so a damaged file must be caught here.
        count = len(self.feature)
        forks = np.flatnonzero(self.feature >= 0)
        if not (
            all(
                part.shape == (count,)
                for part in (self.feature, self.threshold, self.right, self.positive_share)
            )
            and all(
                part.dtype.kind == "i" and part.ndim == 1
                for part in (self.roots, self.feature, self.right)
            )
            and ((self.roots >= 0) & (self.roots < count)).all()
            and ((self.right[forks] > forks) & (self.right[forks] < count)).all()
        ):
            raise ValueError("its trees are not well formed")

    @classmethod
    def of(cls, fitted: Any, rows: np.ndarray, truth: np.ndarray) -> "Trees":
        trees = [tree.tree_ for tree in getattr(fitted, "estimators_", [fitted])]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int64)
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees], dtype=np.int64).clip(-1),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([t.children_right + root for t, root in zip(trees, roots, strict=True)]),
            np.concatenate([tree.value[:, 0, 1] for tree in trees]),
        )

    def votes(self, rows: np.ndarray, effects: np.ndarray | None = None) -> np.ndarray:
        from lobule.cytology.prediction.tree_walk import walk

        rows = np.ascontiguousarray(rows, np.float32)  # as scikit-learn compares them
        nodes = self.feature, self.threshold, self.right, self.positive_share
        return walk(rows, self.roots, *nodes, effects)

    def score(self, rows: np.ndarray) -> np.ndarray:
        votes, half_a_vote = self.votes(rows), 0.5 / len(self.roots)
        return np.log((votes + half_a_vote) / (1 - votes + half_a_vote))

    def effects(self, rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
        """Each fork on a row's paths credits its feature with the change that it made."""
        effects = np.zeros(rows.shape)
        self.votes(rows, effects)
        return effects


class InMemory(Scorer, frozen=True):
    """A user's estimator as it is. It is code, so no file holds one."""

    estimator: Any

    def score(self, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros(0)
        if hasattr(self.estimator, "decision_function"):
            return np.ravel(self.estimator.decision_function(rows))
        if hasattr(self.estimator, "predict_proba"):
            negative, positive = self.estimator.predict_proba(rows).T + _HALF_A_VOTE
            return np.log(positive / negative)
        return self.estimator.predict(rows) - 0.5


AnyScorer = Linear | Kernel | Neighbours | Bayes | Perceptron | Artmap | Trees


def _distance_terms(others: np.ndarray) -> np.ndarray:
    return np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(axis=1)]).T


def _squared_distances(rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """|a|² + |b|² - 2ab as a single product, which saves three passes over the result."""
    left = np.empty((len(rows), rows.shape[1] + 2))
    left[:, :-2], left[:, -2], left[:, -1] = rows, np.einsum("ij,ij->i", rows, rows), 1
    return left @ terms
