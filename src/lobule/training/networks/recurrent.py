"""The recurrent ensemble of Das and Mohanty (2022), each fitted part as a layer for export."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

CELLS: dict[str, Callable[[int, int], nn.Module]] = {
    "RNN": partial(nn.RNN, nonlinearity="relu"), "LSTM": nn.LSTM, "GRU": nn.GRU
}  # fmt: skip
VIEWS = 8
# The sequence is of 4 x 5 squares of the tile, each of 5 x 5 values.
_DOWN, _ACROSS, _SQUARE = 4, 5, 5
VALUES = _DOWN * _ACROSS * _SQUARE**2


def _fixed(values: Any) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float32), requires_grad=False)


def grey_rows(tiles: Tensor) -> Tensor:
    """Each tile as one row of (x - mean) / (max - min), in ITU-R 601 grey."""
    grey = (tiles * tiles.new_tensor([0.299, 0.587, 0.114]).view(3, 1, 1)).sum(1).flatten(1)
    span = grey.amax(1, keepdim=True) - grey.amin(1, keepdim=True)
    return (grey - grey.mean(1, keepdim=True)) / span.clamp(min=1e-6) * (span > 1e-6)


def by_place(components: Any) -> Any:
    """The same components, rotated so that each value stands for one spot of the tile.

    Lengths and angles stay as they were. A component's sign only says where a pattern lies, so
    the components themselves leave a network little to share between its steps.
    """
    axes = torch.tensor(components, dtype=torch.float32)
    side = round(axes.shape[1] ** 0.5)
    grid = (_DOWN * _SQUARE, _ACROSS * _SQUARE)
    spots = F.interpolate(axes.view(-1, 1, side, side), grid, mode="bilinear", antialias=True)
    in_squares = spots.view(-1, _DOWN, _SQUARE, _ACROSS, _SQUARE).transpose(2, 3).flatten(1)
    left, _, right = torch.linalg.svd(in_squares, full_matrices=False)
    return ((left @ right).T @ axes).numpy()


class Projection(nn.Module):
    """A fitted `CosineKernelPCA`, from tiles to the components of each turn and mirror image."""

    def __init__(self, mean: Any, components: Any) -> None:
        super().__init__()
        self.mean, self.components = _fixed(mean), _fixed(components)
        self.side = round(len(mean) ** 0.5)

    def forward(self, tiles: Tensor) -> Tensor:
        views = F.normalize(grey_rows(tiles)).view(-1, 1, self.side, self.side)
        views = torch.cat([views, views.transpose(2, 3)], 1)
        for axis in (2, 3):
            views = torch.cat([views, views.flip(axis)], 1)
        return F.linear(views.flatten(2) - self.mean, self.components)


def one_view(rows: Tensor) -> Tensor:
    """Each row in one of its views, at random."""
    return rows[torch.arange(len(rows)), torch.randint(VIEWS, (len(rows),))][:, None]


class Recurrent(nn.Module):
    """Hidden layers of 32 and 64. It gives the logarithm of its mean answer over the views."""

    def __init__(self, cell: str, classes: int) -> None:
        super().__init__()
        self.first = CELLS[cell](_SQUARE**2, 32)
        self.second = CELLS[cell](32, 64)
        self.head = nn.Linear(64, classes)

    def forward(self, rows: Tensor) -> Tensor:
        # The rows have about unit length; this gives their values about unit size.
        sequence = (rows.float() * VALUES**0.5).view(-1, _DOWN * _ACROSS, _SQUARE**2)
        hidden = self.second(self.first(sequence.transpose(0, 1))[0])[0]
        by_view = self.head(hidden[-1]).softmax(1).view(-1, rows.shape[1], self.head.out_features)
        return (by_view.mean(1) + 1e-12).log()


class MemberOutputs(nn.Module):
    """The networks' probabilities, side by side."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.cat([network(rows).softmax(1) for network in self.networks], 1)


class CategoryChoice(nn.Module):
    """A fitted `FuzzyARTMAP`. A class's logit is the best choice value among its categories."""

    def __init__(self, artmap: Any, classes: int) -> None:
        super().__init__()
        owners = artmap.classes_[artmap.category_classes_]
        self.categories = _fixed(artmap.weights_)
        self.membership = _fixed(owners == np.arange(classes)[:, None])
        self.low, self.span = _fixed(artmap.low_), _fixed(artmap.span_)
        self.alpha, self.sharpness = artmap.alpha, artmap.sharpness

    def forward(self, opinions: Tensor) -> Tensor:
        scaled = (opinions - self.low) / self.span
        coded = torch.cat([scaled, 1 - scaled], 1)
        overlap = torch.minimum(coded[:, None], self.categories).sum(2)
        choice = overlap / (self.alpha + self.categories.sum(1))
        return self.sharpness * (choice[:, None] * self.membership).amax(2)
