"""What follows training: calibration, the threshold and export."""

from dataclasses import dataclass

import numpy as np
import torch

from lobule.core.progress import Progress
from lobule.evaluation.scores import Scores, score
from lobule.training.calibration import calibrate, choose_threshold, view_logits
from lobule.training.export import to_onnx
from lobule.training.loop import outputs
from lobule.training.methods import Fitted
from lobule.training.patches import Patches
from lobule.training.rows import Indices
from lobule.training.splitting import thin

MOST_CALIBRATION_TILES = 20_000


@dataclass(frozen=True)
class Finished:
    network: bytes
    threshold: float


def finish(
    fitted: Fitted,
    patches: Patches,
    validation: Indices,
    tumour: tuple[str, ...],
    progress: Progress,
) -> Finished:
    """Calibrate and choose the threshold on validation patients, and export."""
    progress("Calibrating", 0, 1)
    validation = thin(validation, MOST_CALIBRATION_TILES, seed=0)
    labels, is_tumour = patches.labels[validation], np.isin(patches.classes, tumour)
    logits = view_logits(fitted.network, patches.tiles, validation, fitted.views)
    model = calibrate(fitted.network, logits, labels)
    with torch.no_grad():
        probabilities = model.probabilities(logits).mean(0).numpy()[:, is_tumour].sum(1)
    threshold = choose_threshold(is_tumour[labels], probabilities)
    return Finished(to_onnx(model, patches.tiles.shape[0]), threshold)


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
