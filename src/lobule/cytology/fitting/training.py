"""Fitting a predictor. Its calibration and thresholds come from folds within the training rows."""

import dataclasses
import warnings

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import config_context

from lobule.cytology.columns.wisconsin import WDBC, proportions
from lobule.cytology.fitting.examples import Examples
from lobule.cytology.fitting.methods import METHODS, Learner, Method
from lobule.cytology.prediction.distribution import TrainingDistribution
from lobule.cytology.prediction.predictor import (
    Calibration,
    Inputs,
    Member,
    Predictor,
    to_probability,
)
from lobule.cytology.prediction.scorers import AnyScorer
from lobule.datasets.splits import repeated_folds

INNER_FOLDS = 5
# Wrong answers allowed on each of the two sides, as a share of all cases.
ERROR_BUDGET = 0.0035
# The budget counts the errors seen and, with the remaining weight, those that the probabilities
# expect: one or two observed errors alone would place a threshold by luck.
OBSERVED_WEIGHT = 0.5
MAX_DOUBT = 0.2
_MIN_SLOPE = 1e-3
_BLOCK_ROWS = 2048


def train(method: Method, examples: Examples, seed: int = 0) -> Predictor:
    """Fit, calibrate and set the thresholds of a predictor, on these examples alone."""
    predictor = _train(method, examples, seed)
    if examples.layout is not WDBC or not examples.target.is_malignancy:
        return predictor
    unitless = dataclasses.replace(examples, values=proportions(examples.values), layout=None)
    second = _train(METHODS["default"], unitless, seed)
    # It must object to every cancer that it was shown, with room for rounded values.
    least = 0.9 * float(second.probability(unitless.values[examples.truth]).min())
    second = msgspec.structs.replace(second, negative_below=min(second.negative_below, least))
    return msgspec.structs.replace(predictor, scale_free=second)


def _train(method: Method, examples: Examples, seed: int) -> Predictor:
    values, truth = examples.values, examples.truth
    distribution = TrainingDistribution.of(values, examples.layout, examples.levels)
    standard = distribution.standardised(values)
    inputs = Inputs.of(method.scaling, distribution.filled(values, standard))
    rows = inputs.rows(distribution, values, standard)
    folds = min(INNER_FOLDS, len(np.unique(examples.groups)))
    splits = repeated_folds(truth, examples.groups, folds=folds, seed=seed)

    is_ensemble = len(method.learners) > 1
    members, total = [], np.zeros(len(rows))
    for learner in method.learners:
        held_out = np.zeros(len(rows))
        for seen, unseen in splits:
            if len(set(truth[seen].tolist())) == 2:
                scorer = _learn(learner, rows[seen], truth[seen], seed)
                for block in np.array_split(unseen, len(unseen) // _BLOCK_ROWS + 1):
                    held_out[block] = scorer.score(rows[block])
        # A published method keeps its own boundary, so it gets a slope and no shift.
        (slope,), intercept = _logistic_fit([held_out], truth, shifted=is_ensemble)
        share = 1 / len(method.learners)
        members.append(Member(_learn(learner, rows, truth, seed), slope * share, intercept * share))
        total += (slope * held_out + intercept) * share

    calibration = Calibration(1, 1, 0)
    if is_ensemble:
        above = np.logaddexp(0, total)
        slopes, intercept = _logistic_fit([total - above, above], truth, shifted=True)
        calibration = Calibration(slopes[0], slopes[1], intercept)
    probability = to_probability(calibration.log_odds(total))
    return Predictor(
        distribution,
        inputs,
        tuple(members),
        calibration,
        negative_below=_doubt_limit(probability, truth),
        positive_above=1 - _doubt_limit(1 - probability, ~truth),
    )


def _learn(learner: Learner, rows: np.ndarray, truth: np.ndarray, seed: int) -> AnyScorer:
    # Fuzzy ARTMAP depends on the order of rows, and tables often come sorted by class.
    order = np.random.default_rng(seed).permutation(len(rows))
    if learner.max_rows and len(rows) > learner.max_rows:
        share = learner.max_rows / len(rows)
        classes = (order[truth[order]], order[~truth[order]])
        sample = np.concatenate([part[: int(np.ceil(len(part) * share))] for part in classes])
        order = order[np.isin(order, sample)]
    rows, truth = rows[order], truth[order]
    # A constant column or a network short of convergence is no news to the user.
    with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
        fitted = learner.build(seed, rows.shape[1]).fit(rows, truth)
    return learner.store(fitted, rows, truth)


def _logistic_fit(
    scores: list[np.ndarray], truth: np.ndarray, shifted: bool
) -> tuple[list[float], float]:
    """Rising slopes and an intercept, on Platt's targets, which keep separable scores finite."""
    positives = truth.sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (len(truth) - positives + 2))
    sizes = np.array([*(np.abs(score).mean() or 1 for score in scores), 1])
    design = np.column_stack([*scores, np.ones(len(truth))]) / sizes

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ weights
        gradient = design.T @ (expit(log_odds) - targets) / len(truth)
        return np.mean(np.logaddexp(0, log_odds) - targets * log_odds), gradient

    bounds = [*[(_MIN_SLOPE, None)] * len(scores), (None, None) if shifted else (0, 0)]
    start = [*[1.0] * len(scores), 0.0]
    best = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-9)
    *slopes, intercept = (best.x / sizes).tolist()
    return slopes, intercept


def _doubt_limit(doubt: np.ndarray, is_wrong: np.ndarray) -> float:
    """The chance of error under which one side's answers stay within the budget."""
    levels, level = np.unique(doubt, return_inverse=True)
    errors = np.bincount(level, OBSERVED_WEIGHT * is_wrong + (1 - OBSERVED_WEIGHT) * doubt).cumsum()
    allowed = levels[(errors <= ERROR_BUDGET * len(doubt)) & (levels < MAX_DOUBT)]
    return float(allowed[-1]) + 5e-7 if len(allowed) else 0.0
