"""Two models on the same cases: each difference, with an interval that allows for the pairing."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lobule.evaluation.estimate import Estimate
from lobule.evaluation.scores import TITLES, Resampled, Scores, covering

COMPARED = ("sensitivity", "specificity", "balanced_accuracy", "auc", "brier")
DECISIONS = COMPARED[:3]


@dataclass(frozen=True)
class Comparison:
    """Two models on the same cases. Each difference is the model's score less the baseline's."""

    name: str
    baseline_name: str
    scores: Scores
    baseline: Scores
    differences: dict[str, Estimate]

    @property
    def verdict(self) -> str:
        """In words, which differences have an interval that leaves out zero."""
        better: list[str] = []
        worse: list[str] = []
        for name, difference in self.differences.items():
            _, low, high = difference.numbers
            if low > 0 or high < 0:
                title = TITLES[name] if name in ("auc", "brier") else TITLES[name].lower()
                (better if (low > 0) != (name == "brier") else worse).append(title)
        if (count := self.scores.n_groups) < 2:
            return f"One patient cannot show how {self.name} compares with {self.baseline_name}."
        if not (better or worse):
            return (
                f"These {count:,} patients do not show that {self.name} is better or worse than "
                f"{self.baseline_name}."
            )
        parts = (
            f"{word} in {', '.join(titles)}"
            for word, titles in (("better", better), ("worse", worse))
            if titles
        )
        return (
            f"On these {count:,} patients, against {self.baseline_name}, {self.name} is "
            f"{', and '.join(parts)}."
        )

    @property
    def header(self) -> tuple[str, ...]:
        return "paired, with 95% intervals", self.name, self.baseline_name, "difference"

    def rows(self) -> list[list[str]]:
        rows = []
        for name, difference in self.differences.items():
            style = (1, True) if name in DECISIONS else (3, False)
            own = (getattr(one, name).text(*style) for one in (self.scores, self.baseline))
            rows.append([TITLES[name], *own, difference.text(*style, signed=True)])
        return rows

    def as_dict(self) -> dict[str, Any]:
        def compared(scores: Scores) -> dict[str, Any]:
            return {name: asdict(getattr(scores, name)) for name in self.differences}

        return {
            "model": {"name": self.name, **compared(self.scores)},
            "baseline": {"name": self.baseline_name, **compared(self.baseline)},
            "n": self.scores.n,
            "n_groups": self.scores.n_groups,
            "differences": {name: asdict(one) for name, one in self.differences.items()},
            "verdict": self.verdict,
        }


def why_no_gain(comparison: Comparison) -> str | None:
    """Why a model must not be recommended in place of its baseline, if it must not."""
    if comparison.scores.gives_one_answer:
        return "it gives every case the same answer"
    overall = (comparison.differences.get(name) for name in ("balanced_accuracy", "auc"))
    changes = [one.numbers for one in overall if one]
    if any(high < 0 for _, _, high in changes):
        return f"it did worse than {comparison.baseline_name}"
    if changes[0][0] < 0 or not any(low > 0 for _, low, _ in changes):
        return (
            f"these {comparison.scores.n_groups:,} patient(s) do not show that it is better than "
            f"{comparison.baseline_name}"
        )
    return None


def distinct_names(name: str, baseline: str) -> tuple[str, str]:
    return name, f"the other {baseline}" if baseline == name else baseline


def compare(
    model: Resampled,
    baseline: Resampled,
    names: tuple[str, str],
    measures: tuple[str, ...] = COMPARED,
) -> Comparison:
    """Compare two models that were resampled with the same labels, groups and seed."""
    negatives, positives = model.patients
    patients = {"sensitivity": positives, "specificity": negatives}
    differences = {
        name: difference(
            (getattr(model.scores, name), getattr(baseline.scores, name)),
            np.array([one.draws.get(name, ()) for one in (model, baseline)]),
            patients.get(name, min(model.patients) or max(model.patients)),
        )
        for name in measures
    }
    return Comparison(*names, model.scores, baseline.scores, differences)


def difference(pair: tuple[Estimate, Estimate], draws: np.ndarray, patients: int) -> Estimate:
    """The first less the second. `draws` has a row for each, from the same resamples.

    The interval covers the bootstrap's and Newcombe's (1998), which joins the two estimates' own
    intervals by their correlation, and so keeps its width where the models never disagreed.
    """
    (first, first_low, first_high), (second, second_low, second_high) = (e.numbers for e in pair)
    if math.isnan(change := first - second):
        return Estimate(None)
    draws = draws[:, np.isfinite(draws).all(axis=0)]
    if patients < 2 or not draws.size:
        return Estimate(change, n=pair[0].n)
    varies = (np.ptp(draws, axis=1) > 1e-12).all()
    correlation = float(np.corrcoef(draws)[0, 1]) if varies else 0.0
    if correlation > 0:  # Newcombe's correction for continuity, at an even split
        correlation = max(0.0, correlation - 2 / patients)

    def joined(a: float, b: float) -> float:
        return math.sqrt(max(0.0, a * a + b * b - 2 * correlation * a * b))

    low = change - joined(first - first_low, second_high - second)
    high = change + joined(first_high - first, second - second_low)
    return covering(Estimate(change, low, high, pair[0].n), draws[0] - draws[1])
