"""Every score of a two-class model, with intervals from a bootstrap over patients."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lobule.core.errors import InputError
from lobule.evaluation.bootstrap import RESAMPLES, GroupTotals, numbered, resampled_sums
from lobule.evaluation.counts import Counts, proportion
from lobule.evaluation.estimate import TAIL, Estimate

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


@dataclass(frozen=True, eq=False)
class Resampled:
    """Scores with the bootstrap behind them. The same groups and seed give the same resamples."""

    scores: Scores
    draws: dict[str, np.ndarray]
    patients: tuple[int, int]
    """The groups with a negative case, and those with a positive one."""


def score(
    labels: ArrayLike,
    probabilities: ArrayLike,
    threshold: float = 0.5,
    groups: ArrayLike | None = None,
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Scores:
    """Score `probabilities` of the positive class; one at or over `threshold` is a positive call.

    `probabilities` may hold one row for each repeat of a cross-validation. The repeats are
    pooled, and n stays the number of cases. Rates of independent cases get the intervals of
    `Counts`. Where cases share a group, those are widened to cover the bootstrap's. A bootstrap
    cannot draw an error that was never made, so near a perfect score the interval also covers one
    that rests on the number of groups. A single group gives no intervals.
    """
    return resample(labels, probabilities, threshold, groups, resamples=resamples, seed=seed).scores


def resample(
    labels: ArrayLike,
    probabilities: ArrayLike,
    threshold: float = 0.5,
    groups: ArrayLike | None = None,
    *,
    called: ArrayLike | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Resampled:
    """As `score`. `called` gives the calls, where they were not made by the threshold."""
    truth, repeats = _checked(labels, probabilities)
    calls = repeats >= threshold if called is None else np.atleast_2d(np.asarray(called, bool))
    n = len(truth)
    group = numbered(groups, n)
    if group.shape != truth.shape:
        raise InputError(f"there are {n} labels but {group.size} groups")
    totals = GroupTotals(truth, repeats, calls, group)
    n_groups = totals.n_groups
    points = totals.metrics(np.ones((n_groups, 1)))
    drawn = totals.bootstrap(resamples, seed) if n_groups > 1 and resamples else {}
    counts = Counts.of(truth, calls)
    exact = counts.rates()
    patients = groups_in(group[~truth]), groups_in(group[truth])
    by_groups = _by_groups(counts, float(points["auc"][0]), truth, calls, group)

    def estimate(name: str) -> Estimate:
        point = float(points[name][0])
        base = exact.get(name, Estimate(point if np.isfinite(point) else None, n=n))
        if name in exact and n_groups == n:
            return base
        return covering(base, drawn.get(name, np.empty(0)), by_groups.get(name))

    estimates = {name: estimate(name) for name in TITLES}
    return Resampled(Scores(n, n_groups, float(threshold), counts, **estimates), drawn, patients)


def shares(flags: np.ndarray, groups: np.ndarray) -> list[Estimate]:
    """The share of true cases in each row of `flags`, with an interval as for a rate."""
    cases, group = flags.shape[1], numbered(groups, 0)
    exact = [proportion(int(row.sum()), cases) for row in flags]
    if (size := groups_in(group)) == cases:
        return exact
    *hits, totals = resampled_sums(np.vstack([flags, np.ones(cases)]), group)
    return [
        covering(one, drawn / totals if size > 1 else drawn[:0], _of_groups(one, size))
        for one, drawn in zip(exact, hits, strict=True)
    ]


def covering(base: Estimate, draws: np.ndarray, near_perfect: Estimate | None = None) -> Estimate:
    """`base`, with an interval that covers its own and the middle 95% of `draws`."""
    draws = draws[np.isfinite(draws)]
    if base.value is None or not draws.size:
        return Estimate(base.value, n=base.n)
    low, high = np.quantile(draws, [TAIL, 1 - TAIL])
    ends = [low, high, base.value, base.low, base.high]
    if near_perfect and (low <= 0 or high >= 1 or math.isclose(low, high)):
        ends += [near_perfect.low, near_perfect.high]
    known = [float(end) for end in ends if end is not None]
    if math.isclose(min(known), max(known)):
        return Estimate(base.value, n=base.n)
    return Estimate(base.value, min(known), max(known), base.n)


def groups_in(group: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(group)))


def _of_groups(rate: Estimate, groups: int) -> Estimate:
    return rate if rate.value is None else proportion(rate.value * groups, groups)


def _by_groups(
    counts: Counts, auc: float, truth: np.ndarray, calls: np.ndarray, group: np.ndarray
) -> dict[str, Estimate]:
    """Intervals by formula, as if each group were one case."""
    rates, flagged = counts.rates(), calls.any(axis=0)
    among = {
        "accuracy": truth | ~truth,
        "sensitivity": truth,
        "specificity": ~truth,
        "ppv": flagged,
        "npv": ~calls.all(axis=0),
    }
    sizes = {name: groups_in(group[cases]) for name, cases in among.items()}
    found = {name: _of_groups(rates[name], size) for name, size in sizes.items()}
    if involved := counts.tp + counts.fp + counts.fn:
        overlap = _of_groups(Estimate(counts.tp / involved), groups_in(group[truth | flagged]))
        f1, least, most = (2 * share / (1 + share) for share in overlap.numbers)
        found["f1"] = Estimate(f1, least, most)
    if sizes["sensitivity"] and sizes["specificity"]:
        value, low, high = np.array([found[n].numbers for n in ("sensitivity", "specificity")]).T
        mean = float(value.mean())
        below, above = math.hypot(*(value - low)) / 2, math.hypot(*(high - value)) / 2
        found["balanced_accuracy"] = Estimate(mean, mean - below, mean + above)
        found["auc"] = _auc_by_formula(auc, sizes["sensitivity"], sizes["specificity"])
    return found


def _auc_by_formula(auc: float, positives: int, negatives: int) -> Estimate:
    """Newcombe's (2006) method 5: every AUC that Hanley and McNeil's variance would not reject."""
    each = np.linspace(0, 1, 20_001)
    others = (positives + negatives) / 2 - 1
    spread = 1 + others * ((1 - each) / (2 - each) + each / (1 + each))
    variance = each * (1 - each) * spread / (positives * negatives)
    is_kept = (each - auc) ** 2 <= 1.96**2 * variance
    kept = np.append(each[is_kept], auc)
    step = each[1]
    return Estimate(auc, max(0.0, kept.min() - step), min(1.0, kept.max() + step))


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
