"""The heat map's colours. They run from blue through orange to yellow and grow lighter all the
way, so they keep their order under every colour blindness and in grey."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

HEAT_STOPS = ((20, 60, 160), (50, 125, 205), (235, 125, 45), (252, 175, 30), (255, 232, 40))
"""The colours of probabilities 0, 0.25, 0.5, 0.75 and 1."""


def heat_rgb(probabilities: ArrayLike) -> NDArray[np.uint8]:
    """The colour of each probability, in the viewer and the overlay alike."""
    values, places = np.nan_to_num(probabilities), np.linspace(0, 1, len(HEAT_STOPS))
    channels = [np.interp(values, places, channel) for channel in np.transpose(HEAT_STOPS)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
