"""The colour of each nucleus, and how much of it is DAB and how much haematoxylin.

Optical densities are in logarithms to base 10, and stains are unit vectors, as in QuPath.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobule.cells.measures import pixels_along_rays
from lobule.cells.nuclei import Floats, Nuclei
from lobule.tissue.illumination import GLASS

Colour = tuple[float, float, float]

_DENSITY = -np.log10(np.arange(256).clip(4) / GLASS).astype(np.float32)
_INSIDE = np.array([0.3, 0.55, 0.75], np.float32)
_AROUND = np.array([1.35, 1.7], np.float32)
# Ruifrok and Johnston (2001).
_HAEMATOXYLIN, _DAB = (0.650, 0.704, 0.286), (0.269, 0.568, 0.778)
_FEWEST_EXAMPLES = 10
_MOST_EXAMPLES = 20_000


@dataclass(frozen=True)
class StainColours:
    """The optical density of each stain in red, green and blue light."""

    haematoxylin: Colour = _HAEMATOXYLIN
    dab: Colour = _DAB

    def unmixed(self, densities: NDArray) -> Floats:
        """The haematoxylin and the DAB that best explain each colour."""
        return densities @ np.linalg.pinv([self.haematoxylin, self.dab]).astype(np.float32)


def colours_of(nuclei: Nuclei, rgb: NDArray[np.uint8]) -> Floats:
    """Each one's density in red, green and blue, less that of the paler half of its surroundings.

    That cancels the lamp and any cast, and a brown neighbour lies in the darker half.
    """
    inside, around = (
        _DENSITY[pixels_along_rays(nuclei, rgb, rings)].reshape(-1, nuclei.radii.shape[1] * n, 3)
        for rings, n in ((_INSIDE, len(_INSIDE)), (_AROUND, len(_AROUND)))
    )
    darkness = around.sum(axis=2)
    is_pale = darkness <= np.sort(darkness)[:, [darkness.shape[1] // 2]]
    paler = np.einsum("np,npc->nc", is_pale / is_pale.sum(axis=1, keepdims=True), around)
    return (inside.mean(axis=1) - paler).astype(np.float32)


def estimate_colours(densities: Floats) -> StainColours:
    """From nuclei that plainly have one stain. Without enough of them, it has its usual colour."""
    densities = densities[:: 1 + len(densities) // _MOST_EXAMPLES]
    depth = np.linalg.norm(densities, axis=1)
    # The faintest are mostly noise, and the darkest have lost their colour.
    directions = (densities / depth.clip(1e-6)[:, None])[(depth > 0.06) & (depth < 1.3)]
    brownness = directions[:, 2] - directions[:, 0]

    def usual(is_plain: NDArray[np.bool_], otherwise: Colour) -> Colour:
        if is_plain.sum() < _FEWEST_EXAMPLES:
            return otherwise
        middle = np.median(directions[is_plain], axis=0).astype(float)
        red, green, blue = (middle / np.linalg.norm(middle)).round(4).tolist()
        return red, green, blue

    return StainColours(usual(brownness < -0.25, _HAEMATOXYLIN), usual(brownness > 0.25, _DAB))
