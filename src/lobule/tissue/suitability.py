"""What stain a picture shows, if it shows tissue at all, and whether that is in focus."""

from collections.abc import Collection
from enum import Enum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lobule.core.reasons import Reason, because
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.tissue.dots import Dots
from lobule.tissue.illumination import GLASS
from lobule.tissue.morphology import Mask, window_sum
from lobule.tissue.overview import DOT_PX, Overview
from lobule.tissue.stain_classifier import PATCH_PX, Kind, kind_probabilities

_MIN_DOTS = 12
_PATCHES = 64
_CLOSE_UPS, _CLOSE_UP_MPP = 24, 2.0
_MIN_H_AND_E, _DOUBTFUL_H_AND_E, _MIN_CLOSE_UP_H_AND_E = 0.5, 0.25, 0.9
_MIN_SHARP = 0.25
_SURELY = 0.8
_MAX_EOSIN = 0.25


class Stain(Enum):
    """What a picture's colours and patterns show it to be."""

    H_AND_E = "H&E"
    IMMUNOSTAIN = "an immunostain"
    BLANK = "blank"
    GREYSCALE = "greyscale"
    OTHER_COLOURS = "of other colours"
    PHOTOGRAPH = "an ordinary photograph or a drawing"
    NOISE = "noise or tinted grey"


BLURRED = because("blurred", "too blurred: the picture has almost no fine detail")
_STAIN_OF_KIND = {
    Kind.IMMUNOSTAIN: Stain.IMMUNOSTAIN,
    Kind.PHOTOGRAPH: Stain.PHOTOGRAPH,
    Kind.NOISE: Stain.NOISE,
}
_SEEN = {
    Stain.H_AND_E: ("h_and_e", "it has the pinks and purples of H&E"),
    Stain.IMMUNOSTAIN: (
        "immunostain",
        "it is brown and blue without eosin's pink, as an immunostain is",
    ),
    Stain.GREYSCALE: ("greyscale", "the picture is greyscale"),
    Stain.OTHER_COLOURS: ("colours", "its colours are not those of that stain"),
    Stain.PHOTOGRAPH: (
        "photograph",
        "it looks like an ordinary photograph or a drawing, and not tissue",
    ),
    Stain.NOISE: ("noise", "it looks like noise or tinted grey, and not tissue"),
}


def why_wrong_stain(found: Stain, wanted: Collection[Stain]) -> Reason | None:
    """Why an analysis that knows only the `wanted` stains should refuse this one, if it should."""
    if found in wanted:
        return None
    if found is Stain.BLANK:
        return because("blank", "no stained tissue: the picture is blank, or nearly so")
    code, seen = _SEEN[found]
    return because(code, f"not {' or '.join(stain.value for stain in wanted)}: {seen}")


def is_blurred(dots: Dots) -> bool:
    """Whether there is tissue, and too little of it has any fine detail."""
    stained, sharp = dots.stained.sum(), (dots.stained & dots.sharp).sum()
    return bool(stained >= _MIN_DOTS and sharp < _MIN_SHARP * stained)


def stain_of(overview: Overview, dots: Dots, counterstained: bool = False) -> Stain:
    """It is judged on the tissue that is in focus, if there is enough of that."""
    among = dots.stained if is_blurred(dots) else dots.stained & dots.sharp
    if counterstained and dots.stained.sum() >= _MIN_DOTS:
        return _counterstain(overview, among)
    return _stain(overview, dots, among, _MIN_H_AND_E)


def stain_at_any_scale(overview: Overview, dots: Dots) -> Stain:
    """For an overview whose scale is a guess. In doubt, it is H&E."""
    return _stain(overview, dots, dots.stained, _DOUBTFUL_H_AND_E)


def _stain(overview: Overview, dots: Dots, among: Mask, min_h_and_e: float) -> Stain:
    if dots.stained.sum() < _MIN_DOTS:
        return _without_tissue(overview)
    kinds = _kinds(overview, among)
    if kinds[Kind.H_AND_E] + kinds[Kind.BLURRED_H_AND_E] >= min_h_and_e:
        return Stain.H_AND_E
    kind = max(_STAIN_OF_KIND, key=lambda kind: kinds[kind])
    is_in_doubt = kind is Kind.NOISE and kinds[Kind.H_AND_E] >= _DOUBTFUL_H_AND_E
    if is_in_doubt and _is_h_and_e_close_up(overview, among):
        return Stain.H_AND_E
    return _STAIN_OF_KIND[kind]


def _is_h_and_e_close_up(overview: Overview, among: Mask) -> bool:
    """At low power, an even sheet of single cells, as of lobular carcinoma, passes for noise."""
    far = overview.canvas
    near = Canvas(far.slide, max(_CLOSE_UP_MPP, far.slide.require_scale().mpp))
    if near.mpp > far.mpp / 2 or min(near.width, near.height) < PATCH_PX:
        return False
    middles = np.transpose(_spread(overview, among, _CLOSE_UPS)[::-1]) * far.mpp / near.mpp
    corners = (middles - PATCH_PX // 2).clip(0, np.subtract(near.box[2:], PATCH_PX)).astype(int)
    boxes = [Box(left, top, PATCH_PX, PATCH_PX) for left, top in corners.tolist()]
    patches = [overview.illumination.correct(near.read(box).rgb, box, near.box) for box in boxes]
    kinds = kind_probabilities(np.stack(patches)).mean(axis=0)
    return bool(kinds[Kind.H_AND_E] >= _MIN_CLOSE_UP_H_AND_E)


def _counterstain(overview: Overview, among: Mask) -> Stain:
    """A violet haematoxylin alone can pass for H&E with the network, so that must be surer here."""
    if (np.ptp(overview.colour[:, among], axis=0) > 2).mean() < 0.01:
        return Stain.GREYSCALE
    kinds = _kinds(overview, among)
    if kinds[Kind.PHOTOGRAPH] + kinds[Kind.NOISE] >= _SURELY:
        return _STAIN_OF_KIND[max(Kind.PHOTOGRAPH, Kind.NOISE, key=lambda kind: kinds[kind])]
    red, green, blue = -np.log((overview.colour[:, among] + 1.0) / GLASS)
    # Haematoxylin absorbs red about as much as green, and DAB absorbs blue more.
    eosin = np.quantile((green - np.maximum(red, blue)) / (green.clip(0) + 0.1), 0.75)
    h_and_e = kinds[Kind.H_AND_E] + kinds[Kind.BLURRED_H_AND_E]
    is_h_and_e = h_and_e >= _SURELY or eosin > _MAX_EOSIN
    return Stain.H_AND_E if is_h_and_e else Stain.IMMUNOSTAIN


def _without_tissue(overview: Overview) -> Stain:
    colourfulness = np.ptp(overview.colour, axis=0)
    if (colourfulness > 20).mean() > 0.1:
        return Stain.OTHER_COLOURS
    if (colourfulness > 6).mean() < 0.01 and (overview.grain >= 10).mean() > 0.02:
        return Stain.GREYSCALE
    return Stain.BLANK


def _spread(overview: Overview, among: Mask, count: int) -> tuple[NDArray, NDArray]:
    """The rows and columns of pixels that are spread evenly by stain."""
    stain = window_sum((255 - overview.colour.min(axis=0)) * among, 3) * among
    running = np.cumsum(stain, dtype=np.int64)
    chosen = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
    rows, columns = np.divmod(chosen, among.shape[1])
    return rows * DOT_PX + DOT_PX // 2, columns * DOT_PX + DOT_PX // 2


def _kinds(overview: Overview, among: Mask) -> NDArray:
    """The mean probability of each `Kind`, over patches of the overview."""
    rgb = overview.whole
    if min(rgb.shape[:2]) < PATCH_PX:
        short = [(0, max(PATCH_PX - length, 0)) for length in rgb.shape[:2]]
        rgb = np.pad(rgb, (*short, (0, 0)), mode="symmetric")
    tops, lefts = (
        (middles - (PATCH_PX + 1) // 2).clip(0, length - PATCH_PX)
        for middles, length in zip(_spread(overview, among, _PATCHES), rgb.shape, strict=False)
    )
    patches = sliding_window_view(rgb, (PATCH_PX, PATCH_PX, 3))[tops, lefts, 0]
    return kind_probabilities(patches).mean(axis=0)
