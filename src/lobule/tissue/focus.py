"""The one measure of focus: a tile's fine detail, set against its own coarser detail.

The depth of the stain cancels out. At 1 to 2 µm per pixel it says whether nuclei can be made out.
The overview applies it to its own pixels, and so finds blur that is several times heavier.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lobule.tissue.morphology import Mask, opening

COARSEST_FOR_NUCLEI_MPP = 1.05
OUTLINE_UM = 4
"""The finest wavelength that the outline of a nucleus needs."""
MIN_RATIO = 0.16
# Bands of wavelengths, as multiples of the finest one.
_FINE = (1, 1.625)
_COARSE = (2.5, 6)
_NOISE = (0.7, 0.9)
_MIN_COARSE_DETAIL = 1.5
_MIN_SLANTED_RATIO = 0.026
"""Interpolation leaves false detail along the rows and columns, but little aslant."""
_NOISE_LEVELS = (0.8, 1.8)
"""The least and most that a camera and JPEG leave in the fine band, in grey levels."""
_NOISE_MARGIN = 1.5
_MAX_STEPPING = 4.5
"""Over the root of a tile's side, as rows differ more by chance in a small one."""

_OVERVIEW_WAVELENGTH_PX = 3
_OVERVIEW_RATIO = 0.1
"""Lower, as a scanner's own low-power levels and a viewer's screenshots are soft."""
_OVERVIEW_WINDOW_PX = 24
_WINDOWS_AT_ONCE = 1024


class Focus(NamedTuple):
    """A tile that shows nothing, as bare glass does, is neither sharp nor soft."""

    is_sharp: Mask
    is_soft: Mask


def focus_of(tiles: NDArray[np.uint8], mpp: float, min_ratio: float = MIN_RATIO) -> Focus:
    """For each of N x height x width x RGB tiles, whether it holds detail finer than a nucleus."""
    green = tiles[..., 1]  # both stains absorb green most
    focus, is_slanted = _focus(green, OUTLINE_UM / mpp, min_ratio)
    is_enlarged = focus.is_sharp & (~is_slanted | _is_stepped(green))
    return Focus(focus.is_sharp & ~is_enlarged, focus.is_soft | is_enlarged)


def overview_focus(rgb: NDArray[np.uint8], stained: Mask, dot_px: int) -> Focus:
    """For each dot of a low-power picture, from the overlapping windows of stain that cover it."""
    side = min(_OVERVIEW_WINDOW_PX // dot_px, *(length // dot_px for length in rgb.shape[:2]))
    sharp, soft = np.zeros((2, *stained.shape), bool)
    if side < 2:
        return Focus(sharp, soft)
    tops, lefts = (
        np.union1d(np.arange(0, last, side // 2), last)
        for last in (length // dot_px - side for length in rgb.shape[:2])
    )
    shares = sliding_window_view(stained, (side, side))[tops[:, None], lefts].mean(axis=(2, 3))
    rows, columns = np.nonzero(shares >= 0.25)
    windows = sliding_window_view(rgb[..., 1], (side * dot_px, side * dot_px))
    for start in range(0, len(rows), _WINDOWS_AT_ONCE):
        part = slice(start, start + _WINDOWS_AT_ONCE)
        y, x = tops[rows[part]], lefts[columns[part]]
        focus, _ = _focus(windows[y * dot_px, x * dot_px], _OVERVIEW_WAVELENGTH_PX, _OVERVIEW_RATIO)
        for dots, chosen in zip((sharp, soft), focus, strict=True):
            sliding_window_view(dots, (side, side), writeable=True)[y[chosen], x[chosen]] = True
    soft = opening(soft, side - 1)  # a few windows may hold only smooth stroma
    return Focus(sharp & ~soft, soft)


def _focus(green: NDArray[np.uint8], wavelength_px: float, min_ratio: float) -> tuple[Focus, Mask]:
    """With whether each tile's fine detail runs in all directions."""
    down, across, bands = _spectrum(*green.shape[1:], wavelength_px)
    power = np.square(down @ green.astype(np.float32) @ across.T)
    fine, slanted, coarse, noise = (power.reshape(len(green), len(bands)) @ bands).T
    fine -= (_NOISE_MARGIN * noise).clip(*np.square(_NOISE_LEVELS))
    is_sharp = fine > min_ratio**2 * coarse
    is_soft = ~is_sharp & (coarse > _MIN_COARSE_DETAIL**2)
    return Focus(is_sharp, is_soft), slanted > _MIN_SLANTED_RATIO**2 * coarse


@lru_cache(maxsize=8)
def _spectrum(height: int, width: int, wavelength_px: float) -> tuple[NDArray, NDArray, NDArray]:
    """The cosine transform's two matrices, and the weights that sum its power into bands."""
    down, cycles_y = _cosines(height, wavelength_px)
    across, cycles_x = _cosines(width, wavelength_px)
    cycles = np.hypot(cycles_y[:, None], cycles_x).ravel()
    fine, coarse, noise = (
        (cycles > 1 / longest) & (cycles < 1 / shortest)
        for shortest, longest in (_FINE, _COARSE, _NOISE)
    )
    noise_in_fine = noise * fine.sum() / max(noise.sum(), 1)
    slanted = fine & (np.minimum(cycles_y[:, None], cycles_x).ravel() > 0.5)
    return down, across, np.stack([fine, slanted, coarse, noise_in_fine], 1, dtype=np.float32)


def _cosines(length: int, wavelength_px: float) -> tuple[NDArray[np.float32], NDArray]:
    """With each one's cycles in a finest wavelength."""
    order = np.arange(min(length, math.ceil(2 * length / wavelength_px)))
    waves = np.cos(np.pi * order[:, None] * (np.arange(length) + 0.5) / length)
    return (waves * math.sqrt(2) / length).astype(np.float32), order * wavelength_px / (2 * length)


def _is_stepped(green: NDArray[np.uint8]) -> Mask:
    """Repeated pixels have sharp edges too, but only between some of the rows and columns."""

    def stepping(values: NDArray[np.int16]) -> NDArray:
        change = np.abs(np.diff(values[:, :, ::2], axis=1)).mean(axis=2)
        return np.abs(np.diff(change)).mean(axis=1) / (change.mean(axis=1) + 1e-3)

    values = green.astype(np.int16)
    least = np.minimum(stepping(values), stepping(values.swapaxes(1, 2)))
    return least > _MAX_STEPPING / math.sqrt(min(green.shape[1:]))
