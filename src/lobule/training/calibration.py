"""Turning logits into probabilities that can be taken at their word, and choosing a threshold."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from lobule.datasets.splits import Indices
from lobule.inference.model import turned
from lobule.training.loop import as_input
from lobule.training.networks.dense import DenseResNet
from lobule.training.rows import Rows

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
def view_logits(network: nn.Module, tiles: Rows, indices: Indices, views: int) -> Tensor:
    """Logits by view, tile and class."""
    network.eval()
    blocks = [
        torch.stack([network(as_input(turned(block, view))) for view in range(views)])
        for block in tiles.blocks(indices)
    ]
    return torch.cat(blocks, 1)


def calibrate(network: nn.Module, logits: Tensor, labels: NDArray[np.intp]) -> Calibrated:
    """Fit the mean over the views, since that is what is reported."""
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
