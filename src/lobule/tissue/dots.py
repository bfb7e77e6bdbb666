"""Telling tissue, pale stroma and fat included, from glass, ink and blur."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lobule.tissue.focus import overview_focus
from lobule.tissue.illumination import GLASS
from lobule.tissue.ink import find_marks, hiding_tissue, with_lettering
from lobule.tissue.morphology import Mask, closing, dilate, erode, opening, reconstruct, window_sum
from lobule.tissue.overview import DOT_PX, Overview, roughness
from lobule.tissue.status import Status

_GRAINY = 6
_FAINT_GRAIN = 3
_USUAL_GRAIN = 40
MIN_SHARE = 0.3
"""Of a grid square, for it to count as tissue or as ink."""
_GAP_DOTS = 3
"""Half of the widest gap that counts as tissue: 190 µm, which spans a fat cell."""

Spans = tuple[NDArray, NDArray]
"""Where each of some stretches starts and stops."""


@dataclass(frozen=True)
class Dots:
    """What each dot of an overview shows."""

    stained: Mask
    tissue: Mask
    """Stained dots, and the fat and lumens between them."""
    coverage: NDArray[np.float32]
    """How much of each dot is tissue, seen or under ink. Only those on its edge have a part."""
    bare: Mask
    """Flat glass beyond the tissue."""
    marks: Mask
    """Pen and dye, wherever they are."""
    ink: Mask
    """Marks that may hide tissue."""
    sharp: Mask
    blurred: Mask
    """So heavily that it shows at low power."""
    unread: Mask


def classify_dots(overview: Overview, counterstained: bool = False) -> Dots:
    """With `counterstained`, tissue may be all but colourless, and brown is a stain."""
    red, green, blue = colour = overview.colour.astype(np.int16)
    # Both stains absorb green most. Glass absorbs nothing, and dirt absorbs all colours alike.
    pink = (red + blue) // 2 - green
    mottling = roughness(overview.colour[1])
    is_mottled = window_sum(mottling, 1) >= 9 * _GRAINY
    tint, noise = _glass(overview, pink, ~dilate(is_mottled, 2))
    pink -= tint
    grain = window_sum(overview.grain, 1) // 9
    usual_grain = _centile(overview.grain, (pink >= 10) & (green > 70), 60) or _USUAL_GRAIN
    marks = with_lettering(find_marks(colour, grain, usual_grain), overview.lettering)
    is_coloured = (pink >= 2) | (np.abs(red - blue) >= 20)
    # Glass may have a tint, but it is flat.
    is_deep = (pink >= 15) & (green < 145 + 2 * pink.clip(max=25))
    is_grainy = overview.grain >= max(_GRAINY, 2 * noise)
    stained = is_deep | ((pink >= 10) & is_mottled) | (is_coloured & is_grainy)
    if counterstained:
        is_brown = (red >= green) & (green >= blue) & (red > blue + 10)
        marks &= ~dilate(is_brown, 2)
        stained |= (overview.grain >= max(_FAINT_GRAIN, 1.5 * noise + 1)) & (green < GLASS - 3)
        stained |= is_brown & (blue < 190)
    stained &= ~marks & (window_sum(stained, 2) >= 4)  # dust lies alone
    is_flat = ~stained & ~marks & (overview.grain <= noise + 2)
    tissue = _with_fat(stained, is_flat) & ~overview.unread & ~overview.lettering
    ink = hiding_tissue(marks, tissue, grain, usual_grain)
    coverage = _coverage(tissue | ink, green, is_flat)
    tissue &= ~ink
    sharp, soft = overview_focus(overview.whole, stained, DOT_PX)
    if counterstained:  # too faint to show detail at low power, however sharp it is
        sharp = stained & ~soft
    else:
        # The heaviest blur is as flat as a secretion, which has no haematoxylin to absorb red.
        soft |= dilate(opening(stained & ~sharp & (4 * (GLASS - red) > GLASS - green), 4), 2)
    bare = opening(is_flat & ~tissue, 1)
    blurred = tissue & dilate(soft, 1)
    return Dots(stained, tissue, coverage, bare, marks, ink, sharp, blurred, overview.unread)


def cell_status(
    dots: Dots, x_edges: NDArray, y_edges: NDArray, wanted: Mask | None, min_share: float
) -> NDArray[np.uint8]:
    """Edges are in dots. `wanted` is the user's own mask, which overrules all but bare glass."""
    share = partial(means, across=(x_edges[:-1], x_edges[1:]), down=(y_edges[:-1], y_edges[1:]))
    tissue = share(dots.tissue)
    status = np.full(tissue.shape, Status.GLASS, np.uint8)
    if wanted is None:
        status[tissue >= min_share] = Status.TISSUE
        status[(status == Status.TISSUE) & (share(dots.blurred) > tissue / 2)] = Status.BLUR
        status[share(dots.ink) >= MIN_SHARE] = Status.INK
    else:
        status[tissue >= min_share] = Status.OUTSIDE_MASK
        status[share(wanted & ~dots.bare) >= min_share] = Status.TISSUE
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


def _with_fat(stained: Mask, is_flat: Mask) -> Mask:
    """Gaps are closed, but for those that are open glass: no membrane crosses such a gap."""
    filled = closing(stained, _GAP_DOTS)
    open_glass = reconstruct(~filled, opening(is_flat, 1))
    return filled & (closing(stained, 1) | ~dilate(open_glass, 2))


def _coverage(tissue: Mask, green: NDArray[np.int16], is_flat: Mask) -> NDArray[np.float32]:
    """A dot on the edge is as full as it is dark, beside the whole dots near it."""
    inner = erode(tissue, 1)
    edge = tissue & ~inner
    darkness = ((_centile(green, is_flat & ~tissue, 50) or GLASS) - green).clip(0)
    count, total = (window_sum(each, 2)[edge] for each in (inner, darkness * inner))
    coverage = tissue.astype(np.float32)
    coverage[edge] = np.minimum(
        (darkness[edge] + 1.0) * np.maximum(count, 1) / (total + count + 1), 1
    )
    return coverage


def _glass(overview: Overview, pink: NDArray, is_flat: Mask) -> tuple[int, float]:
    """Its pink and its grain. A tint too faint to correct is still as strong as that of fat."""
    green = overview.colour[1]
    is_glass = is_flat & (green > 200) & (green < 254) & (pink < 14)
    if is_glass.mean() < 0.03:
        return 0, 0
    return int(_centile(pink, is_glass, 50)), _centile(overview.grain, is_glass, 40)


def _centile(values: NDArray, among: Mask, centile: int) -> float:
    sample = values[among]
    sample = np.sort(sample[:: 1 + len(sample) // 5000])
    return float(sample[len(sample) * centile // 100]) if len(sample) else 0
