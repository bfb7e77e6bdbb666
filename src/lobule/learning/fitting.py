"""Fitting a head to slides that have one label each, by multiple-instance learning.

Every tile starts with its slide's label, and a ridge regression on whitened embeddings learns to
score tiles. A focal head then moves each positive slide's weight to the tiles that explain its
label best, and fits again: expectation-maximisation, as in Hou et al., CVPR 2016.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize
from scipy.special import log_softmax, softmax

from lobule.datasets.splits import repeated_folds
from lobule.inference.head import Floats, Head
from lobule.learning.examples import UNMARKED, Example
from lobule.learning.instances import Instances, Space

INNER_FOLDS = 5
_TARGET = 8.0
"""The logit by which a tile's own class should lead."""
_RIDGE = 30.0
_ROUNDS = 4
_TILES_FOR_FULL_FOCUS, _SOFTEST_FOCUS = 200, 0.3
"""A smaller slide's weight is moved less sharply, or the head would learn single tiles by heart."""
_FIRST_GUESS = 0.3
"""How far the shipped score alone says which tiles explain a label."""
_PRIOR_WEIGHT, _PRIOR_PATIENTS = 0.3, 12
"""The prior's usual weight, which rises to 1 as the patients fall to that number."""
_TILES_IN_A_FIELD = 12
_MAX_CLASSES_TO_SINGLE_OUT = 4
_FEW_PATIENTS = 40


@dataclass(frozen=True)
class Design:
    """One of the few kinds of head among which cross-validation chooses."""

    focus: tuple[int, ...] = ()
    """The classes that a small part of a slide may show. Tiles count as they favour them."""
    is_focal: bool = False
    """Whether it also learns from those parts alone."""
    is_tumour: bool = False
    """Whether the classes in focus are tumour, of which the shipped model knows something."""
    prior_weight: float = 0.0
    guide: float = 0.0
    """How far tiles count as the shipped model finds carcinoma in them."""

    def in_words(self, classes: Sequence[str]) -> str:
        focus = " or ".join(classes[at] for at in self.focus)
        if self.is_focal:
            words = f"learns from, and decides by, the tiles that look most like {focus}"
        elif self.focus:
            words = f"learns from all tiles, and decides by those that look most like {focus}"
        elif self.guide:
            words = "averages the tiles in which the shipped model finds carcinoma"
        else:
            words = "averages all tiles"
        return words + (", with the shipped score as a prior" if self.prior_weight else "")


@dataclass(frozen=True, eq=False)
class Fit:
    head: Head
    design: Design
    held_out: Floats
    """Each training slide's calibrated probabilities, from a fit that had not seen its patient."""


def designs_for(examples: Sequence[Example], classes: int, tumour: tuple[int, ...]) -> list[Design]:
    """The likeliest first. Tumour is never averaged away, however large the rest is."""
    has_prior = any(one.prior.any() for one in examples)
    if tumour:
        usual = max(_PRIOR_WEIGHT, _PRIOR_PATIENTS / len({one.patient for one in examples}))
        are_slides = np.median([one.tiles for one in examples]) > _TILES_IN_A_FIELD
        return [
            Design(tumour, is_focal, is_tumour=True, prior_weight=weight)
            for is_focal in (bool(are_slides), not are_slides)
            for weight in ((usual, 0.0, 3 * usual) if has_prior else (0.0,))
        ]
    designs = [Design(), Design(guide=0.5)] if has_prior else [Design()]
    singled_out = range(classes) if classes <= _MAX_CLASSES_TO_SINGLE_OUT else ()
    return designs + [Design((at,), is_focal=True) for at in singled_out]


def fit_head(tiles: Instances, space: Space, designs: Sequence[Design], seed: int) -> Fit:
    """Choose a design and calibrate it by cross-validation, and then fit it to all the slides."""
    folds = min(INNER_FOLDS, len(np.unique(tiles.patients)))
    pooled = np.zeros((len(designs), len(tiles.labels), tiles.classes))
    for train, test in repeated_folds(tiles.labels, tiles.patients, folds=folds, seed=seed):
        pooled[:, test] = list(pooled_logits(tiles.take(train), tiles.take(test), designs))
    calibrations = [_Calibration.of(logits, tiles) for logits in pooled]
    logits = np.array([one.applied(own) for one, own in zip(calibrations, pooled, strict=True)])
    best = _best(logits, tiles)
    design, calibration = designs[best], calibrations[best]

    weights, bias = _scorer(tiles, design)
    in_features = space.projection @ weights.astype(np.float32) * np.float32(calibration.slope)
    contrast = _contrast(design, tiles.classes)
    head = Head(
        weights=in_features,
        bias=calibration.applied(bias) - space.mean @ in_features,
        prior_weights=calibration.slope * design.prior_weight * _towards(design, tiles.classes),
        attention=np.append(contrast / calibration.slope, design.guide),
        mean=space.mean,
        spread=space.spread,
        directions=space.directions,
        distance_limits=space.distance_limits,
    )
    return Fit(head, design, softmax(logits[best], axis=1))


def pooled_logits(train: Instances, test: Instances, designs: Sequence[Design]) -> Iterator[Floats]:
    """For each design, the uncalibrated logits of the slides of `test`."""
    scores: dict[Design, Floats] = {}
    for design in designs:
        if (learned := replace(design, prior_weight=0)) not in scores:
            weights, bias = _scorer(train, learned)
            scores[learned] = test.coordinates @ weights.astype(np.float32) + bias
        prior = np.outer(test.prior, design.prior_weight * _towards(design, test.classes))
        logits = scores[learned] + prior
        salience = logits @ _contrast(design, test.classes) + design.guide * test.prior
        yield np.add.reduceat(test.attention(salience)[:, None] * logits, test.starts)


def _scorer(tiles: Instances, design: Design) -> tuple[Floats, Floats]:
    """The weights and biases that give a tile's logits."""
    everywhere = tiles.attention(design.guide * tiles.prior)
    if not design.is_focal:
        return _regression(tiles, everywhere)
    contrast, is_positive = _contrast(design, tiles.classes), np.isin(tiles.labels, design.focus)
    salience = _FIRST_GUESS * tiles.prior * design.is_tumour
    sizes = np.bincount(tiles.slide)[tiles.slide]
    sharpness = np.clip(sizes / _TILES_FOR_FULL_FOCUS, _SOFTEST_FOCUS, 1)
    for _ in range(_ROUNDS):
        likeliest = tiles.attention(salience)
        # All of a negative slide is negative, but its most misleading tiles teach the most.
        shares = np.where(is_positive[tiles.slide], likeliest, (likeliest + everywhere) / 2)
        weights, bias = _regression(tiles, shares)
        salience = sharpness * (tiles.coordinates @ (weights @ contrast).astype(np.float32))
    return weights, bias


def _regression(tiles: Instances, shares: Floats) -> tuple[Floats, Floats]:
    """`shares` part each slide's weight among its tiles. Outlined tiles have their own instead."""
    is_marked = tiles.marks != UNMARKED
    labels = np.where(is_marked, tiles.marks, tiles.labels[tiles.slide])
    weights = np.where(is_marked, tiles.marked_shares, shares) * tiles.balanced[tiles.slide]
    # Where a slide's own class is outlined, the rest of it may be anything.
    is_explained = np.logical_or.reduceat(tiles.marks == tiles.labels[tiles.slide], tiles.starts)
    weights[~is_marked & is_explained[tiles.slide]] = 0
    rows = np.flatnonzero(weights > 1e-3 * weights.mean())
    targets, weights = _TARGET * np.eye(tiles.classes)[labels[rows]], weights[rows]
    coordinates = tiles.coordinates[rows]
    centre = weights.astype(np.float32) @ coordinates / np.float32(weights.sum())
    usual = weights @ targets / weights.sum()
    root = np.sqrt(weights).astype(np.float32)[:, None]
    coordinates -= centre
    coordinates *= root
    gram = (coordinates.T @ coordinates).astype(float) + _RIDGE * np.eye(len(centre))
    moments = coordinates.T @ (root * (targets - usual)).astype(np.float32)
    slopes = linalg.cho_solve(linalg.cho_factor(gram, check_finite=False), moments)
    return slopes, usual - centre @ slopes


def _towards(design: Design, classes: int) -> Floats:
    """The change of logits that raises the log-odds of the classes in focus by one."""
    return np.isin(np.arange(classes), design.focus) - 0.5


def _contrast(design: Design, classes: int) -> Floats:
    """The mean logit of the classes in focus, less that of the others."""
    if not design.focus:
        return np.zeros(classes)
    is_focus = np.isin(np.arange(classes), design.focus)
    return np.where(is_focus, 1 / is_focus.sum(), -1 / (~is_focus).sum())


@dataclass(frozen=True)
class _Calibration:
    """Temperature scaling with a bias for each class."""

    slope: float
    offsets: Floats

    def applied(self, logits: Floats) -> Floats:
        return self.slope * logits + self.offsets

    @classmethod
    def of(cls, logits: Floats, tiles: Instances) -> "_Calibration":
        # As in Platt's method, one imagined slide of each class keeps a few from giving certainty.
        weights, truth = tiles.by_patient, np.eye(tiles.classes)[tiles.labels]
        counts = weights @ truth
        targets = (truth * counts + 1 / tiles.classes) / (counts[tiles.labels, None] + 1)
        centre = logits.mean(axis=0)
        centred = logits - centre

        def loss(values: Floats) -> tuple[float, Floats]:
            logs = log_softmax(values[0] * centred + values[1:], axis=1)
            errors = weights[:, None] * (np.exp(logs) - targets)
            slopes = np.append((errors * centred).sum(), errors.sum(axis=0))
            return -weights @ (targets * logs).sum(axis=1), slopes

        start, limits = np.append(0.5, np.zeros(tiles.classes)), [(None, None)] * tiles.classes
        slope, *offsets = optimize.minimize(loss, start, jac=True, bounds=[(0.01, 20), *limits]).x
        return cls(float(slope), np.array(offsets) - slope * centre)


def _best(logits: Floats, tiles: Instances) -> int:
    """The first design whose loss is within a standard error of the least, or more with few."""
    truth: NDArray[np.intp] = tiles.labels[None, :, None]
    losses = -np.take_along_axis(log_softmax(logits, axis=2), truth, axis=2)[..., 0]
    owner = np.unique(tiles.patients, return_inverse=True)[1]
    by_patient = np.array([np.bincount(owner, own * tiles.by_patient) for own in losses])
    excess = by_patient - by_patient[by_patient.sum(axis=1).argmin()]
    patients = excess.shape[1]
    margins = (1 + _FEW_PATIENTS / patients) * excess.std(axis=1) / np.sqrt(patients)
    return int(np.argmax(excess.mean(axis=1) <= margins))
