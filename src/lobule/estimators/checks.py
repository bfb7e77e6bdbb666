"""Checks of parameters and labels that the estimators share."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets

from lobule.core.errors import InputError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}")


def check_number(
    name: str, value: object, low: float, high: float = np.inf, *, low_allowed: bool = True
) -> None:
    number = float(value) if isinstance(value, Real) else np.nan
    if not (np.isfinite(number) and low <= number <= high and (low_allowed or number > low)):
        start = f"at least {low:g}" if low_allowed else f"over {low:g}"
        end = f" and at most {high:g}" if high < np.inf else ""
        raise InputError(f"{name} must be {start}{end}, not {value!r}")


def check_cluster_count(n_clusters: int, n_samples: int) -> None:
    check_count("n_clusters", n_clusters)
    if n_samples < n_clusters:
        raise InputError(f"cannot make {n_clusters} clusters from n_samples={n_samples}")


def sorted_classes(labels: ArrayLike) -> np.ndarray:
    classes = np.unique(labels)
    # Checking every row would sort them again. Twice, so that they are not taken for ids.
    check_classification_targets(np.repeat(classes, 2))
    return classes


def class_numbers(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    numbers = np.searchsorted(classes, y)
    unknown = classes.take(numbers, mode="clip") != y
    if unknown.any():
        raise InputError(
            f"label {y[unknown][0]} is new: name every class in the first call of partial_fit"
        )
    return numbers
