"""The associative pattern classifier and its eight rivals on WBC."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from lobule.cytology.columns.wisconsin import WBC
from lobule.cytology.fitting.methods import METHODS
from lobule.datasets.splits import Split, repeated_folds, repeated_holdout
from lobule.evaluation.counts import proportion
from lobule.evaluation.estimate import Estimate
from lobule.papers import wisconsin
from lobule.papers.results import (
    Options,
    Reproduction,
    Row,
    compare_estimate,
    comparison_figure,
    tally,
)

BY_TRAINING_SHARE = {1: 96.39, 10: 97.16, 30: 97.14, 50: 97.31, 70: 97.31}
BY_FOLDS = {
    "apc": ("APC", 97.13),
    "min-distance": ("Minimum distance", 95.91),
    "naive-bayes": ("Naive Bayes", 96.07),
    "1nn": ("1-NN", 95.28),
    "2nn": ("2-NN", 94.81),
    "3nn": ("3-NN", 96.60),
    "mlp": ("Back-propagation", 96.40),
    "svm": ("SVM", 96.62),
    "tree": ("C4.5", 95.01),
}
TOLERANCE = 0.5
FIGURES = ("apc-training-share", "apc-rivals")


def reproduce(options: Options) -> Reproduction:
    data = wisconsin.load(options, WBC)
    complete = data.complete()
    holdouts, rounds = options.repeats or 100, options.repeats or 10

    by_share: list[Row] = []
    for share, published in BY_TRAINING_SHARE.items():
        options.progress("Holdout", len(by_share), len(BY_TRAINING_SHARE))
        splits = repeated_holdout(data.positive, test_share=1 - share / 100, repeats=holdouts)
        found = _accuracy("apc", data, splits, holdouts)
        name = f"APC, trained on {share}%"
        by_share.append(compare_estimate(name, published, found, TOLERANCE, 100))
    by_folds: list[Row] = []
    for method, (name, published) in BY_FOLDS.items():
        options.progress("Cross-validation", len(by_folds), len(BY_FOLDS))
        found = _accuracy(method, data, repeated_folds(data.positive, repeats=rounds), rounds)
        name = f"{name}, {rounds} x 10-fold"
        by_folds.append(compare_estimate(name, published, found, TOLERANCE, 100))
    found = _accuracy("apc", complete, repeated_folds(complete.positive, repeats=rounds), rounds)
    on_complete = compare_estimate(f"{by_folds[0].name}, complete rows", None, found, scale=100)

    own, rivals = [*by_share, by_folds[0]], by_folds[1:]
    beaten = sum((row.measured or 0) < (by_folds[0].measured or 0) for row in rivals)
    return Reproduction(
        "Associative pattern classifier: accuracy in %",
        str(data),
        (*own, on_complete, *rivals),
        f"{tally(own)} of the classifier's own figures are reproduced within {TOLERANCE} points, "
        f"and {tally(rivals)} of its rivals'. It is ahead of {beaten} of the {len(rivals)}.",
        (
            *data.notes,
            f"Each holdout is repeated {holdouts} times. Splits are by row, as in the paper. "
            "Missing values take the training rows' mean.",
            "The rivals are scikit-learn's, with Lobule's settings. An entropy tree stands for "
            "C4.5, without its pruning, and 2-NN calls a split vote benign.",
            "Intervals are Clopper-Pearson for the cases tested in one repeat.",
        ),
        {
            "apc-training-share": comparison_figure(by_share, "Repeated holdout", "Accuracy, %"),
            "apc-rivals": comparison_figure(by_folds, "APC and its rivals", "Accuracy, %"),
        },
    )


def _accuracy(
    name: str, data: wisconsin.Dataset, splits: Sequence[Split], repeats: int
) -> Estimate:
    method, right = METHODS[name], 0.0
    for train, test in splits:
        known = np.ma.masked_invalid(data.values[train])
        values = np.where(np.isnan(data.values), known.mean(axis=0).filled(0), data.values)
        if method.scaling == "standard":
            values = StandardScaler().fit(values[train]).transform(values)
        model: Any = method.learners[0].build(0, values.shape[1])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(values[train], data.positive[train])
        right += round(model.score(values[test], data.positive[test]) * len(test))
    return proportion(right / repeats, sum(len(test) for _, test in splits) / repeats)
