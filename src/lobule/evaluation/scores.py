"""Every score of a two-class model, with intervals from a bootstrap over patients."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from lobule.core.errors import InputError
from lobule.evaluation.bootstrap import RESAMPLES, GroupTotals, groups_in, numbered, resampled_sums
from lobule.evaluation.counts import Counts, proportion
from lobule.evaluation.estimate import TAIL, Estimate

FEW_GROUPS = 10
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

    @property
    def gives_one_answer(self) -> bool:
        """Whether every case was called positive, or every case negative."""
        counts = self.counts
        return not (counts.tp + counts.fp and counts.tn + counts.fn)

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
    cannot draw an error that was never made, so near a perfect score, and with few groups, the
    interval also covers one that counts each group as one case. A single group gives no intervals.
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
    """The scores with their bootstrap. `called` gives calls that the threshold did not make."""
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
        draws = drawn.get(name, np.empty(0))
        if name in ("brier", "ece"):
            return covering(base, draws, by_student(point, draws, n_groups))
        return covering(base, draws, by_groups.get(name))

    estimates = {name: estimate(name) for name in TITLES}
    return Resampled(Scores(n, n_groups, float(threshold), counts, **estimates), drawn, patients)


def shares(flags: np.ndarray, among: np.ndarray, groups: np.ndarray) -> list[Estimate]:
    """For each row of `among`, the share of its cases that `flags` marks, as a rate."""
    hits, group = flags & among, numbered(groups, 0)
    exact = [proportion(int(k), int(n)) for k, n in zip(hits.sum(1), among.sum(1), strict=True)]
    if (size := groups_in(group)) == len(group):
        return exact
    with np.errstate(invalid="ignore"):
        draws = np.divide(*np.split(resampled_sums(np.vstack([hits, among]), group), 2))
    return [
        covering(one, drawn if size > 1 else drawn[:0], _of_groups(one, groups_in(group[cases])))
        for one, drawn, cases in zip(exact, draws, among, strict=True)
    ]


def covering(base: Estimate, draws: np.ndarray, by_groups: Estimate | None = None) -> Estimate:
    """`base`, with an interval that covers its own and the middle 95% of `draws`.

    It covers that of `by_groups` too where a bootstrap fails: at a bound, or with few groups.
    """
    draws = draws[np.isfinite(draws)]
    if base.value is None or not draws.size:
        return Estimate(base.value, n=base.n)
    low, high = np.quantile(draws, [TAIL, 1 - TAIL])
    ends = [low, high, base.value, base.low, base.high]
    is_at_bound = low <= 0 or high >= 1 or math.isclose(low, high)
    if by_groups and (is_at_bound or by_groups.n < FEW_GROUPS):
        ends += [by_groups.low, by_groups.high]
    known = [float(end) for end in ends if end is not None]
    if math.isclose(min(known), max(known)):
        return Estimate(base.value, n=base.n)
    return Estimate(base.value, min(known), max(known), base.n)


def by_student(value: float, draws: np.ndarray, groups: int) -> Estimate | None:
    """For a figure from 0 to 1: Student's interval on the bootstrap's spread, of a few groups."""
    if not 1 < groups < FEW_GROUPS or not np.isfinite(draws).any():
        return None
    half = stdtrit(groups - 1, 1 - TAIL) * np.nanstd(draws) * math.sqrt(groups / (groups - 1))
    return Estimate(value, max(0.0, value - half), min(1.0, value + half), groups)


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
        found["f1"] = Estimate(f1, least, most, overlap.n)
    if fewest := min(sizes["sensitivity"], sizes["specificity"]):
        value, low, high = np.array([found[n].numbers for n in ("sensitivity", "specificity")]).T
        mean = float(value.mean())
        below, above = math.hypot(*(value - low)) / 2, math.hypot(*(high - value)) / 2
        found["balanced_accuracy"] = Estimate(mean, mean - below, mean + above, fewest)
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
    low, high = max(0.0, kept.min() - each[1]), min(1.0, kept.max() + each[1])
    return Estimate(auc, low, high, min(positives, negatives))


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
