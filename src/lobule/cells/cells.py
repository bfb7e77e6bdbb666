"""A slide's nuclei, classed and measured."""

from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from lobule.cells.measures import measure
from lobule.cells.nuclei import CLASSES, Floats, Nuclei
from lobule.cytology.columns.nuclei import MEASUREMENTS
from lobule.results.layers import Detections

LYMPHOCYTE, EPITHELIAL, STROMAL = range(len(CLASSES))
# They differ from the stain's, and from each other under colour blindness.
_COLOURS = ((0, 114, 255), (255, 214, 0), (0, 190, 120))


class Cells(Detections):
    """A row for each nucleus: its centroid in level-0 pixels, class, measurements and outline."""

    colours = MappingProxyType(dict(zip(CLASSES, _COLOURS, strict=True)))
    measurement_names = MEASUREMENTS
    shown_first = ("area_um2",)

    def close_up_weights(self) -> list[NDArray]:
        """Where each class is densest, and then where the epithelial nuclei are largest."""
        densest = [self.classes == one for one in (EPITHELIAL, LYMPHOCYTE, STROMAL)]
        return [*densest, densest[0] * self.measured("area_um2") ** 2]


def described(
    nuclei: Nuclei, rgb: NDArray[np.uint8], mpp: float
) -> tuple[NDArray[np.uint8], Floats, Floats]:
    """The classes, their probabilities and the measurements."""
    classes = nuclei.classes.argmax(axis=1).astype(np.uint8)
    return classes, nuclei.classes.max(axis=1), measure(nuclei, rgb, mpp)
