"""Whether a picture shows H&E tissue in focus, and if not, what it shows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lobule.core.reasons import Reason, because
from lobule.tissue.dots import Dots
from lobule.tissue.kinds import PATCH_PX, Kind, kind_probabilities
from lobule.tissue.shapes import Mask, window_sum
from lobule.tissue.survey import DOT_PX, Survey

_FEWEST_DOTS = 12
_PATCHES = 64
_LEAST_H_AND_E = 0.5
_LEAST_SHARP = 0.25

_BLANK = because("blank", "no stained tissue: the picture is blank, or nearly so")
_GREYSCALE = because("greyscale", "not H&E: the picture is greyscale")
_COLOURS = because("colours", "not H&E: its colours are not the pinks and purples of that stain")
_BLURRED = because("blurred", "too blurred: the picture has almost no fine detail")
_NOT_H_AND_E = {
    Kind.IMMUNOSTAIN: because(
        "immunostain", "not H&E: it is brown and blue without eosin's pink, as an immunostain is"
    ),
    Kind.PHOTOGRAPH: because(
        "photograph", "not H&E: it looks like an ordinary photograph or a drawing, and not tissue"
    ),
    Kind.NOISE: because("noise", "not H&E: it looks like noise or tinted grey, and not tissue"),
}


def why_unsuitable(survey: Survey, dots: Dots) -> Reason | None:
    if dots.stained.sum() < _FEWEST_DOTS:
        return _why_unstained(survey) or _BLANK
    sharp = dots.stained & dots.sharp
    if sharp.sum() < _LEAST_SHARP * dots.stained.sum():
        return _BLURRED
    return _why_not_h_and_e(_kinds(survey, sharp), _LEAST_H_AND_E)


def why_surely_not_h_and_e(survey: Survey, dots: Dots) -> Reason | None:
    """What can be said without a scale, which blur cannot."""
    if dots.stained.sum() < _FEWEST_DOTS:
        return _why_unstained(survey)
    return _why_not_h_and_e(_kinds(survey, dots.stained), _LEAST_H_AND_E / 2)


def _why_unstained(survey: Survey) -> Reason | None:
    colourfulness = np.ptp(survey.colour, axis=0)
    if (colourfulness > 20).mean() > 0.1:
        return _COLOURS
    if (colourfulness > 6).mean() < 0.01 and (survey.grain >= 10).mean() > 0.02:
        return _GREYSCALE
    return None


def _why_not_h_and_e(kinds: NDArray, least: float) -> Reason | None:
    if kinds[Kind.H_AND_E] + kinds[Kind.BLURRED_H_AND_E] >= least:
        return None
    return _NOT_H_AND_E[max(_NOT_H_AND_E, key=lambda kind: kinds[kind])]


def _kinds(survey: Survey, among: Mask) -> NDArray:
    """The mean probability of each `Kind`, over patches that are spread evenly by stain."""
    stain = window_sum((255 - survey.colour.min(axis=0)) * among, 3) * among
    running = np.cumsum(stain, dtype=np.int64)
    chosen = np.searchsorted(running, (np.arange(_PATCHES) + 0.5) / _PATCHES * running[-1])
    rgb = survey.whole
    if min(rgb.shape[:2]) < PATCH_PX:
        short = [(0, max(PATCH_PX - length, 0)) for length in rgb.shape[:2]]
        rgb = np.pad(rgb, (*short, (0, 0)), mode="symmetric")
    tops, lefts = (
        (dots * DOT_PX + (DOT_PX - PATCH_PX) // 2).clip(0, length - PATCH_PX)
        for dots, length in zip(np.divmod(chosen, among.shape[1]), rgb.shape, strict=False)
    )
    patches = sliding_window_view(rgb, (PATCH_PX, PATCH_PX, 3))[tops, lefts, 0]
    return kind_probabilities(patches).mean(axis=0)
