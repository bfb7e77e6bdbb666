"""From a row's values to a calibrated probability, with NumPy alone."""

from enum import IntEnum
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from lobule.core.errors import refusal
from lobule.cytology.columns.wisconsin import proportions
from lobule.cytology.prediction.distribution import TrainingDistribution
from lobule.cytology.prediction.scorers import AnyScorer

Scaling = Literal["none", "standard", "roots"]
DECIMALS = 6
LIKELY = 0.8


class Ruling(IntEnum):
    NEGATIVE = 0
    POSITIVE = 1
    LIKELY_NEGATIVE = 2
    LIKELY_POSITIVE = 3
    TOO_CLOSE = 4
    RESTS_ON_SIZE = 5
    REFUSED = 6


class Calibration(msgspec.Struct, frozen=True):
    """Beta calibration (Kull, Silva Filho and Flach, 2017): a slope for each side, and a shift."""

    negative_slope: float
    positive_slope: float
    intercept: float

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        above = np.logaddexp(0, scores)
        return self.negative_slope * (scores - above) + self.positive_slope * above + self.intercept


class Member(msgspec.Struct, frozen=True):
    scorer: AnyScorer
    slope: float
    intercept: float


class Inputs(msgspec.Struct, frozen=True):
    """How values become what a scorer takes."""

    scaling: Scaling
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, scaling: Scaling, filled: np.ndarray) -> "Inputs":
        deviation = np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0), 1.0)
        return cls(scaling, filled.mean(axis=0), deviation)

    def rows(
        self, distribution: TrainingDistribution, values: np.ndarray, standard: np.ndarray
    ) -> np.ndarray:
        """The numbers, and then each category's indicators."""
        rows = standard
        if self.scaling != "roots":
            filled = distribution.filled(values, standard)
            rows = filled if self.scaling == "none" else (filled - self.mean) / self.deviation
        if not distribution.categories:
            return rows
        numbers = np.delete(rows, [category.at for category in distribution.categories], axis=1)
        return np.hstack([numbers, *(one.indicators(values) for one in distribution.categories)])

    def effects(
        self, distribution: TrainingDistribution, scorer: AnyScorer, rows: np.ndarray
    ) -> np.ndarray:
        """By feature: a category has the sum of its indicators'."""
        typical = self.mean if self.scaling == "none" else np.zeros_like(self.mean)
        if not distribution.categories:
            return scorer.effects(rows, typical)
        features = np.arange(len(typical))
        numbers = np.delete(features, [category.at for category in distribution.categories])
        indicators = [one.at for one in distribution.categories for _ in range(one.width)]
        effects = scorer.effects(rows, np.r_[typical[numbers], np.zeros(len(indicators))])
        return effects @ (np.r_[numbers, indicators][:, None] == features)


class Predictor(msgspec.Struct, frozen=True):
    distribution: TrainingDistribution = msgspec.field(name="domain")
    inputs: Inputs
    members: tuple[Member, ...]
    calibration: Calibration
    negative_below: float
    positive_above: float
    """Between these two probabilities a case gets no decision."""
    scale_free: "Predictor | None" = None
    """A second opinion from proportions alone, without which no WDBC case is decided.

    Smaller nuclei look more benign and larger ones less, and one row cannot show its unit.
    """

    def accepting(self, error: float | None) -> "Predictor":
        """One that decides each case whose chance of being wrong is under `error`."""
        if error is None:
            return self
        if not 0 < error < 0.5:
            template = (
                "{@accept_error} is a chance over 0 and under 0.5, such as 0.05, not {error:g}"
            )
            raise refusal("out_of_range", template, error=error)
        second = self.scale_free and self.scale_free.accepting(error)
        return replace(self, negative_below=error, positive_above=1 - error, scale_free=second)

    def probability(self, values: np.ndarray, standard: np.ndarray | None = None) -> np.ndarray:
        """Of the positive class, even for a row that is out of distribution."""
        standard = self.distribution.standardised(values) if standard is None else standard
        rows = self.inputs.rows(self.distribution, values, standard)
        total = np.zeros(len(rows))
        for member in self.members:
            total += member.slope * member.scorer.score(rows) + member.intercept
        return to_probability(self.calibration.log_odds(total))

    def effects(self, values: np.ndarray, standard: np.ndarray) -> np.ndarray:
        """Each feature's push toward the positive class, by the first member."""
        rows = self.inputs.rows(self.distribution, values, standard)
        return self.inputs.effects(self.distribution, self.members[0].scorer, rows)

    def outcomes(self, values: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """Each row's `Ruling`. A probability of NaN stands for a row that was refused."""
        conditions = {
            Ruling.REFUSED: np.isnan(probability),
            Ruling.NEGATIVE: probability < self.negative_below,
            Ruling.POSITIVE: probability > self.positive_above,
            Ruling.LIKELY_NEGATIVE: probability <= 1 - LIKELY,
            Ruling.LIKELY_POSITIVE: probability >= LIKELY,
        }
        outcomes = np.select(list(conditions.values()), list(conditions), Ruling.TOO_CLOSE)
        leaning = np.flatnonzero(outcomes < Ruling.TOO_CLOSE)
        if self.scale_free and len(leaning):
            first, second = (
                outcomes[leaning],
                self.scale_free.probability(proportions(values[leaning])),
            )
            agrees = np.select(
                [first == Ruling.NEGATIVE, first == Ruling.LIKELY_NEGATIVE],
                [second < self.scale_free.negative_below, second < 1 - LIKELY],
                second > 0.5,
            )
            outcomes[leaning[~agrees]] = Ruling.RESTS_ON_SIZE
        return outcomes


def to_probability(log_odds: np.ndarray) -> np.ndarray:
    """A probability, rounded so that it does not depend on the block in which it was computed."""
    # Not by SciPy, whose import would take longer than most tables do.
    probability = np.round(np.exp(-np.logaddexp(0, -log_odds)), DECIMALS)
    return np.minimum(np.maximum(probability, 10**-DECIMALS), 1 - 10**-DECIMALS)
