"""An immunostain's nuclei: which are of the tumour, and how brown each is."""

from dataclasses import replace
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE, STROMAL
from lobule.cells.geometry import area_and_centroid
from lobule.cells.nuclei import DIRECTIONS, Floats, Nuclei
from lobule.ihc.stains import StainColours, colours_of, estimate_colours
from lobule.results.layers import Detections

GRADES = ("negative", "weak", "moderate", "strong")
_FAINTEST_POSITIVE, _HIGHEST_USUAL_LIMIT = 0.1, 0.35
_SHARE_OF_STRONG = 0.18
_MODERATE_FROM, _STRONG_FROM = 0.4, 0.6
_MIN_EPITHELIAL = 0.1
_FAINTEST_NUCLEUS, _SMALLEST_NUCLEUS_UM2 = 0.04, 12
_GREY = (130, 130, 130)
_COLOURS = ((0, 114, 255), (255, 214, 0), (255, 128, 0), (225, 0, 40), _GREY, _GREY)


class StainedNuclei(Detections):
    """A row for each nucleus. An epithelial one has its grade as its class.

    `dab` and `haematoxylin` are optical densities above those of the nucleus's surroundings.
    """

    colours = MappingProxyType(dict(zip((*GRADES, "lymphocyte", "stromal"), _COLOURS, strict=True)))
    measurement_names = ("dab", "haematoxylin", "area_um2")

    @property
    def is_counted(self) -> NDArray[np.bool_]:
        return self.classes < len(GRADES)

    @property
    def is_positive(self) -> NDArray[np.bool_]:
        return self.is_counted & (self.classes > 0)

    def graded(self, positive_from: float) -> "StainedNuclei":
        """The same nuclei under another limit of positivity."""
        limits = np.maximum([positive_from, _MODERATE_FROM, _STRONG_FROM], positive_from)
        grades = np.digitize(self.measured("dab"), limits).astype(np.uint8)
        return replace(self, classes=np.where(self.is_counted, grades, self.classes))

    def usual_limit(self, marker: str) -> float:
        """Under a very strong Ki-67 stain, resting nuclei take on some brown too.

        A receptor's limit never rises, as a weak tumour may lie beside a strong control or duct.
        """
        dab = self.measured("dab")[self.is_counted]
        brown = dab[dab >= _FAINTEST_POSITIVE]
        if marker != "ki67" or not len(brown):
            return _FAINTEST_POSITIVE
        limit = _SHARE_OF_STRONG * float(np.quantile(brown, 0.8))
        return round(min(max(limit, _FAINTEST_POSITIVE), _HIGHEST_USUAL_LIMIT), 3)

    def close_up_weights(self) -> list[NDArray]:
        """Where the positive, weak, negative and left-out nuclei are densest."""
        return [self.is_positive, self.classes == 1, self.classes == 0, ~self.is_counted]


def described(
    nuclei: Nuclei, rgb: NDArray[np.uint8], mpp: float
) -> tuple[NDArray[np.uint8], Floats, Floats]:
    """Classes, probabilities, and area with raw colours, as the stains are not yet known."""
    epithelial, lymphocyte, stromal = nuclei.classes.T[[EPITHELIAL, LYMPHOCYTE, STROMAL]]
    is_counted = epithelial >= _MIN_EPITHELIAL
    classes = np.where(is_counted, 0, len(GRADES) + (stromal > lymphocyte)).astype(np.uint8)
    probability = np.where(is_counted, epithelial, np.maximum(lymphocyte, stromal))
    area, _ = area_and_centroid(nuclei.radii[..., None] * DIRECTIONS * np.float32(mpp))
    return classes, probability, np.c_[area, colours_of(nuclei, rgb)]


def unmixed(raw: Detections) -> tuple[StainedNuclei, StainColours]:
    """From what `described` gave, less what is too faint or small to be a nucleus."""
    area, densities = raw.measurements[:, 0], raw.measurements[:, 1:]
    colours = estimate_colours(densities)
    measurements = np.c_[colours.unmixed(densities)[:, ::-1], area]
    nuclei = StainedNuclei(**vars(raw) | {"measurements": measurements})
    is_plain = np.linalg.norm(densities, axis=1) >= _FAINTEST_NUCLEUS
    return nuclei[is_plain & (area >= _SMALLEST_NUCLEUS_UM2)], colours
