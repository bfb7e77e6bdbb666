"""What follows training: calibration, the threshold and export."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lobule.core.progress import Progress
from lobule.datasets.splits import Indices, subsample
from lobule.evaluation.scores import Scores, score
from lobule.training.calibration import calibrate, choose_threshold, view_logits
from lobule.training.drawing import balanced
from lobule.training.export import to_onnx
from lobule.training.loop import outputs
from lobule.training.methods import Fitted
from lobule.training.networks.dense import CELL_PX, DenseResNet
from lobule.training.patches import Patches

MOST_CALIBRATION_TILES = 20_000


@dataclass(frozen=True)
class Finished:
    network: bytes
    threshold: float
    cell_px: int | None
    probabilities: NDArray[np.float32]
    """Of the held-out tiles, once calibrated."""


def validation_logits(
    fitted: Fitted, patches: Patches, validation: Indices, progress: Progress
) -> tuple[Indices, Tensor]:
    progress("Calibrating", 0, 1)
    held = subsample(validation, MOST_CALIBRATION_TILES, seed=0)
    return held, view_logits(fitted.network, patches.tiles, held, fitted.views)


def finish(
    fitted: Fitted, patches: Patches, held: Indices, logits: Tensor, tumour: tuple[str, ...]
) -> Finished:
    """Calibrate and choose the threshold on the logits of held-out tiles, and export."""
    fitting = np.arange(len(held))
    if fitted.is_balanced:  # its sets' share of carcinoma says nothing of a slide's
        weights = balanced(patches, held)
        fitting = np.random.default_rng(0).choice(fitting, len(held), p=weights / weights.sum())
    labels, is_tumour = patches.labels[held[fitting]], np.isin(patches.classes, tumour)
    model = calibrate(fitted.network, logits[:, fitting], labels)
    with torch.no_grad():
        by_class = model.probabilities(logits).mean(0).numpy()
    threshold = choose_threshold(is_tumour[labels], by_class[fitting][:, is_tumour].sum(1))
    cell_px = CELL_PX if isinstance(fitted.network, DenseResNet) else None
    return Finished(to_onnx(model, patches.tiles.shape[0], cell_px), threshold, cell_px, by_class)


def member_scores(
    fitted: Fitted, patches: Patches, indices: Indices, tumour: tuple[str, ...]
) -> dict[str, Scores]:
    """Each network of an ensemble on its own, uncalibrated and at a threshold of a half."""
    is_tumour = np.isin(patches.classes, tumour)
    return {
        name: score(
            is_tumour[patches.labels[indices]],
            outputs(member, patches.tiles, indices)
            .softmax(1)
            .numpy()[:, is_tumour]
            .sum(1)
            .clip(0, 1),
            groups=patches.patients[indices],
        )
        for name, member in fitted.members.items()
    }
