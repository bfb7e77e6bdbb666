"""Between probabilities and log odds, without the time that SciPy takes to load."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SUREST = 1e-6


def log_odds(probability: ArrayLike) -> NDArray[np.float64]:
    within = np.clip(np.asarray(probability, float), _SUREST, 1 - _SUREST)
    return np.log(within / (1 - within))


def sigmoid(odds: ArrayLike) -> NDArray[Any]:
    """The inverse of `log_odds`."""
    return 0.5 + 0.5 * np.tanh(np.divide(odds, 2))


def softmax(logits: NDArray[Any]) -> NDArray[Any]:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
