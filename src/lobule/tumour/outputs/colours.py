"""The colours of classes, and the heat map's. Those run from blue through orange to yellow and grow
lighter all the way, so they keep their order under every colour blindness and in grey."""

from colorsys import hsv_to_rgb
from itertools import chain, count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobule.inference.card import Classes

Colour = tuple[int, int, int]
HEAT_STOPS = ((20, 60, 160), (50, 125, 205), (235, 125, 45), (252, 175, 30), (255, 232, 40))
"""The colours of probabilities 0, 0.25, 0.5, 0.75 and 1."""
_WARM = ((255, 170, 0), (225, 45, 35), (250, 235, 60), (235, 110, 190))
_COOL = ((40, 130, 255), (0, 190, 130), (130, 220, 250), (150, 110, 235))
_GOLDEN_TURN = 0.618


def class_colours(model: Classes) -> dict[str, Colour]:
    """A colour for each class. With a tumour decision, tumour is warm and other tissue is cool."""
    hues = (hsv_to_rgb(0.22 + number * _GOLDEN_TURN, 0.6, 0.8) for number in count())
    spare = ((int(255 * red), int(255 * green), int(255 * blue)) for red, green, blue in hues)
    warm, cool = chain(_WARM, spare), chain(_COOL, spare)
    return {
        name: next(
            warm if (name in model.tumour_classes if model.has_decision else at % 2) else cool
        )
        for at, name in enumerate(model.classes)
    }


def heat_rgb(probabilities: ArrayLike) -> NDArray[np.uint8]:
    """The colour of each probability, in the viewer and the overlay alike."""
    values, places = np.nan_to_num(probabilities), np.linspace(0, 1, len(HEAT_STOPS))
    channels = [np.interp(values, places, channel) for channel in np.transpose(HEAT_STOPS)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
