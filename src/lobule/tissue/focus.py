"""Whether nuclei can be seen in a tile at 1 to 2 µm per pixel."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

COARSEST_FOR_NUCLEI_MPP = 1.05
# Wavelengths. A picture at 4 µm per pixel holds none under 8 µm.
_OUTLINES_UM = (4.0, 6.5)
_NUCLEI_UM = (10.0, 24.0)
_NOISE_UM = (2.8, 3.6)
_LEAST_RATIO = 0.16
_LEAST_RATIO_FOR_OUTLINES = 0.19
_LEAST_COARSE_DETAIL = 1.5
_LEAST_SLANTED_RATIO = 0.026
"""Interpolation leaves false detail along the rows and columns, but little aslant."""
_LEAST_NOISE = 0.8
"""In grey levels: what a camera and JPEG leave among the outlines' wavelengths."""
_MOST_STEPPING = 0.45


class Focus(NamedTuple):
    is_sharp: NDArray[np.bool_]
    is_soft: NDArray[np.bool_]
    """It shows something, but without fine detail."""


def focus_of(tiles: NDArray[np.uint8], mpp: float, least_ratio: float = _LEAST_RATIO) -> Focus:
    """For each of N x height x width x RGB tiles, whether it holds detail finer than a nucleus.

    That detail is set against the tile's own coarser detail, so the depth of the stain does not
    matter. A tile that shows nothing, as bare glass does, is neither sharp nor soft.
    """
    green = tiles[..., 1].astype(np.float32)  # both stains absorb green most
    down, across, bands = _spectrum(*green.shape[1:], mpp)
    power = np.square(down @ green @ across.T).reshape(len(green), bands.shape[0])
    outlines, slanted, nuclei, noise = (power @ bands).T
    outlines -= np.maximum(noise, _LEAST_NOISE**2)
    is_stepped = np.minimum(_stepping(green), _stepping(green.swapaxes(1, 2))) > _MOST_STEPPING
    has_detail = (outlines > least_ratio**2 * nuclei) & (slanted > _LEAST_SLANTED_RATIO**2 * nuclei)
    is_sharp = has_detail & ~is_stepped
    return Focus(is_sharp, ~is_sharp & (nuclei > _LEAST_COARSE_DETAIL**2))


def blurs_outlines(tiles: NDArray[np.uint8], mpp: float) -> NDArray[np.bool_]:
    """Whether each tile is too soft to outline nuclei."""
    return focus_of(tiles, mpp, _LEAST_RATIO_FOR_OUTLINES).is_soft


@lru_cache(maxsize=8)
def _spectrum(height: int, width: int, mpp: float) -> tuple[NDArray, NDArray, NDArray]:
    """The cosine transform's two matrices, and the weights that sum its power into bands."""
    (down, per_um_y), (across, per_um_x) = _cosines(height, mpp), _cosines(width, mpp)
    per_um = np.hypot(per_um_y[:, None], per_um_x).ravel()
    outlines, nuclei, noise = (
        (per_um > 1 / longest) & (per_um < 1 / shortest)
        for shortest, longest in (_OUTLINES_UM, _NUCLEI_UM, _NOISE_UM)
    )
    noise_among_outlines = noise * outlines.sum() / max(noise.sum(), 1)
    slanted = outlines & (np.minimum(per_um_y[:, None], per_um_x).ravel() > 1 / 8)
    bands = np.stack([outlines, slanted, nuclei, noise_among_outlines], 1, dtype=np.float32)
    return down, across, bands


def _cosines(length: int, mpp: float) -> tuple[NDArray[np.float32], NDArray]:
    order = np.arange(min(length, math.ceil(2 * length * mpp / _OUTLINES_UM[0])))
    waves = np.cos(np.pi * order[:, None] * (np.arange(length) + 0.5) / length)
    return (waves * math.sqrt(2) / length).astype(np.float32), order / (2 * length * mpp)


def _stepping(green: NDArray[np.float32]) -> NDArray:
    """Repeated pixels have sharp edges too, but only between some of the rows."""
    change = np.abs(np.diff(green[:, :, ::2], axis=1)).mean(axis=2)
    return np.abs(np.diff(change)).mean(axis=1) / (change.mean(axis=1) + 1e-3)
