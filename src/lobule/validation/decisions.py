"""Decisions beside the truth, for slides or for patients."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from lobule.core.answers import Answer
from lobule.evaluation.bootstrap import numbered
from lobule.evaluation.estimate import Estimate
from lobule.evaluation.paired import COMPARED, Comparison, compare
from lobule.evaluation.scores import Resampled, Scores, resample, shares
from lobule.tumour.regions import SUSPICIOUS_FROM
from lobule.validation.run import Run

POINTS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Point:
    """What calling everything from this score suspicious would give."""

    score: float
    sensitivity: Estimate
    specificity: Estimate
    missed: int
    false_alarms: int


@dataclass(frozen=True, eq=False)
class Decisions:
    """Decisions beside the truth. Each array has an entry for each slide, or for each patient."""

    truth: np.ndarray
    patients: np.ndarray
    called: np.ndarray
    score: np.ndarray
    """NaN for "cannot assess"."""
    highest_point: np.ndarray
    """The highest operating point that would call it suspicious; 0 if none would."""

    @classmethod
    def of(cls, run: Run, truth: np.ndarray, patients: np.ndarray) -> "Decisions":
        highest_point = np.where(run.has_region, np.nan_to_num(run.scores), 0)
        return cls(truth, patients, run.decisions == Answer.SUSPICIOUS, run.scores, highest_point)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def assessed(self) -> np.ndarray:
        return ~np.isnan(self.score)

    @property
    def wrong(self) -> np.ndarray:
        return self.assessed & (self.called != self.truth)

    @property
    def scores(self) -> Scores | None:
        """The scores of the slides or patients that were assessed, if any was."""
        return self.resampled.scores if self.assessed.any() else None

    @cached_property
    def resampled(self) -> Resampled:
        own = self.take(self.assessed)
        return resample(own.truth, own.score, SUSPICIOUS_FROM, own.patients, called=own.called)

    @property
    def unassessed(self) -> tuple[int, int]:
        """The positive and the negative ones that got "cannot assess"."""
        apart = self.truth[~self.assessed]
        return int(apart.sum()), int((~apart).sum())

    @cached_property
    def of_all(self) -> tuple[Estimate, Estimate]:
        """Sensitivity and specificity, if "cannot assess" counts as wrong."""
        if self.scores and self.assessed.all():
            return self.scores.sensitivity, self.scores.specificity
        right = self.assessed & ~self.wrong
        found, cleared = shares(right, np.array([self.truth, ~self.truth]), self.patients)
        return found, cleared

    @cached_property
    def points(self) -> list[Point]:
        if not len(own := self.take(self.assessed)):
            return []
        wrong = (own.highest_point >= np.array(POINTS)[:, None]) != own.truth
        sides = np.array([own.truth, ~own.truth])
        rates = shares(~wrong.repeat(2, axis=0), np.tile(sides, (len(POINTS), 1)), own.patients)
        errors = (wrong[:, None] & sides).sum(axis=2).tolist()
        return [
            Point(score, rates[2 * at], rates[2 * at + 1], *errors[at])
            for at, score in enumerate(POINTS)
        ]

    def take(self, rows: np.ndarray) -> "Decisions":
        return Decisions(*(getattr(self, one.name)[rows] for one in fields(self)))

    def by_patient(self) -> "Decisions":
        """The patients' decisions: suspicious by any slide, and cleared only by all of them."""
        owner = numbered(self.patients, len(self))
        count = int(owner.max()) + 1
        if count == len(self):
            return self

        def highest(values: np.ndarray) -> np.ndarray:
            found = np.zeros(count, values.dtype)
            np.fmax.at(found, owner, values)
            return found

        called = highest(self.called)
        score = np.where(called | ~highest(~self.assessed), highest(self.score), np.nan)
        return Decisions(
            highest(self.truth), np.arange(count), called, score, highest(self.highest_point)
        )

    def against(self, baseline: "Decisions", names: tuple[str, str]) -> Comparison | None:
        """A paired comparison with `baseline`, on the entries that both assessed, if any."""
        if not (both := self.assessed & baseline.assessed).any():
            return None
        new, old = (one if both.all() else one.take(both) for one in (self, baseline))
        return compare(new.resampled, old.resampled, names, COMPARED)

    def as_dict(self) -> dict[str, Any]:
        sides, rates = ("positive", "negative"), ("sensitivity", "specificity")
        return {
            "all": len(self),
            **msgspec.to_builtins(self.scores or {"n": 0}),
            "cannot_assess": dict(zip(sides, self.unassessed, strict=True)),
            "of_all": msgspec.to_builtins(dict(zip(rates, self.of_all, strict=True))),
        }


@dataclass(frozen=True, eq=False)
class Baseline:
    """Another run of the same slides."""

    name: str
    decisions: Decisions
    comparisons: dict[str, Comparison]
    """By "slide" and, where patients have several, by "patient"."""
    dice: Estimate | None
    """This run's Dice less the other's."""
