"""Morphology on grids of dots, with square neighbourhoods."""

import math
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Mask = NDArray[np.bool_]


def window_sum(values: NDArray, reach: int) -> NDArray[np.uint16]:
    """Sums of bytes over the square around each place, mirrored at the border."""
    return _over_windows(np.add, values.astype(np.uint16), reach)


def grown(mask: Mask, reach: int) -> Mask:
    return _over_windows(np.logical_or, mask, reach) if mask.any() else mask


def shrunk(mask: Mask, reach: int) -> Mask:
    return ~grown(~mask, reach) if mask.any() else mask


def opened(mask: Mask, reach: int) -> Mask:
    """Without what is narrower than the square of that reach."""
    return grown(shrunk(mask, reach), reach)


def closed(mask: Mask, reach: int) -> Mask:
    """With the gaps filled that are narrower than that square. Beyond the border all is a gap."""
    return shrunk(grown(np.pad(mask, reach), reach), reach)[reach:-reach, reach:-reach]


def joined(seeds: Mask, within: Mask) -> Mask:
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


def filled(values: NDArray, known: Mask) -> NDArray[np.float32]:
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


def _over_windows(combine: np.ufunc, values: NDArray, reach: int) -> NDArray:
    height, width = values.shape
    padded = np.pad(values, reach, mode="symmetric")
    down = reduce(combine, (padded[n : n + height] for n in range(2 * reach + 1)))
    return reduce(combine, (down[:, n : n + width] for n in range(2 * reach + 1)))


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
