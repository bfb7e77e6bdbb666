"""Samplers: which tiles an epoch shows, and in what order."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from lobule.datasets.splits import Indices
from lobule.training.patches import Patches

Sampler = Callable[[], Indices]
"""One epoch's tiles, from PyTorch's global generator."""

EPOCH_TILES = 4096
_MAX_REPEATS = 4


def _group_sizes(*keys: NDArray) -> tuple[NDArray, NDArray]:
    _, groups, counts = np.unique(keys, axis=1, return_inverse=True, return_counts=True)
    return groups, counts[groups]


def by_patient(patches: Patches, indices: Indices) -> NDArray[np.float64]:
    """Weights under which a patient of many tiles does not drown out one of few."""
    return _group_sizes(patches.patients[indices], patches.labels[indices])[1] ** -0.5


def balanced(patches: Patches, indices: Indices) -> NDArray[np.float64]:
    """Weights by patient, under which each class counts alike, and within it each source."""
    weights, labels = by_patient(patches, indices), patches.labels[indices]
    for groups in (_group_sizes(labels, patches.sources[indices])[0], labels):
        weights /= np.bincount(groups, weights)[groups]
    return weights


def _choose(indices: Indices, weights: NDArray, count: int) -> Indices:
    return indices[torch.multinomial(torch.from_numpy(weights), count, replacement=True).numpy()]


def evenly(patches: Patches, indices: Indices) -> Sampler:
    weights, count = balanced(patches, indices), min(EPOCH_TILES, _MAX_REPEATS * len(indices))
    return lambda: _choose(indices, weights, count)


def in_fours(patches: Patches, indices: Indices) -> Sampler:
    """A sampler of every tile once, in fours of one patient. Repeats fill a patient's last four."""
    patients = patches.patients[indices]
    own = [indices[patients == patient] for patient in np.unique(patients)]

    def sample() -> Indices:
        shuffled = (tiles[torch.randperm(len(tiles)).numpy()] for tiles in own)
        fours = np.concatenate([np.resize(tiles, (-(-len(tiles) // 4), 4)) for tiles in shuffled])
        return fours[torch.randperm(len(fours)).numpy()]

    return sample
