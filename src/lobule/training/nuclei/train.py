"""Train the network that finds nuclei, or adapt one, and save it with its card."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lobule.cells.model import NucleusModel, load_nucleus_model
from lobule.cells.nuclei import CLASSES
from lobule.core.errors import InputError
from lobule.core.extras import require
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because
from lobule.datasets.dataset import patient_key
from lobule.datasets.splits import ROLES, read_roles, split_patients
from lobule.evaluation.estimate import Estimate
from lobule.inference.card import SHIPPED, ModelCard
from lobule.inference.saving import check_destination, save_model
from lobule.training.nuclei.annotations import UNKNOWN
from lobule.training.nuclei.calibration import best_threshold, int8_copy, tallied
from lobule.training.nuclei.crops import CROP_PX
from lobule.training.nuclei.fields import MPP, AnnotatedField, find_annotated, read_fields
from lobule.training.nuclei.scoring import scores_of, why_no_gain
from lobule.training.nuclei.teaching import with_classes, with_outlines
from lobule.training.run import (
    LIMITS,
    Epoch,
    TrainingRun,
    check_counts,
    check_not_replaced,
    work_folder,
)

Parts = dict[str, list[AnnotatedField]]


@dataclass(frozen=True)
class TrainedNuclei:
    path: Path
    card: ModelCard
    scores: dict[str, dict[str, Estimate]]
    """By what was scored: "validation", "test", or either ", before adapting"."""
    history: list[Epoch]
    notes: tuple[str, ...]
    objection: str | None
    """Why it is not recommended in place of the shipped model or its source, if it is not."""


def train_nuclei(
    data: Path | str,
    out: Path | str,
    *,
    epochs: int | None = None,
    start_from: Path | str | None = None,
    teacher: Path | str | None = None,
    splits: Path | str | None = None,
    mpp: float | None = None,
    unmarked: Sequence[AnnotatedField] = (),
    independent: bool = False,
    weights: Path | str | None = None,
    seed: int = 0,
    progress: Progress = silent,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> TrainedNuclei:
    """Train on pictures whose nuclei are marked, split by patient. The same call resumes.

    `teacher` is a model that outlines the nuclei that have only a dot. When adapting, the model
    to adapt does so unless another is named. With `unmarked`, which are fields that the teacher
    labelled, the network is a narrow one for both H&E and immunostains, as the shipped one is.
    """
    require("train", "Training")
    check_counts(seed, epochs)
    out = Path(out).resolve()
    check_destination(out)
    start = _earlier(start_from, out)
    outliner = _earlier(teacher, out) or start
    dataset = find_annotated(Path(data), independent)
    roles = read_roles(Path(splits)) if splits else None
    if roles is not None:
        dataset = dataset.only(roles, *ROLES)
    fields: list[AnnotatedField] = []
    for done, item in enumerate(dataset.items):
        progress("Reading pictures", done, len(dataset.items))
        fields += read_fields(dataset.folder, item, mpp)
    parts = _split(fields, roles, seed)
    _check_annotations(parts["train"], start, outliner)
    card = ModelCard(
        name=out.name.removesuffix(".onnx"), task="nuclei", method="nuclei", mpp=MPP,
        tile_px=CROP_PX, classes=CLASSES, finds="nuclei", limits=LIMITS,
        data=_described(parts, start, outliner) | {"seed": seed},
    )  # fmt: skip

    from lobule.training.nuclei.fitting import fit_network

    with work_folder(out) as work:
        checkpoints = work / _run_key(parts, (epochs, str(weights), card.data, len(unmarked)))
        run = TrainingRun(epochs, seed, weights, checkpoints, progress, on_epoch)
        taught = [with_outlines(one, outliner) if outliner else one for one in parts["train"]]
        if outliner and unmarked:
            taught = [*(with_classes(field, outliner) for field in taught), *unmarked]
        network, history = fit_network(taught, parts["validation"], start, run, bool(unmarked))
        model = load_nucleus_model(save_model(checkpoints / "exported", network, card))
        card = replace(card, threshold=best_threshold(model, parts["validation"]))
        int8 = int8_copy(replace(model, card=card), parts["train"])
        card = replace(card, int8=int8 is not None, data=card.data | {"epochs": len(history)})
        # Scored as it is run, so that the card's figures are those that users get.
        model = load_nucleus_model(save_model(checkpoints / "finished", network, card, int8))
        tallies = {role: tallied(model, parts[role]) for role in ROLES[:0:-1] if parts[role]}
        role = next(iter(tallies))
        before = tallied(start or load_nucleus_model(None), parts[role])
        baseline = "the model that it started from" if start else "the shipped model"
        objection = why_no_gain(tallies[role], before, baseline)
        if start:
            tallies = {f"{role}, before adapting": before} | tallies
        scores = {name: scores_of(own) for name, own in tallies.items()}
        card = replace(card, scores=msgspec.to_builtins(scores))
        save_model(out, network, card, int8, [Path(data)])
        shutil.rmtree(checkpoints)
    return TrainedNuclei(out, card, scores, history, dataset.notes, objection)


def _earlier(name: Path | str | None, out: Path) -> NucleusModel | None:
    if name is None:
        return None
    model = load_nucleus_model(None if name == SHIPPED else name)
    check_not_replaced(model.path, out)
    return model


def _split(fields: Sequence[AnnotatedField], roles: dict[str, str] | None, seed: int) -> Parts:
    patients = [patient_key(field.patient) for field in fields]
    by_field = np.array([roles[name] for name in patients]) if roles else None
    split = split_patients(np.zeros(len(fields), np.intp), np.array(patients), by_field, seed=seed)
    parts = {role: [fields[at] for at in rows] for role, rows in vars(split).items()}
    if not all(any(len(field.centres) for field in parts[role]) for role in ROLES[:2]):
        raise InputError("training and validation each need a patient with marked nuclei")
    return parts


def _check_annotations(
    train: Sequence[AnnotatedField], start: NucleusModel | None, outliner: NucleusModel | None
) -> None:
    """A network that never saw an outline or a class would still answer, with nonsense."""
    classes = set(np.concatenate([field.classes for field in train]).tolist())
    missing = [name for place, name in enumerate(CLASSES) if place not in classes]
    if missing and not start:
        template = "no training nucleus is {name}: mark some, or adapt with {@from} shipped"
        raise InputError(because("marks_missing", template, name=missing[0]))
    if not (outliner or any(field.is_outlined.any() for field in train)):
        template = "no training nucleus has an outline: draw some, or give {@teacher} shipped"
        raise InputError(because("marks_missing", template))


def _described(
    parts: Parts, start: NucleusModel | None, outliner: NucleusModel | None
) -> dict[str, Any]:
    facts: dict[str, Any] = {"source": "the user's own"}
    for role, fields in parts.items():
        facts[role] = {
            "patients": len({field.patient for field in fields}),
            "nuclei": sum(len(field.centres) for field in fields),
            "with_class": sum(int((field.classes != UNKNOWN).sum()) for field in fields),
            "outlined": sum(int(field.is_outlined.sum()) for field in fields),
        }
    for key, model in (("adapted_from", start), ("dots_outlined_by", outliner)):
        if model:
            facts[key] = {"name": model.card.name, "sha256": model.record.sha256}
    return facts


def _run_key(parts: Parts, settings: tuple[object, ...]) -> str:
    """A checkpoint is resumed for the same pixels, marks, split and settings, and nothing else."""
    checksum = hashlib.sha256(repr(settings).encode())
    for field in (*parts["train"], *parts["validation"]):
        for values in (field.pixels, field.centres, field.classes, field.outlines):
            checksum.update(values.tobytes())
    return checksum.hexdigest()[:16]
