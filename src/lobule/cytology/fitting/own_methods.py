"""A user's scikit-learn classifier as a method."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from lobule.core.errors import InputError
from lobule.cytology.fitting.methods import METHODS, Learner, Method, method_name
from lobule.cytology.prediction import scorers
from lobule.cytology.prediction.predictor import Scaling

AskedMethod: TypeAlias = str | BaseEstimator

_LINEAR = {
    "LogisticRegression", "LogisticRegressionCV", "LinearSVC", "RidgeClassifier",
    "RidgeClassifierCV", "SGDClassifier", "LinearDiscriminantAnalysis",
}  # fmt: skip
_TREES = {"RandomForestClassifier", "ExtraTreesClassifier", "DecisionTreeClassifier"}


def is_method(value: object) -> bool:
    """Whether a value is a method's name or an estimator, and not a column of labels."""
    return isinstance(value, str) or hasattr(value, "fit")


def named_methods(asked: AskedMethod | Sequence[AskedMethod]) -> dict[str, Method]:
    """Methods by name, from a list or from names with commas. Estimators of a kind are numbered."""
    listed: Any = (
        asked.split(",") if isinstance(asked, str) else [asked] if is_method(asked) else asked
    )
    methods: dict[str, Method] = {}
    for one in listed:
        if isinstance(one, str) and not one.strip():
            continue
        name, method = named_method(one)
        if name in methods and not isinstance(one, str):
            name = f"{name} {sum(other.title == name for other in methods.values()) + 1}"
        methods[name] = method
    if not methods:
        raise InputError("name at least one method")
    return methods


def named_method(asked: AskedMethod) -> tuple[str, Method]:
    if isinstance(asked, str):
        return method_name(asked), METHODS[method_name(asked)]
    if isinstance(asked, type):
        raise InputError(f"a method is an estimator, and not its class: write {asked.__name__}()")
    if not (hasattr(asked, "__sklearn_tags__") and is_classifier(asked)):
        raise InputError(
            f"a method is a name or a scikit-learn classifier, which {type(asked).__name__} is not"
        )
    scaling: Scaling = "none"
    steps = [step for _, step in asked.steps] if isinstance(asked, Pipeline) else [asked]
    name = " + ".join(type(step).__name__ for step in steps if hasattr(step, "fit"))
    if len(steps) == 2 and _is_plain_scaler(steps[0]):
        asked, scaling = steps[1], "standard"  # as arrays, so that the model can be saved
    learner = Learner(lambda seed, _: _Reported(_seeded(asked, seed)), _stored)
    return name, Method(name, scaling, (learner,))


def _is_plain_scaler(step: Any) -> bool:
    return type(step) is StandardScaler and step.with_mean and step.with_std


def _seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """A fresh copy, whose chance follows `seed` unless the user has set it."""
    open_seeds = (
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    )
    return clone(estimator).set_params(**dict.fromkeys(open_seeds, seed))


class _Reported:
    """An estimator that refuses the rows, or its own settings, is the user's input at fault."""

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def fit(self, rows: np.ndarray, truth: np.ndarray) -> BaseEstimator:
        try:
            self.estimator.fit(rows, truth.astype(int))
            self.estimator.predict(rows[:1])
        except (ValueError, TypeError) as error:
            name, why = type(self.estimator).__name__, str(error).strip().partition("\n")[0]
            raise InputError(f"{name} cannot learn from this table: {why}") from error
        return self.estimator


def _stored(fitted: Any, rows: np.ndarray, truth: np.ndarray) -> Any:
    store = _as_arrays(fitted)
    return store(fitted, rows, truth) if store else scorers.InMemory(fitted)


def _as_arrays(fitted: Any) -> Callable[[Any, np.ndarray, np.ndarray], scorers.AnyScorer] | None:
    """Only where arrays score exactly as the estimator does, which a subclass may not."""
    kind = type(fitted)
    name = kind.__name__ if kind.__module__.startswith(("sklearn.", "lobule.")) else ""
    match name:
        case _ if name in _LINEAR or (name == "SVC" and fitted.kernel == "linear"):
            return scorers.Linear.of_logistic
        case _ if name in _TREES:
            return scorers.Trees.of
        case "SVC" if fitted.kernel == "rbf":
            return scorers.Kernel.of
        case "GaussianNB":
            return scorers.Bayes.of
        case "KNeighborsClassifier" if (fitted.weights, fitted.effective_metric_) == (
            "uniform",
            "euclidean",
        ):
            return scorers.Neighbours.of
        case "MLPClassifier" if fitted.activation == "relu" and len(fitted.coefs_) == 2:
            return scorers.Perceptron.of
        case "AssociativeClassifier":
            return scorers.Linear.of_associative
        case "FuzzyARTMAP":
            return scorers.Artmap.of
    return None
