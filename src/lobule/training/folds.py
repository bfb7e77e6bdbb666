"""Cross-validation: every patient, or every source, is scored by a network that never met it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.datasets.splits import Indices, PatientSplit, repeated_folds, source_folds
from lobule.training.calibration import view_logits
from lobule.training.methods import Fitted
from lobule.training.patches import Patches
from lobule.training.run import TrainingRun

Fit = Callable[[Patches, PatientSplit, TrainingRun], Fitted]


def held_out_logits(
    fit: Fit, patches: Patches, indices: Indices, parts: list[Indices], run: TrainingRun
) -> tuple[Indices, Tensor]:
    """The tiles that were held out, in order, and their logits by view, tile and class."""
    logits = []
    for number, held in enumerate(parts, 1):
        split = PatientSplit(np.setdiff1d(indices, held), held, held[:0])
        fitted = fit(patches, split, replace(run, checkpoints=run.checkpoints / f"fold-{number}"))
        logits.append(view_logits(fitted.network, patches.tiles, held, views=1))
    everything = np.concatenate(parts)
    order = np.argsort(everything)
    return everything[order], torch.cat(logits, 1)[:, order]


def folds_of(patches: Patches, indices: Indices, folds: int | str, seed: int) -> list[Indices]:
    """The tiles that each fold holds out. `folds` is their number, or else they go by source."""
    labels, patients = patches.labels[indices], patches.patients[indices]
    if isinstance(folds, int):
        splits = repeated_folds(labels, patients, folds=min(folds, len(set(patients))), seed=seed)
    else:
        splits = source_folds(labels, patients, patches.sources[indices])
    if len(splits) < 2 or any(set(labels[split.train]) != set(labels) for split in splits):
        template = (
            "{@folds} needs every class among the patients who are left to train each fold; "
            "by source, it needs a manifest's column source, and two sources with both classes"
        )
        raise InputError(because("too_few_for_folds", template))
    return [indices[split.test] for split in splits]
