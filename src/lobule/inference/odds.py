"""Log-odds that stay finite."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit

_MARGIN = 1e-6


def log_odds(probability: ArrayLike) -> NDArray[np.float64]:
    """The logit of a probability that is first kept a millionth away from 0 and 1."""
    return logit(np.clip(np.asarray(probability, float), _MARGIN, 1 - _MARGIN))
