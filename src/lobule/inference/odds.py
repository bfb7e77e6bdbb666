"""Between probabilities and log odds, without the time that SciPy takes to load."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def log_odds(probability: Any) -> NDArray[Any]:
    within = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(within / (1 - within))


def sigmoid(odds: NDArray[Any]) -> NDArray[Any]:
    return 0.5 + 0.5 * np.tanh(odds / 2)


def softmax(logits: NDArray[Any], axis: int = -1) -> NDArray[Any]:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)
