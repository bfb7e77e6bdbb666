"""Morphology on grids of dots, with square neighbourhoods."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Mask = NDArray[np.bool_]


def window_sum(values: NDArray, radius: int) -> NDArray[np.uint16]:
    """Sums of bytes over the square around each place, mirrored at the border."""
    ones = np.ones(2 * radius + 1)
    return ndimage.correlate1d(ndimage.correlate1d(values.astype(np.uint16), ones, 0), ones, 1)


def dilate(mask: Mask, radius: int) -> Mask:
    return ndimage.maximum_filter(mask, 2 * radius + 1) if mask.any() else mask


def erode(mask: Mask, radius: int) -> Mask:
    return ndimage.minimum_filter(mask, 2 * radius + 1) if mask.any() else mask


def opening(mask: Mask, radius: int) -> Mask:
    """Without what is narrower than the square of that radius."""
    return dilate(erode(mask, radius), radius)


def closing(mask: Mask, radius: int) -> Mask:
    """With the gaps filled that are narrower than that square. Beyond the border all is a gap."""
    return erode(dilate(np.pad(mask, radius), radius), radius)[radius:-radius, radius:-radius]


def reconstruct(seeds: Mask, within: Mask) -> Mask:
    """The parts of `within` that share sides, step by step, with a seed."""
    parts, count = ndimage.label(within)
    is_reached = np.zeros(count + 1, bool)
    is_reached[parts[seeds & within]] = True
    return is_reached[parts]


def nearest(values: NDArray, known: Mask) -> NDArray:
    """Each place with the value of the nearest known one."""
    if known.all() or not known.any():
        return values
    indices = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return values[*indices]


def inpaint(values: NDArray, known: Mask) -> NDArray[np.float32]:
    """Values where they are known, and elsewhere a smooth blend of the nearest known ones."""

    def blend(weighted: Image.Image, weight: Image.Image) -> NDArray:
        total, share = np.asarray(weighted), np.asarray(weight)
        if share.size == 1:
            return total / np.maximum(share, 1e-9)
        wider = Image.fromarray(blend(weighted.reduce(2), weight.reduce(2)))
        box = (0, 0, weight.width / 2, weight.height / 2)
        around = np.asarray(wider.resize(weight.size, Image.Resampling.BILINEAR, box))
        return total + (1 - share) * around

    return blend(*(Image.fromarray(each.astype(np.float32)) for each in (values * known, known)))


def spread_sample(among: Mask, count: int) -> Mask:
    """About that many of the marked places, spread evenly: the middle one of each block."""
    rows, columns = np.nonzero(among)
    for step in range(math.ceil(math.sqrt(len(rows) / count)), max(among.shape) + 1):
        blocks = rows // step * among.shape[1] + columns // step
        if len(np.unique(blocks)) <= 1.25 * count:
            break
    order = np.argsort(np.hypot(rows % step - step // 2, columns % step - step // 2), kind="stable")
    picked = order[np.unique(blocks[order], return_index=True)[1]]
    chosen = np.zeros_like(among)
    chosen[rows[picked], columns[picked]] = True
    return chosen
