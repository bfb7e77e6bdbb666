"""Telling tissue, pale stroma and fat included, from glass, ink and blur."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lobule.tissue.ink import find_marks, hiding_tissue, with_lettering
from lobule.tissue.light import GLASS
from lobule.tissue.shapes import Mask, closed, grown, opened, window_sum
from lobule.tissue.status import Status
from lobule.tissue.survey import Survey, roughness

_GRAINY = 6
_USUAL_GRAIN = 40
_SMALLEST_SHARE = 0.3
_GAP_DOTS = 3
"""Half of the widest gap that counts as tissue: 190 µm, which spans a fat cell."""
_BLUR_DOTS = 3

Spans = tuple[NDArray, NDArray]
"""Where each of some stretches starts and stops."""


@dataclass(frozen=True)
class Dots:
    """What each dot of a survey shows."""

    stained: Mask
    tissue: Mask
    """Stained dots, and the fat and lumens between them."""
    marks: Mask
    """Pen and dye, wherever they are."""
    ink: Mask
    """Marks that may hide tissue."""
    blurred: Mask
    unread: Mask


def classify_dots(survey: Survey) -> Dots:
    red, green, blue = colour = survey.colour.astype(np.int16)
    # Both stains absorb green most. Glass absorbs nothing, and dirt absorbs all colours alike.
    pink = (red + blue) // 2 - green
    mottling = roughness(survey.colour[1])
    is_mottled = window_sum(mottling, 1) >= 9 * _GRAINY
    tint, noise = _glass(survey, pink, ~grown(is_mottled, 2))
    pink -= tint
    grain = window_sum(survey.grain, 1) // 9
    usual_grain = _centile(survey.grain, (pink >= 10) & (green > 70), 60) or _USUAL_GRAIN
    marks = with_lettering(find_marks(colour, grain, usual_grain), survey.lettering)
    is_coloured = (pink >= 2) | (np.abs(red - blue) >= 20)
    # Glass may have a tint, but it is flat.
    is_deep = (pink >= 15) & (green < 145 + 2 * pink.clip(max=25))
    is_grainy = survey.grain >= max(_GRAINY, 2 * noise)
    stained = is_deep | ((pink >= 10) & is_mottled) | (is_coloured & is_grainy)
    stained &= ~marks & (window_sum(stained, 2) >= 4)  # dust lies alone
    tissue = closed(stained, _GAP_DOTS) & ~survey.unread & ~survey.lettering
    ink = hiding_tissue(marks, tissue, grain, usual_grain)
    tissue &= ~ink
    blurred = tissue & _blurred(survey, stained, mottling, usual_grain, noise)
    return Dots(stained, tissue, marks, ink, blurred, survey.unread)


def cell_status(
    dots: Dots, x_edges: NDArray, y_edges: NDArray, wanted: Mask | None
) -> NDArray[np.uint8]:
    """Edges are in dots. `wanted` is the user's own mask, which replaces all that was found."""
    share = partial(means, across=(x_edges[:-1], x_edges[1:]), down=(y_edges[:-1], y_edges[1:]))
    tissue = share(dots.tissue)
    status = np.full(tissue.shape, Status.GLASS, np.uint8)
    if wanted is None:
        status[tissue >= _SMALLEST_SHARE] = Status.TISSUE
        status[(status == Status.TISSUE) & (share(dots.blurred) > tissue / 2)] = Status.BLUR
        status[share(dots.ink) >= _SMALLEST_SHARE] = Status.INK
    else:
        status[tissue >= _SMALLEST_SHARE] = Status.OUTSIDE_MASK
        status[share(wanted) >= 0.5] = Status.TISSUE
    status[share(dots.unread) > 0] = Status.UNREAD
    return status


def means(values: NDArray, across: Spans, down: Spans) -> NDArray:
    """Of a value by dot, over each rectangle that the spans make. They are in dots."""
    rows, columns = _whole(*down, values.shape[0]), _whole(*across, values.shape[1])
    size = np.outer(rows[1] - rows[0], columns[1] - columns[0])
    if not values.any():
        return np.zeros(size.shape, np.float32)
    return _sums(_sums(values, *rows).T, *columns).T / size


def _whole(starts: NDArray, stops: NDArray, count: int) -> Spans:
    """Each span's first dot and the one after its last. The smallest has one dot."""
    first = np.round(starts).astype(int).clip(0, count - 1)
    return first, np.round(stops).astype(int).clip(first + 1, count)


def _sums(values: NDArray, starts: NDArray, stops: NDArray) -> NDArray[np.int32]:
    running = np.zeros((len(values) + 1, values.shape[1]), np.int32)
    np.cumsum(values, axis=0, out=running[1:])
    return running[stops] - running[starts]


def _blurred(
    survey: Survey, stained: Mask, mottling: NDArray, usual_grain: float, noise: float
) -> Mask:
    """Blur takes the grain from tissue long before the mottling. Stroma has little of either."""
    count = window_sum(stained, _BLUR_DOTS).astype(np.float32)
    fine, coarse = (window_sum(each * stained, _BLUR_DOTS) for each in (survey.grain, mottling))
    # Rounding and JPEG leave some grain on anything, and a noisy camera more.
    is_soft = fine < max(1.6, noise) * count + np.float32(0.135) * coarse
    is_soft |= (fine < 0.16 * usual_grain * count) & (2 * fine.astype(np.int32) < coarse)
    # A secretion is as flat as the heaviest blur, but has no haematoxylin to absorb red.
    red, green = GLASS - survey.colour[:2].astype(np.int16)
    is_soft &= (coarse > 4 * count) | (4 * red > green)
    is_soft &= window_sum(stained, 1) >= 5
    core = opened(closed(is_soft, 1), _BLUR_DOTS) if is_soft.any() else is_soft
    return grown(core, _BLUR_DOTS)  # the windows along its edge reach sharp tissue


def _glass(survey: Survey, pink: NDArray, is_flat: Mask) -> tuple[int, float]:
    """Its pink and its grain. A tint too faint to correct is still as strong as that of fat."""
    green = survey.colour[1]
    is_glass = is_flat & (green > 200) & (green < 254) & (pink < 14)
    if is_glass.mean() < 0.03:
        return 0, 0
    return int(_centile(pink, is_glass, 50)), _centile(survey.grain, is_glass, 40)


def _centile(values: NDArray, among: Mask, centile: int) -> float:
    sample = values[among]
    sample = np.sort(sample[:: 1 + len(sample) // 5000])
    return float(sample[len(sample) * centile // 100]) if len(sample) else 0
