"""Nested validation: all of `train` is redone within each split, and scored on the rest."""

import time
from dataclasses import dataclass

import numpy as np
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.cytology.fitting.examples import Examples
from lobule.cytology.fitting.methods import Method
from lobule.cytology.fitting.training import train
from lobule.cytology.prediction.predictor import Predictor, Ruling
from lobule.datasets.splits import Split, repeated_folds, repeated_holdout
from lobule.evaluation.counts import proportion
from lobule.evaluation.estimate import Estimate
from lobule.evaluation.scores import TITLES, Resampled, Scores, resample, score

MAX_SPLITS = 10_000
IMPORTANCE_ROWS = 200
IMPORTANCE_SPLITS = 10
# Worker processes take a few seconds to start.
WORTH_WORKERS_S = 12
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Plan:
    """Stratified folds or, with `holdout`, the share of cases that each repeat tests."""

    folds: int = 10
    repeats: int = 5
    holdout: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.seed < 0 or self.seed >= 2**32:
            raise InputError(f"the seed must lie between 0 and {2**32 - 1}")
        if self.repeats * (1 if self.holdout else self.folds) > MAX_SPLITS:
            raise InputError(
                f"that is over {MAX_SPLITS:,} splits, the limit; ask for fewer repeats"
            )

    @classmethod
    def for_examples(
        cls,
        examples: Examples,
        folds: int | None,
        repeats: int,
        holdout: float | None = None,
        seed: int = 0,
    ) -> "Plan":
        usual = min(cls.folds, len(np.unique(examples.groups)))
        return cls(usual if folds is None else folds, repeats, holdout, seed)

    def __str__(self) -> str:
        if self.holdout is None:
            return f"nested {self.repeats} x {self.folds}-fold cross-validation"
        return f"{self.repeats} holdouts of {self.holdout:.0%}"

    def splits(self, examples: Examples) -> list[Split]:
        cases = examples.truth, examples.groups
        if self.holdout is None:
            splits = repeated_folds(*cases, folds=self.folds, repeats=self.repeats, seed=self.seed)
        else:
            splits = repeated_holdout(
                *cases, test_share=self.holdout, repeats=self.repeats, seed=self.seed
            )
        for split in splits:
            seen = examples.take(split.train)
            if min(len(set(seen.groups[seen.truth == side].tolist())) for side in (0, 1)) < 2:
                raise InputError(f"{self} leaves fewer than two cases of a class to learn from")
        return splits


@dataclass(frozen=True, eq=False)
class Validation:
    """`truth` has an entry for each test; `probability` has a row for each repeat of folds."""

    truth: np.ndarray
    probability: np.ndarray
    resampled: Resampled
    estimates: dict[str, Estimate]
    """The scores and the shares answered, by name."""
    importance: np.ndarray
    """How much the Brier score of held-out rows rises when one feature is shuffled, if asked."""

    @property
    def scores(self) -> Scores:
        return self.resampled.scores


# On small products, BLAS threads cost more than they give, and far more on a busy machine.
@threadpool_limits.wrap(1, "blas")
def validate(
    method: Method,
    examples: Examples,
    plan: Plan,
    progress: Progress = silent,
    importance: bool = False,
    accept_error: float | None = None,
) -> Validation:
    """Train on each split of the plan, and score the rows that it holds out."""
    splits = plan.splits(examples)
    jobs = [
        (method, examples, split, plan.seed, importance and at < IMPORTANCE_SPLITS, accept_error)
        for at, split in enumerate(splits)
    ]
    results = []
    for job in jobs[:2]:  # the first may include compiling
        started = time.process_time()
        results.append(_run_split(*job))
    is_long = (time.process_time() - started) * (len(jobs) - 2) > WORTH_WORKERS_S
    workers = Parallel(n_jobs=-1 if is_long else 1, return_as="generator", max_nbytes=None)
    for result in workers(delayed(_run_split)(*job) for job in jobs[2:]):
        results.append(result)
        progress(f"Validating {method.title}", len(results), len(jobs))

    rows = np.concatenate([split.test for split in splits])
    probability, answered = (np.concatenate([one[at] for one in results]) for at in (0, 1))
    truth, groups = examples.truth[rows], examples.groups[rows]
    wrong = (probability >= 0.5) != truth
    shares = {
        "answered": _share(answered, rows, groups),
        "answered_positive": _share(answered[truth], rows[truth], groups[truth]),
        "answered_negative": _share(answered[~truth], rows[~truth], groups[~truth]),
        "wrong_among_answered": _share(wrong[answered], rows[answered], groups[answered]),
    }
    if plan.holdout is None:
        by_repeat = np.empty((plan.repeats, len(examples.truth)))
        by_repeat[np.arange(len(rows)) // len(examples.truth), rows] = probability
        truth, groups, probability = examples.truth, examples.groups, by_repeat
    resampled = resample(truth, probability, groups=groups, seed=plan.seed)
    rises = [one[2] for one in results if one[2] is not None]
    return Validation(
        truth,
        probability,
        resampled,
        {name: getattr(resampled.scores, name) for name in TITLES} | shares,
        np.mean(rises, axis=0) if rises else np.empty(0),
    )


def _run_split(
    method: Method,
    examples: Examples,
    split: Split,
    seed: int,
    importance: bool,
    accept_error: float | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    predictor = train(method, examples.take(split.train), seed).accepting(accept_error)
    unseen = examples.take(split.test)
    probabilities, answers = [], []
    for values in np.array_split(unseen.values, len(split.test) // _BLOCK_ROWS + 1):
        standard = predictor.distribution.standardised(values)
        probabilities.append(predictor.probability(values, standard))
        assessed = probabilities[-1].copy()
        assessed[
            list(predictor.distribution.out_of_distribution(values, standard, examples.features))
        ] = np.nan
        outcomes = predictor.outcomes(values, assessed)
        answers.append(np.isin(outcomes, (Ruling.NEGATIVE, Ruling.POSITIVE)))
    rises = _importance(predictor, unseen, seed) if importance else None
    return np.concatenate(probabilities), np.concatenate(answers), rises


def _importance(predictor: Predictor, unseen: Examples, seed: int) -> np.ndarray:
    sample = unseen.take(
        np.random.default_rng(seed).permutation(len(unseen.truth))[:IMPORTANCE_ROWS]
    )

    def brier(shuffled: int | None) -> float:
        values = sample.values.copy()
        if shuffled is not None:
            values[:, shuffled] = np.roll(values[:, shuffled], 1)
        return float(np.mean((predictor.probability(values) - sample.truth) ** 2))

    return np.array([brier(at) for at in range(len(sample.features))]) - brier(None)


def _share(flags: np.ndarray, rows: np.ndarray, groups: np.ndarray) -> Estimate:
    """The share of true `flags`. Its interval allows for rows tested often, and for groups."""
    if not len(flags):
        return Estimate(None)
    cases, share = len(np.unique(rows)), float(flags.mean())
    pooled = score(np.ones(len(flags)), flags, groups=groups).sensitivity
    exact = proportion(share * cases, cases)
    ends = [end for end in (pooled.low, pooled.high, exact.low, exact.high) if end is not None]
    return Estimate(share, min(ends), max(ends), cases)
