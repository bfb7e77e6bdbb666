"""Nested cross-validation by patient: all that is fitted or chosen is done anew in each fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax
from threadpoolctl import threadpool_limits

from lobule.core.progress import Progress
from lobule.datasets.splits import Indices, repeated_folds, repeated_holdout
from lobule.inference.head import Floats, Head, Reading
from lobule.learning.examples import Example
from lobule.learning.fitting import Design, Fit, designs_for, fit_head, pooled_logits
from lobule.learning.instances import Instances, Space
from lobule.tumour.decision import Remainder
from lobule.tumour.learned import MAX_UNFAMILIAR
from lobule.validation.decisions import Decisions
from lobule.validation.operating_point import Aim

FOLDS = 5
CURVE_SHARES = (0.25, 0.5, 1.0)
_MISS_COST = 2.0
"""By default a missed tumour counts as so many false alarms, were both kinds equally common."""
_THRESHOLDS = expit(np.arange(-9, 9, 0.02)).round(6)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each slide's answers from the fold that had not seen its patient."""

    probabilities: Floats
    """By slide and class; NaN where it would be `cannot_assess`."""
    is_suspicious: NDArray[np.bool_]
    telling: Indices
    """By slide and class: the tile that speaks most for that class."""
    curve: Floats
    """As `probabilities` but uncalibrated, for each of `CURVE_SHARES` of the training patients."""


@dataclass(frozen=True, eq=False)
class Learned:
    head: Head
    design: Design
    threshold: float
    held_out: HeldOut


@threadpool_limits.wrap(1, "blas")  # on such small matrices, more threads take longer
def learn_head(
    examples: Sequence[Example],
    classes: int,
    tumour: tuple[int, ...],
    aim: Aim,
    seed: int,
    progress: Progress,
) -> Learned:
    """A head fitted to all the slides, and what that procedure achieves on unseen patients."""
    labels, patients = np.array([(one.label, one.patient) for one in examples]).T
    folds = min(FOLDS, len(np.unique(patients)))
    shape = len(examples), classes
    held_out = HeldOut(
        np.full(shape, np.nan),
        np.zeros(len(examples), bool),
        np.zeros(shape, np.intp),
        np.zeros((len(CURVE_SHARES), *shape)),
    )

    def fitted(train: Indices) -> tuple[Fit, float, Instances]:
        teaching = [examples[at] for at in train]
        space, designs = Space.of(teaching, seed), designs_for(teaching, classes, tumour)
        tiles = Instances.of(examples, classes, space, seed)
        own = tiles.take(train)
        fit = fit_head(own, space, designs, seed)
        return fit, _threshold(fit, own, tumour, aim), tiles

    for done, (train, test) in enumerate(repeated_folds(labels, patients, folds=folds, seed=seed)):
        progress("Cross-validating", done, folds + 1)
        fit, threshold, tiles = fitted(train)
        for at in test:
            reading = fit.head.read(examples[at].bag())
            answers = answers_of(reading, tumour, threshold)
            held_out.probabilities[at], held_out.is_suspicious[at] = answers
            held_out.telling[at] = _telling(reading)
        for step, share in enumerate(CURVE_SHARES):
            some = train[_share_of(labels[train], patients[train], share, seed + done)]
            (logits,) = pooled_logits(tiles.take(some), tiles.take(test), [fit.design])
            # Folds hold like shares of the classes, so this puts their logits on one scale.
            centred = logits - logits.mean(axis=0)
            held_out.curve[step, test] = softmax(centred / (centred.std() + 1e-9), axis=1)
        del tiles
    progress("Cross-validating", folds, folds + 1)
    fit, threshold, _ = fitted(np.arange(len(examples)))
    progress("Cross-validating", folds + 1, folds + 1)
    return Learned(fit.head, fit.design, threshold, held_out)


def answers_of(reading: Reading, tumour: tuple[int, ...], threshold: float) -> tuple[Floats, bool]:
    """A slide's probabilities, and whether it is suspicious.

    As in a map, unfamiliar tissue may leave it unassessed, and its probabilities NaN.
    """
    unassessed = np.full(reading.logits.shape[1], np.nan), False
    if reading.unfamiliar_share > MAX_UNFAMILIAR:
        return unassessed
    probabilities = reading.probabilities()
    if tumour and probabilities[list(tumour)].sum() >= threshold:
        return probabilities, True
    if tumour and reading.unfamiliar_share > Remainder().share:
        return unassessed
    return probabilities, False


def _telling(reading: Reading) -> Indices:
    lead = reading.logits - reading.logits.mean(axis=1, keepdims=True)
    return (lead + np.log(reading.shares.clip(1e-3))[:, None]).argmax(axis=0)


def _threshold(fit: Fit, tiles: Instances, tumour: tuple[int, ...], aim: Aim) -> float:
    """The probability of tumour from which a slide is suspicious."""
    if not tumour:
        return 0.5
    truth = np.isin(tiles.labels, tumour)
    if aim.is_set:
        chance = fit.held_out[:, tumour].sum(axis=1)
        return aim.point(Decisions(truth, tiles.patients, truth, chance, chance), _THRESHOLDS)
    prevalence = np.clip(np.average(truth, weights=tiles.by_patient), 0.01, 0.99)
    return round(float(expit(logit(prevalence) - np.log(_MISS_COST))), 6)


def _share_of(labels: Indices, patients: Indices, share: float, seed: int) -> Indices:
    """The slides of that share of the patients, with some of each class."""
    if share == 1 or len(np.unique(patients)) <= len(np.unique(labels)):
        return np.arange(len(labels))
    return repeated_holdout(labels, patients, test_share=1 - share, seed=seed)[0].train
