"""Fitting the nucleus network: its loss and its recipes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lobule.cells.model import NucleusModel
from lobule.training.fitting.augment import another_microscope
from lobule.training.fitting.export import stored_weights, traced
from lobule.training.fitting.loop import Recipe, as_input, device, half_precision, learn
from lobule.training.fitting.muon import Muon
from lobule.training.fitting.weights import load_into, starting_weights
from lobule.training.networks.nuclei import OWN_LAYERS, NarrowNucleusNetwork, NucleusNetwork
from lobule.training.nuclei.crops import CROP_PX, Crop, random_crop
from lobule.training.nuclei.fields import AnnotatedField
from lobule.training.run import Epoch, TrainingRun

_MIN_BATCHES = 10
_CHECKED_CROPS = 32
_MODEL_LABELLED = 0.4
_CLASS_WEIGHT, _HEAT_WEIGHT, _RAY_WEIGHT = 0.5, 12.0, 3.0


@dataclass(frozen=True)
class FindingNuclei:
    train: Sequence[AnnotatedField]
    validation: Sequence[AnnotatedField]
    recipe: Recipe
    ray_step_px: int
    redraw: bool = False

    def batches(self) -> list[list[AnnotatedField]]:
        """An epoch shows about as many pixels as the fields have."""
        areas = torch.tensor([float(np.count_nonzero(f.pixels[..., 3])) for f in self.train])
        count = max(_MIN_BATCHES, int(areas.sum() / (self.recipe.batch * CROP_PX**2)))
        weights = torch.tensor([_weight(field) for field in self.train])
        drawn = torch.multinomial(weights, count * self.recipe.batch, replacement=True)
        return [[self.train[at] for at in batch] for batch in drawn.view(count, -1).tolist()]

    def loss(self, network: nn.Module, batch: list[AnnotatedField]) -> tuple[Tensor, float]:
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        crops = [random_crop(field, random, self.ray_step_px, self.redraw) for field in batch]
        return _loss(network, crops, self.recipe.augment)

    @torch.no_grad()
    def check(self, network: nn.Module) -> tuple[float, float]:
        random = np.random.default_rng(0)
        order = np.resize(random.permutation(len(self.validation)), _CHECKED_CROPS).tolist()
        crops = [random_crop(self.validation[at], random, self.ray_step_px) for at in order]
        loss, accuracy = _loss(network.eval(), crops, None)
        return loss.item(), accuracy


def _weight(field: AnnotatedField) -> float:
    """By the root, so that small fields, which are the outlined ones, count."""
    return (len(field.centres) + 1) ** 0.5 * (1 if field.strengths is None else _MODEL_LABELLED)


def _loss(
    network: nn.Module, crops: list[Crop], augment: Callable[[Tensor], Tensor] | None
) -> tuple[Tensor, float]:
    place = device()

    def gathered(name: str, join: Callable[..., np.ndarray] = np.concatenate) -> Tensor:
        return torch.from_numpy(join([getattr(crop, name) for crop in crops])).to(place)

    def at(answer: Tensor, name: str) -> Tensor:
        tiles = np.repeat(np.arange(len(crops)), [len(getattr(crop, name)) for crop in crops])
        columns, rows = gathered(name).T
        return answer[torch.from_numpy(tiles).to(place), :, rows, columns].float()

    inputs = as_input(np.stack([crop.pixels for crop in crops]))
    as_stained = [not crop.is_immunostain for crop in crops]
    if augment and any(as_stained):
        inputs[as_stained] = augment(inputs[as_stained])
    with half_precision(place):
        centre, kind, radii = network(inputs.to(place))
    heat = F.binary_cross_entropy_with_logits(
        centre[:, 0].float(), gathered("heat", np.stack), gathered("is_marked", np.stack).float()
    )
    logits, shares = at(kind, "class_places"), gathered("shares")
    classes = shares.argmax(1)
    kinds = F.cross_entropy(logits, shares, reduction="sum", label_smoothing=0.03)
    misfit = (at(radii, "ray_places") - gathered("radii").clamp(min=1).log()).abs().mean(1)
    # The added counts keep a batch with few marks of one sort from weighing them heavily.
    loss = _HEAT_WEIGHT * heat + _CLASS_WEIGHT * kinds / (len(classes) + 100)
    loss = loss + _RAY_WEIGHT * misfit.sum() / (len(misfit) + 100)
    return loss, (logits.argmax(1) == classes).sum().item() / max(1, len(classes))


_IMAGENET = "timm/resnet18.tv_in1k"
_FROM_IMAGENET = Recipe(
    epochs=80, batch=8, learning_rate=1.5e-3, weight_decay=0.05, anneal=True, average_share=0.1,
    augment=another_microscope,
)  # fmt: skip
_FINE_TUNING = replace(_FROM_IMAGENET, epochs=10, learning_rate=3e-4, freeze_statistics=True)
_FOR_A_STUDENT = Recipe(
    epochs=150, batch=16, learning_rate=3e-3, weight_decay=0.1, anneal=True, average_share=0.05,
    augment=another_microscope, optimiser=Muon,
)  # fmt: skip
_SECOND_ROUND = replace(_FOR_A_STUDENT, learning_rate=2e-3)


def fit_network(
    train: Sequence[AnnotatedField],
    validation: Sequence[AnnotatedField],
    start: NucleusModel | None,
    run: TrainingRun,
    is_student: bool = False,
) -> tuple[bytes, list[Epoch]]:
    """Train or fine-tune a nucleus network, and return it as ONNX with its history.

    A student is narrow, starts from nothing or from an earlier student, and also sees its fields
    redrawn.
    """
    torch.manual_seed(run.seed)
    network: NucleusNetwork | NarrowNucleusNetwork
    if start:
        stored, recipe = stored_weights(start.path), _SECOND_ROUND if is_student else _FINE_TUNING
        network = NucleusNetwork() if "conv1.weight" in stored else NarrowNucleusNetwork()
        load_into(network, stored)
    elif is_student:
        network, recipe = NarrowNucleusNetwork(), _FOR_A_STUDENT
    else:
        network, recipe = NucleusNetwork(), _FROM_IMAGENET
        if state := starting_weights(_IMAGENET, run.weights):
            load_into(network, state, OWN_LAYERS)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    task = FindingNuclei(train, validation, recipe, network.ray_step_px, redraw=is_student)
    history = learn("nuclei", network, task, recipe, run)
    return traced(network, 64, ("centre", "kind", "radii"), is_dense=True), history
