"""Moving the score from which a slide is suspicious to where it suits one laboratory."""

import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from lobule.core.errors import InputError, refusal
from lobule.core.outputs import Output
from lobule.datasets.splits import repeated_folds
from lobule.evaluation.bootstrap import groups_in
from lobule.evaluation.paired import DECISIONS, Comparison, compare, why_no_gain
from lobule.evaluation.scores import resample
from lobule.inference.head import HEAD_FILE
from lobule.inference.model import PatchModel, load_model
from lobule.inference.model_files import external_weights, int8_file
from lobule.inference.rule import moved
from lobule.inference.saving import network_file, save_model
from lobule.tumour.provenance import model_record
from lobule.tumour.regions import SUSPICIOUS_FROM
from lobule.validation.decisions import Decisions
from lobule.validation.evaluate import ResultsEvaluation
from lobule.validation.run import Run

FOLDS = 10
REPEATS = 5
MIN_PATIENTS = 10
"""Of each kind, so that every fold holds one."""
_STEP = 0.05
_CANDIDATES = expit(np.arange(-4, 6 + _STEP, _STEP)).round(4)
_SMOOTHING = 0.5
"""In log-odds. The best point of a few patients is mostly luck, and its neighbourhood less so."""
_LIMIT = "Its operating point holds for slides like the {count:,} that it was fitted to."


@dataclass(frozen=True)
class Aim:
    """What an operating point should achieve on new slides. Patients weigh equally.

    With neither share, it is the best balanced accuracy.
    """

    sensitivity: float | None = None
    specificity: float | None = None

    def __post_init__(self) -> None:
        if self.sensitivity is not None and self.specificity is not None:
            template = "give {@sensitivity} or {@specificity}: the one settles the other"
            raise refusal("conflict", template)
        for name, share in vars(self).items():
            if share is not None and not 0.5 <= share < 1:
                template = (
                    "{@" + name + "} is a share from 0.5 to under 1, such as 0.95, not {share:g}"
                )
                raise refusal("out_of_range", template, share=share)

    @property
    def is_set(self) -> bool:
        return bool(self.sensitivity or self.specificity)

    def require_enough(self, truth: np.ndarray, patients: np.ndarray) -> None:
        """Refuse patients who are too few to show where the aim is met."""
        found = [groups_in(patients[truth == side]) for side in (True, False)]
        needed = [
            max(MIN_PATIENTS, math.ceil(1 / (1 - (share or 0)) - 1 - 1e-9))
            for share in (self.sensitivity, self.specificity)
        ]
        if found[0] < needed[0] or found[1] < needed[1]:
            raise refusal(
                "too_few_patients",
                "too few patients to fit an operating point: it needs {needed} with a positive "
                "slide and {fewest} with a negative one, and the assessed slides are of "
                "{positives} and {negatives}",
                needed=needed[0], fewest=needed[1], positives=found[0], negatives=found[1],
            )  # fmt: skip

    def point(self, slides: Decisions, candidates: np.ndarray = _CANDIDATES) -> float:
        """The best of some rising scores from which a slide would be suspicious."""
        missed, positives = _below(slides, True, candidates)
        cleared, negatives = _below(slides, False, candidates)
        # As in conformal prediction, one more patient is taken to be on the wrong side.
        if self.sensitivity:
            allowed = max((1 - self.sensitivity) * (positives + 1) - 1, missed[0])
            return float(candidates[missed <= allowed + 1e-9].max())
        if self.specificity:
            needed = min(self.specificity * (negatives + 1), cleared[-1])
            return float(candidates[cleared >= needed - 1e-9].min())
        merit = cleared / max(negatives, 1) - missed / max(positives, 1)
        merit = gaussian_filter1d(merit, _SMOOTHING / _STEP, mode="nearest")
        best = candidates[merit >= merit.max() - 1e-9]
        return float(best[np.abs(best - SUSPICIOUS_FROM).argmin()])


@dataclass(frozen=True)
class OperatingPoint:
    path: Path
    """The model, for `map --model`."""
    score: float
    """The run's score from which the model calls a slide suspicious."""
    gain: Comparison
    """Cross-validated, against the decisions that the run made."""
    objection: str | None
    """Why the model is not recommended, if it is not."""

    def as_dict(self) -> dict[str, Any]:
        return {
            "model": str(self.path),
            "score": self.score,
            "gain": self.gain.as_dict(),
            "recommended": self.objection is None,
            "objection": self.objection,
        }


def fit_operating_point(
    evaluation: ResultsEvaluation,
    out: Path | str,
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    model: Path | str | None = None,
) -> OperatingPoint:
    """Save the run's model with the operating point that suits the evaluated slides.

    That is the one with the best balanced accuracy or, with `sensitivity`, the highest that is
    expected to find that share of new positive slides; with `specificity`, the lowest that is
    expected to clear that share of negative ones. Patients weigh equally. `model` is the one that
    made the run, if that is not the shipped one.
    """
    slides = evaluation.slides.take(evaluation.slides.assessed)
    aim = Aim(sensitivity, specificity)
    aim.require_enough(slides.truth, slides.patients)
    _require_reachable(slides, aim)
    base, is_quick = _model_of(evaluation.known.run, model, Path(out))
    score = aim.point(slides)
    called = np.empty((REPEATS, len(slides)), bool)
    splits = repeated_folds(slides.truth, slides.patients, folds=FOLDS, repeats=REPEATS)
    for at, (train, test) in enumerate(splits):
        called[at // FOLDS, test] = slides.highest_point[test] >= aim.point(slides.take(train))
    scores = np.broadcast_to(slides.score, called.shape)
    fitted = resample(slides.truth, scores, score, slides.patients, called=called)
    names = "the fitted point", "the present one"
    gain = compare(fitted, evaluation.slides.resampled, names, DECISIONS)

    before, point = base.card, OperatingPoint(Path(out), score, gain, _objection(gain, aim))
    facts = {"score": score, **vars(aim), "cross_validated": gain.as_dict()}
    card = replace(
        before,
        name=Path(out).resolve().name.removesuffix(".onnx"),
        rule=replace(before.rule, operating_point=moved(score, 1 - before.rule.operating_point)),
        close_look=None if is_quick else base.close_look_anywhere,
        data=before.data | {"operating_point": facts},
        limits=(*before.limits, _LIMIT.format(count=len(slides))),
    )
    beside = network_file(point.path).parent
    weights = {
        file: Output(beside / file.relative_to(base.path.parent), "model", [file])
        for file in ([] if card.is_learned else external_weights(base.path))
    }
    int8 = int8_file(base.path).read_bytes() if card.int8 else None
    save_model(point.path, base.path.read_bytes(), card, int8, (base.path, *evaluation.inputs))
    for file, output in weights.items():
        with output.writing() as scratch:
            shutil.copyfile(file, scratch)
    return point


def _objection(gain: Comparison, aim: Aim) -> str | None:
    """Whoever asks for one rate accepts a loss in the other, so that rate alone must gain."""
    if not aim.is_set or gain.scores.gives_one_answer:
        return why_no_gain(gain)
    rate = "sensitivity" if aim.sensitivity else "specificity"
    if gain.differences[rate].numbers[1] > 0:
        return None
    reached = getattr(gain.scores, rate).numbers[0] >= getattr(aim, rate)
    other = gain.differences["specificity" if aim.sensitivity else "sensitivity"]
    return None if reached and other.numbers[1] > 0 else why_no_gain(gain)


def _below(slides: Decisions, side: bool, candidates: np.ndarray) -> tuple[np.ndarray, int]:
    """The patients on one side of the truth that each candidate would clear, and all of them."""
    own = slides.take(slides.truth == side)
    weights = 1 / np.bincount(own.patients)[own.patients]
    reached = np.searchsorted(candidates, own.highest_point, side="right")
    below = np.bincount(reached, weights, len(candidates) + 1).cumsum()[:-1]
    return below, groups_in(own.patients)


def _require_reachable(slides: Decisions, aim: Aim) -> None:
    missed, positives = _below(slides, True, _CANDIDATES)
    cleared, negatives = _below(slides, False, _CANDIDATES)
    finds = "finds over {most:.0%} of the positives: lower {@sensitivity}"
    clears = "clears over {most:.0%} of the negatives: lower {@specificity}"
    for asked, most, words in (
        (aim.sensitivity, 1 - missed[0] / positives, finds),
        (aim.specificity, cleared[-1] / negatives, clears),
    ):
        if asked and most < asked - 1e-9:
            template = "no operating point " + words
            raise refusal("out_of_reach", template, most=math.floor(most * 100) / 100)


def _model_of(run: Run, named: Path | str | None, out: Path) -> tuple[PatchModel, bool]:
    """The model that made the run, and whether it took the first look alone."""
    if (made := run.provenance) is None:
        raise InputError(
            f"{run.summary} must lie beside its results' folders, which name the model"
        )
    model = load_model(named)
    if model_record(model) != made.model:
        template = "the slides were mapped with the model '{name}', which " + (
            "is not the one of {@model}, or has changed since: map them again"
            if named
            else "is not the one that this Lobule ships: name it with {@model}, or map them again"
        )
        raise refusal("other_model", template, name=made.model.name)
    for setting in ("threshold", "overlap", "views"):
        if made.settings[setting] is not None:
            template = (
                "a model does not keep {@" + setting + "}: map the slides without it to fit one"
            )
            raise refusal("conflict", template)
    if model.path.resolve() in (network_file(out).resolve(), (out / HEAD_FILE).resolve()):
        raise InputError(f"{out} is the model that made the results: give the new one another name")
    return model, made.settings["look"] == "quick"
