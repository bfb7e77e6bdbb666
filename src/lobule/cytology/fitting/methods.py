"""The methods that `fit` and `evaluate` offer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from lobule import estimators
from lobule.core.errors import InputError
from lobule.cytology.prediction import scorers
from lobule.cytology.prediction.predictor import Scaling

QUADRATIC_ROWS = 5_000


@dataclass(frozen=True)
class Learner:
    build: Callable[[int, int], Any]
    """An unfitted scikit-learn classifier, from a seed and the number of features."""
    store: Callable[[Any, np.ndarray, np.ndarray], scorers.AnyScorer]
    max_rows: int | None = None
    """Where the cost grows with the square of the rows, it learns from a sample of this size."""


@dataclass(frozen=True)
class Method:
    title: str
    scaling: Scaling
    learners: tuple[Learner, ...]


def _svm(cost: float, width: float) -> Learner:
    return Learner(lambda _, p: SVC(C=cost, gamma=width / p), scorers.Kernel.of, QUADRATIC_ROWS)


def _neighbours(count: int) -> Method:
    learner = Learner(lambda *_: KNeighborsClassifier(count), scorers.Neighbours.of, QUADRATIC_ROWS)
    return Method(f"{count}-nearest neighbours", "standard", (learner,))


def _single(
    title: str, scaling: Scaling, build: Any, store: Any, max_rows: int | None = None
) -> Method:
    return Method(title, scaling, (Learner(build, store, max_rows),))


_LOGISTIC = Learner(
    lambda *_: LogisticRegression(solver="newton-cholesky"), scorers.Linear.of_logistic
)

METHODS = {
    "default": Method(
        "logistic regression and two SVMs", "roots", (_LOGISTIC, _svm(3, 0.3), _svm(1, 1))
    ),
    "forest": _single(
        "random forest",
        "none",
        lambda seed, _: RandomForestClassifier(random_state=seed),
        scorers.Trees.of,
        20_000,
    ),
    "apc": _single(
        "associative pattern classifier",
        "none",
        lambda *_: estimators.AssociativeClassifier(),
        scorers.Linear.of_associative,
    ),
    "artmap": _single(
        "fuzzy ARTMAP",
        "none",
        lambda *_: estimators.FuzzyARTMAP(),
        scorers.Artmap.of,
        QUADRATIC_ROWS,
    ),
    "logistic": Method("logistic regression", "standard", (_LOGISTIC,)),
    "svm": Method("support vector machine", "standard", (_svm(1, 1),)),
    "min-distance": _single(
        "minimum distance", "none", lambda *_: NearestCentroid(), scorers.Linear.of_centroids
    ),
    "naive-bayes": _single("naive Bayes", "standard", lambda *_: GaussianNB(), scorers.Bayes.of),
    "1nn": _neighbours(1),
    "2nn": _neighbours(2),
    "3nn": _neighbours(3),
    "mlp": _single(
        "back-propagation network",
        "standard",
        lambda seed, _: MLPClassifier((16,), solver="lbfgs", alpha=1.0, random_state=seed),
        scorers.Perceptron.of,
    ),
    "tree": _single(
        "decision tree",
        "none",
        lambda seed, _: DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=2, random_state=seed
        ),
        scorers.Trees.of,
    ),
}


def method_name(asked: str) -> str:
    name = asked.strip().lower().replace("_", "-")
    name = {"rf": "forest", "random-forest": "forest", "associative": "apc"}.get(name, name)
    if name not in METHODS:
        raise InputError(f"there is no method '{asked}'; choose from {', '.join(METHODS)}")
    return name
