"""Train a patch classifier, or fine-tune one, and save it with its card."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lobule.core.errors import InputError, MissingFileError
from lobule.core.extras import require
from lobule.core.labels import label_key
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because
from lobule.datasets.dataset import Dataset, patient_key
from lobule.datasets.labels import sides_note, tumour_labels_to_train
from lobule.datasets.splits import (
    ROLES,
    PatientSplit,
    read_roles,
    split_patients,
    subsample,
)
from lobule.evaluation.class_scores import ClassScores
from lobule.evaluation.paired import Comparison, why_no_gain
from lobule.evaluation.scores import Scores
from lobule.inference.card import SHIPPED, ModelCard
from lobule.inference.model import PatchModel, load_model
from lobule.inference.saving import check_destination, save_model
from lobule.training.fingerprints import card_entry, on_card, seen_note
from lobule.training.patches import (
    Patches,
    choose_geometry,
    find_pictures,
    load_patches,
    refuse_whole_slides,
)
from lobule.training.predictions import (
    Predictions,
    answers_for,
    by_picture,
    larger_pictures,
    predict,
)
from lobule.training.run import (
    LIMITS,
    Epoch,
    TrainingRun,
    check_counts,
    check_not_replaced,
    work_folder,
)

METHODS = ("resnet", "dense", "close", "densenet201", "recurrent-artmap")
DINOV2 = "dinov2"
BY_SOURCE = "source"
_ADAPTABLE = ("resnet", "dense", "close")
_WITH_INT8 = ("dense", "close")
_INT8_TILES = 400
_MAX_INT8_ERROR = 0.1
_MAX_FOLDS = 20
_NO_DECISION = (
    "This model tells its classes apart, and makes no tumour decision: that needs some of them, "
    "and not all, named as tumour."
)


@dataclass(frozen=True)
class Trained:
    path: Path
    card: ModelCard
    scores: dict[str, Scores]
    """By what was scored: "validation", "test", "test, before adapting", an ensemble's networks."""
    held_out: Predictions
    history: list[Epoch]
    notes: tuple[str, ...]
    comparison: Comparison | None = None
    """For an adapted model: with the one that it came from, on the held-out patients."""
    class_scores: dict[str, ClassScores] = field(default_factory=dict)
    """As `scores`, for a model of more than two classes, or with no tumour decision."""

    @property
    def objection(self) -> str | None:
        """Why the model is not recommended, if it is not: its held-out patients show no gain."""
        if self.comparison:
            return why_no_gain(self.comparison)
        if not self.card.has_decision:
            return next(iter(self.class_scores.values())).why_no_skill
        scores = self.held_out.scores()
        if scores.gives_one_answer:
            return "it gives every case the same answer"
        if (scores.auc.low or 0) <= 0.5:
            return f"{scores.n_groups:,} held-out patient(s) do not show that it beats guessing"
        return None


def train(
    data: Path | str,
    out: Path | str,
    *,
    method: str = "resnet",
    epochs: int | None = None,
    start_from: Path | str | None = None,
    teachers: Sequence[Path | str] = (),
    splits: Path | str | None = None,
    folds: int | str | None = None,
    mpp: float | None = None,
    tile_px: int | None = None,
    model_mpp: float | None = None,
    tumour: Sequence[str] = (),
    finds: str = "",
    independent: bool = False,
    most_patches: int | None = None,
    weights: Path | str | None = None,
    seed: int = 0,
    progress: Progress = silent,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> Trained:
    """Train on a folder or manifest, split by patient. The same call resumes an interrupted run.

    `out` is a folder for `model.onnx` and `card.json`, or an `.onnx` file with its card beside it.
    `folds`, a number or "source", calibrates and scores by cross-validation.
    """
    require("train", "Training")
    _check(method, folds, teachers)
    check_counts(seed, epochs, most_patches)
    out = Path(out).resolve()
    check_destination(out)
    start = _model_to_adapt(start_from, method, out)
    taught_by = tuple(_earlier_model(one, out) for one in teachers if one != DINOV2)
    asked = taught_by + ((DINOV2,) if DINOV2 in teachers else ())
    for earlier in filter(None, (start, *taught_by)):
        if tile_px not in (None, earlier.card.tile_px) or model_mpp not in (None, earlier.card.mpp):
            template = "a model to adapt or learn from keeps its own {@tile_px} and {@model_mpp}"
            raise InputError(because("fixed_geometry", template))
        tile_px, model_mpp = earlier.card.tile_px, earlier.card.mpp
    dataset = find_pictures(data, independent)
    roles = read_roles(Path(splits)) if splits else None
    if roles is not None:
        dataset = dataset.only(roles, *ROLES)
    geometry = choose_geometry(dataset, mpp, tile_px, model_mpp)
    refuse_whole_slides(dataset, geometry)

    with work_folder(out) as work, load_patches(dataset, geometry, work, progress) as patches:
        if len(patches.classes) < 2:
            raise InputError(
                "training needs two classes or more, such as tumour and other tissue, "
                f"not only {', '.join(patches.classes)}"
            )
        tumour = tumour_labels_to_train(patches.classes, tumour, start.card if start else None)
        split = _split(patches, roles, seed, tumour, folds, most_patches)
        card = ModelCard(
            name=out.name.removesuffix(".onnx"), method=start.card.method if start else method,
            mpp=geometry.mpp, tile_px=geometry.tile_px, classes=patches.classes,
            tumour_classes=tumour, finds=finds, limits=LIMITS + dataset.limits,
            data=_described(dataset, patches, split, start, asked) | {"seed": seed},
        )  # fmt: skip

        from lobule.training.fitting import calibration, methods

        earlier_sums = [one.sha256 for one in (start, *taught_by) if one]
        settings = (method, epochs, seed, str(weights), earlier_sums, len(asked), tumour, folds)
        checkpoints = work / _run_key(patches, split, settings)
        run = TrainingRun(epochs, seed, weights, checkpoints, progress, on_epoch, asked, tumour)
        fit = partial(methods.fine_tune, start, tumour) if start else methods.METHODS[method]
        parts = calibration.folds_of(patches, split.train, folds, seed) if folds else []
        # With folds no patient is kept for validation, and the curves are of training tiles.
        fitted = fit(patches, replace(split, validation=split.train) if folds else split, run)
        if parts:
            held, logits = calibration.held_out_logits(fit, patches, split.train, parts, run)
        else:
            held, logits = calibration.validation_logits(
                fitted, patches, split.validation, progress
            )
        finished = calibration.finish(fitted, patches, held, logits, tumour)
        card = replace(
            _inheriting(card, start), threshold=finished.threshold, views=fitted.views,
            cell_px=finished.cell_px, output="logits" if finished.cell_px else "probabilities",
            data=card.data | {"epochs": max(epoch.number for epoch in fitted.history)},
        )  # fmt: skip

        # Tested as exported, so that the card's figures are those of the files that users run.
        exported = checkpoints / "exported"
        model = load_model(save_model(exported, finished.network, card))
        int8 = _checked_int8(model, patches, split) if card.method in _WITH_INT8 else None
        card = replace(card, int8=int8 is not None)
        name = "validation"
        if folds:
            name = f"cross-validated by {folds if folds == BY_SOURCE else 'patient'}"
        held_out = by_picture(finished.probabilities, card, patches, held, tumour)
        predicted = {name: held_out}
        if len(split.test):
            name, held = "test", split.test
            held_out = predict(model, patches, held, tumour, progress)
            predicted = {name: held_out} | predicted
        scores = {part: one.scores() for part, one in predicted.items() if card.has_decision}
        class_scores = {
            part: one.class_scores(card, patches.classes)
            for part, one in predicted.items()
            if card.reports_classes
        }
        is_final = name == "test" or not folds
        comparison = None
        if start and start.card.has_decision and card.has_decision:
            pair = None
            if is_final:
                model = load_model(save_model(exported, finished.network, card, int8))
                owners = {patches.patient_names[at] for at in np.unique(patches.patients[held])}
                pair = _mapped(model, start, dataset, owners, mpp, tumour, progress)
            after, before = pair or (held_out, predict(start, patches, held, tumour, progress))
            comparison = after.against(before, ("the adapted model", start.card.name))
            adapted = {f"{name}, before adapting": comparison.baseline, name: comparison.scores}
            scores, held_out = adapted | scores | adapted, after
            card = replace(card, data=card.data | {"comparison": comparison.as_dict()})
        if is_final and card.has_decision:
            members = calibration.member_scores(fitted, patches, held, tumour)
            scores |= {f"{name}, {member} alone": value for member, value in members.items()}
        by_class = {f"{part}, by class": one for part, one in class_scores.items()}
        card = replace(card, scores=msgspec.to_builtins(scores | by_class))
        save_model(out, finished.network, card, int8, [Path(data)])
        shutil.rmtree(checkpoints)
    sides = sides_note(patches.classes, tumour) if card.has_decision else (_NO_DECISION,)
    notes = (*patches.notes, *sides)
    for earlier in filter(None, (start, *taught_by)):
        notes += seen_note(earlier, patches.fingerprints, f"the earlier model {earlier.card.name}")
    return Trained(out, card, scores, held_out, fitted.history, notes, comparison, class_scores)


def _mapped(
    model: PatchModel,
    start: PatchModel,
    dataset: Dataset,
    patients: set[str],
    mpp: float | None,
    tumour: tuple[str, ...],
    progress: Progress,
) -> tuple[Predictions, Predictions] | None:
    """Both models' answers as `map` gives them, if these patients have more than patches."""
    held = replace(dataset, items=tuple(one for one in dataset.items if one.patient in patients))
    if not larger_pictures(model, held, mpp):
        return None
    present = {label_key(one.label or "") for one in held.items}
    if not any(one.annotations for one in held.items):
        tumour = tuple(name for name in tumour if name in present)
    try:
        new, old = (answers_for(one, held, mpp, tumour, progress) for one in (model, start))
    except InputError:  # `map` assesses none of them
        return None
    return new.predictions, old.predictions


def _check(method: str, folds: int | str | None, teachers: Sequence[object]) -> None:
    if method not in METHODS:
        raise InputError(f"no method is called '{method}': choose from {', '.join(METHODS)}")
    if folds not in (None, BY_SOURCE, *range(2, _MAX_FOLDS + 1)):
        template = "{@folds} is a number from 2 to {most}, or {word}"
        raise InputError(because("out_of_range", template, most=_MAX_FOLDS, word=BY_SOURCE))
    if teachers and (folds or method == "recurrent-artmap"):
        template = (
            "{@teacher} does not go with recurrent-artmap, nor with {@folds}: a teacher would "
            "pass on what it knows of the patients who are left out"
        )
        raise InputError(because("teacher_unfit", template))


def _split(
    patches: Patches,
    roles: dict[str, str] | None,
    seed: int,
    tumour: tuple[str, ...],
    folds: int | str | None,
    most_patches: int | None,
) -> PatientSplit:
    """With folds, all but the test patients of `roles` train."""
    everything = np.arange(len(patches.labels))
    split = PatientSplit(everything, everything[:0], everything[:0])
    if roles or not folds:
        by_patient = [roles[patient_key(name)] for name in patches.patient_names] if roles else []
        by_tile = np.array(by_patient)[patches.patients] if roles else None
        is_tumour = np.isin(patches.classes, tumour)[patches.labels]
        sides = is_tumour if 0 < len(tumour) < len(patches.classes) else None
        split = split_patients(patches.labels, patches.patients, by_tile, seed=seed, sides=sides)
    if folds:
        split = PatientSplit(np.union1d(split.train, split.validation), everything[:0], split.test)
    return replace(split, train=subsample(split.train, most_patches, seed))


def _described(
    dataset: Dataset,
    patches: Patches,
    split: PatientSplit,
    start: PatchModel | None,
    teachers: Sequence[PatchModel | str],
) -> dict[str, Any]:
    """What the card says of the data, and of the models that this one learned from."""

    def record(model: PatchModel | str) -> dict[str, str]:
        if isinstance(model, str):
            return {"name": model}
        return {"name": model.card.name, "sha256": model.sha256}

    facts: dict[str, Any] = {"source": dataset.name}
    for name, part in vars(split).items():
        counts = np.bincount(patches.labels[part], minlength=len(patches.classes)).tolist()
        facts[name] = {
            "patients": len(np.unique(patches.patients[part])),
            "tiles": dict(zip(patches.classes, counts, strict=True)),
        }
    if start:
        facts["adapted_from"] = record(start)
    if teachers:
        facts["teachers"] = list(map(record, teachers))
    used = np.unique(patches.patients[np.concatenate([split.train, split.validation])])
    own = (patches.fingerprints[patches.patient_names[patient]] for patient in used)
    inherited = (on_card(one) for one in (start, *teachers) if isinstance(one, PatchModel))
    return facts | card_entry([*own, *inherited])


def _checked_int8(model: PatchModel, patches: Patches, split: PatientSplit) -> bytes | None:
    """A copy in 8-bit integers, unless it strays from full precision on any of a sample."""
    copy = model.int8_copy(patches.tiles.take(subsample(split.train, _INT8_TILES, seed=0)))
    return copy[0] if copy and copy[1] <= _MAX_INT8_ERROR else None


def _earlier_model(name: Path | str, out: Path) -> PatchModel:
    if name != SHIPPED and not Path(name).exists():
        template = "there is no model at {path}: Lobule's own is called {shipped}"
        raise MissingFileError(because("missing_file", template, path=str(name), shipped=SHIPPED))
    model = load_model(None if name == SHIPPED else name)
    check_not_replaced(model.path, out)
    return model


def _model_to_adapt(start_from: Path | str | None, method: str, out: Path) -> PatchModel | None:
    if start_from is None:
        return None
    start = _earlier_model(start_from, out)
    if method not in ("resnet", start.card.method) or start.card.method not in _ADAPTABLE:
        template = "{@from} adapts the shipped model, or another of the methods {methods}"
        raise InputError(because("not_adaptable", template, methods=", ".join(_ADAPTABLE)))
    return start


def _inheriting(card: ModelCard, start: PatchModel | None) -> ModelCard:
    """An adapted model keeps its rule and its close look, unless it finds another thing."""
    if start is None or not (card.has_decision and start.card.has_decision):
        return card
    if card.finding not in ("tumour", start.card.finding):
        return card
    before, close = start.card, start.close_look_anywhere
    rule = replace(before.rule, operating_point=0.5)  # that was fitted to other weights
    return replace(card, finds=before.finds, rule=rule, weight=before.weight, close_look=close)


def _run_key(patches: Patches, split: PatientSplit, settings: tuple[object, ...]) -> str:
    """A checkpoint is resumed for the same pixels, labels, split and settings, and nothing else."""
    parts = (patches.sha256.encode(), split.train.tobytes(), split.validation.tobytes())
    return hashlib.sha256(b"/".join((*parts, repr(settings).encode()))).hexdigest()[:16]
