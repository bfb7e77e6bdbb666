"""A tiny network that tells H&E from other pictures, patch by patch, at any scale.

`scripts/fit_picture_check.py` fits it. It runs in NumPy, as a runtime would take longer to start
than this takes to finish.
"""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import softmax

PATCH_PX = 31
WEIGHTS = Path(__file__).parents[1] / "models" / "picture-check.npz"
# Darkness, pink and brown. Colour varies far less than darkness does, so it is magnified.
_OPPONENTS = np.array([[1 / 3, -1.5, -2], [1 / 3, 3, 0], [1 / 3, -1.5, 2]], np.float32)
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 16) / 260)


class Kind(IntEnum):
    H_AND_E = 0
    BLURRED_H_AND_E = 1
    IMMUNOSTAIN = 2
    PHOTOGRAPH = 3
    NOISE = 4


def network_inputs(patches: NDArray[np.uint8]) -> tuple[NDArray, NDArray]:
    """Each patch's pattern, which no lamp changes, and apart from it its colour and contrast."""
    density = _DENSITY[patches].reshape(len(patches), -1, 3) @ _OPPONENTS
    count = density.shape[1]
    colour = np.full((1, count), 1 / count, np.float32) @ density
    density -= colour
    contrast = np.sqrt(np.square(density).mean(axis=(1, 2), keepdims=True)) + np.float32(0.01)
    overall = np.hstack([colour[:, 0], np.log(10 * contrast[:, 0])])
    return (density / contrast).reshape(patches.shape), overall


def kind_probabilities(patches: NDArray[np.uint8]) -> NDArray:
    """Patches x `Kind`."""
    weights = _weights()
    maps, overall = network_inputs(patches)
    for layer in ("first", "second", "third"):
        windows = sliding_window_view(maps, (3, 3), axis=(1, 2))[:, ::2, ::2]
        maps = np.tensordot(windows, weights[f"{layer}.weight"], ((3, 4, 5), (1, 2, 3)))
        maps = np.maximum(maps + weights[f"{layer}.bias"], 0)
    features = np.hstack([maps.mean(axis=(1, 2)), maps.max(axis=(1, 2)), overall])
    hidden = np.maximum(features @ weights["hidden.weight"].T + weights["hidden.bias"], 0)
    return softmax(hidden @ weights["answer.weight"].T + weights["answer.bias"], axis=-1)


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
