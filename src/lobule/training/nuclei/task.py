"""What the nucleus network learns from a batch of crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lobule.cells.nuclei import CLASS_STEP_PX, STEP_PX
from lobule.training.loop import Recipe, as_input, device, half_precision
from lobule.training.nuclei.crops import CROP_PX, Crop, random_crop
from lobule.training.nuclei.field import MarkedField

_FEWEST_BATCHES = 10
_CHECKED_CROPS = 32
_CLASS_WEIGHT, _HEAT_WEIGHT, _RAY_WEIGHT = 0.5, 12.0, 3.0


@dataclass(frozen=True)
class FindingNuclei:
    train: Sequence[MarkedField]
    validation: Sequence[MarkedField]
    recipe: Recipe

    def batches(self) -> list[list[MarkedField]]:
        """An epoch shows about as many pixels as the fields have."""
        areas = torch.tensor([float(np.count_nonzero(f.pixels[..., 3])) for f in self.train])
        count = max(_FEWEST_BATCHES, int(areas.sum() / (self.recipe.batch * CROP_PX**2)))
        # By its side and not its area, so that small fields, which are the outlined ones, count.
        drawn = torch.multinomial(areas.sqrt(), count * self.recipe.batch, replacement=True)
        return [[self.train[at] for at in batch] for batch in drawn.view(count, -1).tolist()]

    def loss(self, network: nn.Module, batch: list[MarkedField]) -> tuple[Tensor, float]:
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        return _loss(network, [random_crop(field, random) for field in batch], self.recipe.augment)

    @torch.no_grad()
    def check(self, network: nn.Module) -> tuple[float, float]:
        random = np.random.default_rng(0)
        order = np.resize(random.permutation(len(self.validation)), _CHECKED_CROPS).tolist()
        fields = [self.validation[at] for at in order]
        loss, accuracy = _loss(network.eval(), [random_crop(f, random) for f in fields], None)
        return loss.item(), accuracy


def _loss(
    network: nn.Module, crops: list[Crop], augment: Callable[[Tensor], Tensor] | None
) -> tuple[Tensor, float]:
    place = device()

    def gathered(name: str, join: Callable[..., np.ndarray] = np.concatenate) -> Tensor:
        return torch.from_numpy(join([getattr(crop, name) for crop in crops])).to(place)

    def at(answer: Tensor, name: str, coarser: int = 1) -> Tensor:
        tiles = np.repeat(np.arange(len(crops)), [len(getattr(crop, name)) for crop in crops])
        columns, rows = (gathered(name) // coarser).T
        return answer[torch.from_numpy(tiles).to(place), :, rows, columns].float()

    inputs = as_input(np.stack([crop.pixels for crop in crops]))
    inputs = (augment(inputs) if augment else inputs).to(place)
    with half_precision(place):
        centre, kind, radii = network(inputs)
    heat = F.binary_cross_entropy_with_logits(
        centre[:, 0].float(), gathered("heat", np.stack), gathered("is_marked", np.stack).float()
    )
    logits, classes = at(kind, "class_places", CLASS_STEP_PX // STEP_PX), gathered("classes")
    kinds = F.cross_entropy(logits, classes, reduction="sum", label_smoothing=0.05)
    misfit = (at(radii, "ray_places") - gathered("radii").clamp(min=1).log()).abs().mean(1)
    # The added counts keep a batch with few marks of one sort from weighing them heavily.
    loss = _HEAT_WEIGHT * heat + _CLASS_WEIGHT * kinds / (len(classes) + 100)
    loss = loss + _RAY_WEIGHT * misfit.sum() / (len(misfit) + 100)
    return loss, (logits.argmax(1) == classes).sum().item() / max(1, len(classes))
