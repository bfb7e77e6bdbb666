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
from lobule.evaluation.paired import DECISIONS, Comparison, compare
from lobule.evaluation.scores import resample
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
class OperatingPoint:
    path: Path
    """The model, for `map --model`."""
    score: float
    """The run's score from which the model calls a slide suspicious."""
    gain: Comparison
    """Cross-validated, against the decisions that the run made."""

    def as_dict(self) -> dict[str, Any]:
        return {"model": str(self.path), "score": self.score, "gain": self.gain.as_dict()}


def fit_operating_point(
    evaluation: ResultsEvaluation,
    out: Path | str,
    *,
    sensitivity: float | None = None,
    model: Path | str | None = None,
) -> OperatingPoint:
    """Save the run's model with the operating point that suits the evaluated slides.

    That is the one with the best balanced accuracy or, with `sensitivity`, the highest that is
    expected to find that share of new positive slides. Patients weigh equally. `model` is the
    one that made the run, if that is not the shipped one.
    """
    slides = evaluation.slides.take(evaluation.slides.assessed)
    _check(slides, sensitivity)
    base, is_quick = _model_of(evaluation.known.run, model, Path(out))
    score = _best_point(slides, sensitivity)
    called = np.empty((REPEATS, len(slides)), bool)
    splits = repeated_folds(slides.truth, slides.patients, folds=FOLDS, repeats=REPEATS)
    for at, (train, test) in enumerate(splits):
        called[at // FOLDS, test] = slides.highest_point[test] >= _best_point(
            slides.take(train), sensitivity
        )
    scores = np.broadcast_to(slides.score, called.shape)
    fitted = resample(slides.truth, scores, score, slides.patients, called=called)
    names = "the fitted point", "the present one"
    gain = compare(fitted, evaluation.slides.resampled, names, DECISIONS)

    before, point = base.card, OperatingPoint(Path(out), score, gain)
    facts = {"score": score, "sensitivity": sensitivity, "cross_validated": gain.as_dict()}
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
        for file in external_weights(base.path)
    }
    int8 = int8_file(base.path).read_bytes() if card.int8 else None
    save_model(point.path, base.path.read_bytes(), card, int8, (base.path, *evaluation.inputs))
    for file, output in weights.items():
        with output.writing() as scratch:
            shutil.copyfile(file, scratch)
    return point


def _best_point(slides: Decisions, sensitivity: float | None) -> float:
    (missed, positives), (cleared, negatives) = (_below(slides, side) for side in (True, False))
    if sensitivity:
        # As in conformal prediction, one more patient is taken to be missed.
        allowed = max((1 - sensitivity) * (positives + 1) - 1, missed[0])
        return float(_CANDIDATES[missed <= allowed + 1e-9].max())
    merit = cleared / max(negatives, 1) - missed / max(positives, 1)
    merit = gaussian_filter1d(merit, _SMOOTHING / _STEP, mode="nearest")
    best = _CANDIDATES[merit >= merit.max() - 1e-9]
    return float(best[np.abs(best - SUSPICIOUS_FROM).argmin()])


def _below(slides: Decisions, side: bool) -> tuple[np.ndarray, int]:
    """The patients on one side of the truth that each candidate would clear, and all of them."""
    own = slides.take(slides.truth == side)
    weights = 1 / np.bincount(own.patients)[own.patients]
    reached = np.searchsorted(_CANDIDATES, own.highest_point, side="right")
    below = np.bincount(reached, weights, len(_CANDIDATES) + 1).cumsum()[:-1]
    return below, groups_in(own.patients)


def _check(slides: Decisions, sensitivity: float | None) -> None:
    if sensitivity is not None and not 0.5 <= sensitivity < 1:
        template = "{@sensitivity} is a share from 0.5 to under 1, such as 0.95, not {share:g}"
        raise refusal("out_of_range", template, share=sensitivity)
    positives, negatives = (groups_in(slides.patients[slides.truth == s]) for s in (True, False))
    needed = max(MIN_PATIENTS, math.ceil(1 / (1 - (sensitivity or 0)) - 1 - 1e-9))
    if positives < needed or negatives < MIN_PATIENTS:
        raise refusal(
            "too_few_patients",
            "too few patients to fit an operating point: it needs {needed} with a positive slide "
            "and {fewest} with a negative one, and the assessed slides are of {positives} and "
            "{negatives}",
            needed=needed, fewest=MIN_PATIENTS, positives=positives, negatives=negatives,
        )  # fmt: skip
    if sensitivity and (most := 1 - _below(slides, True)[0][0] / positives) < sensitivity - 1e-9:
        template = "no operating point finds over {most:.0%} of the positives: lower {@sensitivity}"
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
    if network_file(out).resolve() == model.path.resolve():
        raise InputError(f"{out} is the model that made the results: give the new one another name")
    return model, made.settings["look"] == "quick"
