"""Muon (Jordan et al., 2024), which trains a network from nothing in fewer steps than AdamW."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _SQUARES = 0.95, 0.99
_NARROWEST = 16


class Muon(torch.optim.Optimizer):
    """Convolutions take orthogonal steps as long as Adam's; all else takes Adam's.

    PyTorch's own takes matrices alone.
    """

    def __init__(self, parameters: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            state, slope = self.state[weight], weight.grad
            if not state:
                state |= {"mean": torch.zeros_like(weight), "square": slope.square()}
            mean = state["mean"].lerp_(slope, 1 - _MOMENTUM)
            if weight.ndim == 4 and min(weight.shape[:2]) >= _NARROWEST:
                matrix = slope.lerp(mean, _MOMENTUM).flatten(1)
                step = _orthogonal(matrix).view(weight.shape) * 0.2 * max(matrix.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
            else:
                step = mean / (state["square"].lerp_(slope.square(), 1 - _SQUARES).sqrt() + 1e-8)
            weight.sub_(step, alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Nearly so, by five steps of Newton and Schulz."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
