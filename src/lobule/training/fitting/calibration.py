"""What follows training: calibration and the threshold, on held-out patients or by folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.reasons import because
from lobule.datasets.splits import Indices, PatientSplit, repeated_folds, source_folds, subsample
from lobule.evaluation.scores import Scores, score
from lobule.inference.model import augmented_view
from lobule.training.disk_array import DiskArray
from lobule.training.fitting.export import to_onnx
from lobule.training.fitting.loop import as_input, outputs
from lobule.training.fitting.methods import Fitted
from lobule.training.fitting.sampler import balanced
from lobule.training.networks.dense import CELL_PX, DenseResNet
from lobule.training.patches import Patches
from lobule.training.run import TrainingRun

_THRESHOLDS = np.arange(5, 96) / 100


class Calibrated(nn.Module):
    """A network under one temperature and a bias for each class.

    It gives a tile's probabilities or, if it is dense, each cell's logits.
    """

    def __init__(self, network: nn.Module, classes: int) -> None:
        super().__init__()
        self.network = network
        self.log_scale = nn.Parameter(torch.zeros(1))
        self.shift = nn.Parameter(torch.zeros(classes))

    def probabilities(self, logits: Tensor) -> Tensor:
        return (logits * self.log_scale.exp() + self.shift).softmax(-1)

    def forward(self, tiles: Tensor) -> Tensor:
        if isinstance(self.network, DenseResNet):
            return self.network.cells(tiles) * self.log_scale.exp() + self.shift[:, None, None]
        return self.probabilities(self.network(tiles))


@torch.no_grad()
def view_logits(network: nn.Module, tiles: DiskArray, indices: Indices, views: int) -> Tensor:
    """Logits by view, tile and class."""
    network.eval()
    blocks = [
        torch.stack([network(as_input(augmented_view(block, view))) for view in range(views)])
        for block in tiles.blocks(indices)
    ]
    return torch.cat(blocks, 1)


def calibrate(network: nn.Module, logits: Tensor, labels: NDArray[np.intp]) -> Calibrated:
    """Fit a temperature and biases to the mean over the views, since that is what is reported."""
    model = Calibrated(network, logits.shape[-1])
    fitted = [model.log_scale, model.shift]

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        vector_to_parameters(torch.tensor(values), fitted)
        right = model.probabilities(logits.double()).mean(0)[np.arange(len(labels)), labels]
        # A weak prior keeps a few, perfectly separated tiles from driving the scale to infinity.
        prior = parameters_to_vector(fitted).square().sum()
        total = (prior - (right + 1e-12).log().sum()) / len(labels)
        return total.item(), torch.cat(torch.autograd.grad(total, fitted)).numpy()

    # Bounded, since an unbounded line search overflows on logits that barely differ.
    bounds = [(-4, 4)] + [(-20, 20)] * logits.shape[-1]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    vector_to_parameters(torch.tensor(best, dtype=torch.float32), fitted)
    return model.eval()


def choose_threshold(is_tumour: NDArray[np.bool_], probabilities: NDArray[np.float32]) -> float:
    """The best sum of balanced accuracy and tumour F1, with soft calls to steady the choice."""
    called = 1 / (1 + np.exp((_THRESHOLDS[:, None] - probabilities) / 0.04))
    hits, alarms = called[:, is_tumour].sum(1), called[:, ~is_tumour].sum(1)
    tumours, others = max(1, int(is_tumour.sum())), max(1, int((~is_tumour).sum()))
    balanced = (hits / tumours + 1 - alarms / others) / 2
    merit = balanced + 2 * hits / (hits + alarms + tumours)
    # For a weak model, F1 is best when everything is called tumour.
    merit[balanced < balanced.max() - 0.1 * abs(balanced.max() - 0.5)] = -1
    return float(_THRESHOLDS[np.argmax(merit)])


MAX_CALIBRATION_TILES = 20_000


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
    held = subsample(validation, MAX_CALIBRATION_TILES, seed=0)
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
    threshold = 0.5
    if is_tumour.any() and not is_tumour.all():
        threshold = choose_threshold(is_tumour[labels], by_class[fitting][:, is_tumour].sum(1))
    cell_px = CELL_PX if isinstance(fitted.network, DenseResNet) else None
    return Finished(to_onnx(model, patches.tiles.shape[0], cell_px), threshold, cell_px, by_class)


def member_scores(
    fitted: Fitted, patches: Patches, indices: Indices, tumour: tuple[str, ...]
) -> dict[str, Scores]:
    """Score each network of an ensemble on its own, uncalibrated and at a threshold of a half."""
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
