"""The one training loop, with a checkpoint after every epoch."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from lobule.core.errors import InputError
from lobule.datasets.splits import Indices
from lobule.training.disk_array import DiskArray
from lobule.training.fitting.checkpoint import restore_checkpoint, save_checkpoint
from lobule.training.fitting.sampler import Sampler
from lobule.training.run import Epoch, TrainingRun

Batch = TypeVar("Batch")
_ADAM_W = partial(torch.optim.AdamW, fused=True)


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch: int
    learning_rate: float
    weight_decay: float = 0.0
    anneal: bool = False
    """Warm the rate up, then lower it along a cosine."""
    average_share: float = 0.0
    """Keep a moving average of the weights over about this share of all steps."""
    patience: int | None = None
    """Keep the epoch of least validation loss, and stop this many epochs after it."""
    augment: Callable[[Tensor], Tensor] | None = None
    mix_share: float = 0.0
    """The share of batches in which a strip of each tile, and of its label, is another's."""
    smoothing: float = 0.0
    """The share of each label that is spread over all classes."""
    cut: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None
    """Puts pieces of the tiles on glass, after a teacher has seen them whole."""
    freeze_statistics: bool = False
    half_precision: bool = False
    optimiser: Callable[..., torch.optim.Optimizer] = _ADAM_W


@dataclass(frozen=True)
class LabelledRows:
    rows: DiskArray
    labels: NDArray[np.intp]
    train: Indices
    validation: Indices
    sample: Sampler | None = None
    """In place of every training row once. DiskArray that it gives side by side share a batch."""
    targets: Callable[[Indices, Tensor], Tensor] | None = None
    """Probabilities to learn in place of the labels, from a batch's rows and augmented inputs."""


def device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def as_input(rows: NDArray[Any]) -> Tensor:
    """Tiles become NCHW from 0 to 1; rows of features stay as they are."""
    batch = torch.from_numpy(np.ascontiguousarray(rows))
    return batch.permute(0, 3, 1, 2).contiguous() / 255 if rows.dtype == np.uint8 else batch


@torch.no_grad()
def outputs(network: nn.Module, rows: DiskArray, indices: Indices) -> Tensor:
    place = next(network.parameters()).device
    network.eval()
    return torch.cat([network(as_input(b).to(place)).float().cpu() for b in rows.blocks(indices)])


class Task(Protocol[Batch]):
    """What a network is to learn. It draws from PyTorch's global generator, seeded each epoch."""

    def batches(self) -> Sequence[Batch]: ...

    def loss(self, network: nn.Module, batch: Batch) -> tuple[Tensor, float]:
        """With the batch's accuracy."""

    def check(self, network: nn.Module) -> tuple[float, float]:
        """Loss and accuracy on the validation patients."""


def fit(
    name: str, network: nn.Module, data: LabelledRows, recipe: Recipe, run: TrainingRun
) -> list[Epoch]:
    return learn(name, network, _Classifying(data, recipe), recipe, run)


def learn(
    name: str, network: nn.Module, task: Task[Any], recipe: Recipe, run: TrainingRun
) -> list[Epoch]:
    """Train `network` in place. A resumed run ends with the weights of an unbroken one."""
    recipe = replace(recipe, epochs=run.epochs or recipe.epochs)
    network.to(device())
    kept = deepcopy(network)
    optimiser = recipe.optimiser(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay
    )
    path = run.checkpoints / f"{name}.safetensors"
    history = restore_checkpoint(path, network, kept, optimiser)
    while len(history) < recipe.epochs and not _has_stalled(history, recipe.patience):
        epoch = len(history)
        torch.manual_seed(run.seed * 100_003 + epoch)
        batches = task.batches()
        steps = len(batches) * recipe.epochs
        _set_training(network, recipe)
        totals = np.zeros(2)
        for step, batch in enumerate(batches, epoch * len(batches)):
            run.progress(f"Training {name}", step, steps)
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * _rate(recipe, step, steps)
            loss, accuracy = task.loss(network, batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            totals += loss.item(), accuracy
            if recipe.average_share:
                _blend(kept, network, 1 / max(1, min(step / 4, recipe.average_share * steps)))
        if not np.isfinite(totals).all():
            raise InputError(f"training {name} diverged in epoch {epoch + 1}: check the weights")
        checked = task.check(kept if recipe.average_share else network)
        mean_loss, accuracy = (totals / len(batches)).tolist()
        history.append(Epoch(name, epoch + 1, mean_loss, accuracy, *checked))
        if not recipe.average_share and (not recipe.patience or _best(history) == len(history)):
            _blend(kept, network, 1)
        save_checkpoint(path, network, kept, optimiser, history)
        run.on_epoch(history[-1])
    network.load_state_dict(kept.state_dict())
    network.cpu().eval()
    return history


@dataclass(frozen=True)
class _Classifying:
    data: LabelledRows
    recipe: Recipe

    def batches(self) -> list[Indices]:
        data = self.data
        order = (
            data.sample() if data.sample else data.train[torch.randperm(len(data.train)).numpy()]
        )
        count = max(1, order.size // self.recipe.batch)
        return [batch.ravel() for batch in np.array_split(order, count)]

    def loss(self, network: nn.Module, batch: Indices) -> tuple[Tensor, float]:
        data, recipe, place = self.data, self.recipe, device()
        inputs = as_input(data.rows.take(batch))
        if recipe.augment:
            inputs = recipe.augment(inputs)
        truth = torch.from_numpy(data.labels[batch]).to(place)
        targets = data.targets(batch, inputs).to(place) if data.targets else truth
        strip = 0.0
        if recipe.mix_share and torch.rand(()) < recipe.mix_share:
            width = round(inputs.shape[-1] * float(torch.empty(()).uniform_(0.2, 0.5)))
            inputs[..., :width] = inputs.roll(1, 0)[..., :width]
            strip = width / inputs.shape[-1]
        shown: tuple[Tensor, ...] = (inputs,)
        weights = torch.ones(len(batch))
        if recipe.cut:
            shown = recipe.cut(inputs)
            weights = (4 * shown[1].mean((1, 2, 3))).clamp(max=1)  # a sliver may miss the lesion
        with half_precision(place, recipe.half_precision):
            logits = network(*(each.to(place) for each in shown)).float()
        own, other = (
            F.cross_entropy(logits, target, label_smoothing=recipe.smoothing, reduction="none")
            for target in (targets, targets.roll(1, 0))
        )
        loss = (torch.lerp(own, other, strip) * weights.to(place)).mean()
        return loss, (logits.argmax(1) == truth).float().mean().item()

    def check(self, network: nn.Module) -> tuple[float, float]:
        with half_precision(device(), self.recipe.half_precision):
            logits = outputs(network, self.data.rows, self.data.validation)
        truth = torch.from_numpy(self.data.labels[self.data.validation])
        accuracy = (logits.argmax(1) == truth).float().mean()
        return F.cross_entropy(logits, truth).item(), accuracy.item()


def half_precision(place: torch.device, wanted: bool = True) -> AbstractContextManager[object]:
    """bfloat16 doubles the speed where the hardware has it, and crawls where it is emulated."""
    if place.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = place.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(place.type, torch.bfloat16, enabled=wanted and native)


def _set_training(network: nn.Module, recipe: Recipe) -> None:
    for module in network.modules():
        module.training = not (recipe.freeze_statistics and isinstance(module, nn.BatchNorm2d))


def _rate(recipe: Recipe, step: int, steps: int) -> float:
    if not recipe.anneal:
        return 1
    return min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


@torch.no_grad()
def _blend(kept: nn.Module, network: nn.Module, share: float) -> None:
    for old, new in zip(kept.state_dict().values(), network.state_dict().values(), strict=True):
        old.lerp_(new, share) if old.is_floating_point() else old.copy_(new)


def _best(history: list[Epoch]) -> int:
    return min(history, key=lambda epoch: epoch.validation_loss).number


def _has_stalled(history: list[Epoch], patience: int | None) -> bool:
    return bool(patience and history and len(history) - _best(history) >= patience)
