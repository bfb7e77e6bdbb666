"""What cross-validation shows of a learned model, and whether that is a reason to use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lobule.core.answers import Answer
from lobule.core.spreadsheet import csv_text
from lobule.datasets.splits import Indices
from lobule.evaluation.class_scores import ClassScores, score_classes
from lobule.evaluation.estimate import Estimate
from lobule.evaluation.paired import Comparison, why_no_gain
from lobule.evaluation.scores import resample, shares
from lobule.inference.card import ModelCard
from lobule.learning.cross_validation import CURVE_SHARES, FOLDS, HeldOut
from lobule.learning.examples import Example
from lobule.tumour.regions import SUSPICIOUS_FROM
from lobule.validation.decisions import Decisions

NAMES = "the learned model", "the shipped model"
_NEARLY_PERFECT = 0.99
_MIN_RISE = 0.005


@dataclass(frozen=True)
class CurvePoint:
    patients: int
    """About how many it learned from."""
    auc: Estimate


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every figure is of slides whose patient the model had not seen."""

    card: ModelCard
    examples: Sequence[Example]
    held_out: HeldOut

    @cached_property
    def labels(self) -> Indices:
        return np.array([one.label for one in self.examples])

    @cached_property
    def patients(self) -> Indices:
        return np.array([one.patient for one in self.examples])

    @property
    def assessed(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.held_out.probabilities[:, 0])

    @cached_property
    def called(self) -> Indices:
        """Each slide's predicted class, which agrees with its tumour decision."""
        probabilities = np.nan_to_num(self.held_out.probabilities)
        return self.card.most_probable(probabilities, self.held_out.is_suspicious)

    @cached_property
    def class_scores(self) -> ClassScores:
        rows = self.assessed
        labels, called, chances = self.labels[rows], self.called[rows], self.held_out.probabilities
        return score_classes(self.card.classes, labels, called, chances[rows], self.patients[rows])

    @cached_property
    def decisions(self) -> Decisions | None:
        """Its score is the calibrated probability of tumour."""
        if not self.card.has_decision:
            return None
        chance = self.card.tumour_probability(self.held_out.probabilities)
        return Decisions(
            self._is_tumour, self.patients, self.held_out.is_suspicious, chance, chance
        )

    @cached_property
    def shipped(self) -> Decisions | None:
        scores = np.array([one.shipped_score for one in self.examples])
        if not self.card.has_decision or np.isnan(scores).all():
            return None
        return Decisions(self._is_tumour, self.patients, scores >= SUSPICIOUS_FROM, scores, scores)

    @cached_property
    def comparison(self) -> Comparison | None:
        """With the shipped model, paired, on the slides that both assessed."""
        if self.decisions is None or self.shipped is None:
            return None
        return self.decisions.against(self.shipped, NAMES)

    @cached_property
    def flagged(self) -> dict[str, list[Estimate]]:
        """By class, the share that each model calls suspicious: the learned, then the shipped."""
        of_class = self.labels == np.arange(len(self.card.classes))[:, None]
        models = [one for one in (self.decisions, self.shipped) if one is not None]
        each = [shares(one.called, of_class & one.assessed, self.patients) for one in models]
        return {name: [own[at] for own in each] for at, name in enumerate(self.card.classes)}

    @cached_property
    def curve(self) -> tuple[CurvePoint, ...]:
        """The AUC by the number of patients: of tumour, or else the mean over the classes."""
        patients = len(np.unique(self.patients)) * (FOLDS - 1) / FOLDS
        return tuple(
            CurvePoint(round(share * patients), self._auc(probabilities))
            for share, probabilities in zip(CURVE_SHARES, self.held_out.curve, strict=True)
        )

    @property
    def outlook(self) -> str:
        """Whether more slides would help, in words."""
        half, whole = (point.auc.numbers[0] for point in self.curve[-2:])
        change = (
            f"the AUC went from {half:.3f} to {whole:.3f} between {self.curve[-2].patients:,} and "
            f"{self.curve[-1].patients:,} patients"
        )
        if whole >= _NEARLY_PERFECT:
            return f"More slides like these have little left to add: {change}."
        if whole - half >= _MIN_RISE:
            return f"More slides would probably help: {change}."
        return f"More slides may not help, and another encoder or tile scale might: {change}."

    @property
    def objection(self) -> str | None:
        """Why the model is not recommended, if it is not."""
        if self.decisions is None:
            return self.class_scores.why_no_skill
        if self.comparison is None:
            return "it could not be compared with the shipped model, which assessed no slide"
        return why_no_gain(self.comparison)

    def as_dict(self) -> dict[str, Any]:
        """The figures, which name no slide or patient."""
        return msgspec.to_builtins(
            {
                "by_class": self.class_scores,
                "slides": self.decisions and self.decisions.as_dict(),
                "flagged": self.flagged if self.card.has_decision else None,
                "comparison": self.comparison and self.comparison.as_dict(),
                "learning_curve": self.curve,
                "not_assessed": int((~self.assessed).sum()),
                "recommended": self.objection is None,
                "objection": self.objection,
            }
        )

    def predictions_csv(self) -> str:
        classes = self.card.classes
        header = ["file", "label", "predicted", "decision", "shipped_score"]
        rows = []
        for at, one in enumerate(self.examples):
            is_assessed = self.assessed[at]
            numbers = (one.shipped_score, *self.held_out.probabilities[at])
            rows.append(
                [
                    one.slide.file,
                    classes[one.label],
                    classes[self.called[at]] if is_assessed else None,
                    self._decision(at).value,
                    *(None if np.isnan(value) else round(float(value), 6) for value in numbers),
                    one.slide.path,
                ]
            )
        return csv_text([*header, *(f"probability_{name}" for name in classes), "path"], rows)

    def _decision(self, at: int) -> Answer:
        if not self.assessed[at]:
            return Answer.CANNOT_ASSESS
        if not self.card.has_decision:
            return Answer.NO_DECISION
        return Answer.SUSPICIOUS if self.held_out.is_suspicious[at] else Answer.NOT_SUSPICIOUS

    @property
    def _is_tumour(self) -> NDArray[np.bool_]:
        return np.isin(self.card.classes, self.card.tumour_classes)[self.labels]

    def _auc(self, probabilities: NDArray) -> Estimate:
        if self.card.has_decision:
            chance = self.card.tumour_probability(probabilities)
            return resample(self._is_tumour, chance, groups=self.patients).scores.auc
        each = [
            resample(self.labels == at, column, groups=self.patients).scores.auc.numbers
            for at, column in enumerate(probabilities.T.clip(0, 1))
        ]
        value, low, high = np.mean(each, axis=0).tolist()
        return Estimate(value, low, high, len(self.labels))
