"""Nuclei as columns, and how they are read from a network's answer."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from lobule.inference.odds import log_odds
from lobule.results.layers import ray_directions

CLASSES = ("lymphocyte", "epithelial", "stromal")
RAYS = 32
STEP_PX = 2
CLASS_STEP_PX = 4
DIRECTIONS = ray_directions(RAYS)
SUPPRESSION_RADIUS_PX = 12
"""No two peaks further apart than this are taken for one nucleus."""
_NEAREST_PX = 4.5
_LOG_RADII = (0.0, np.log(48))

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Nuclei:
    """Detected nuclei, in pixels at the network's scale, from the corner of the first pixel."""

    peaks: Floats
    """Where each nucleus's rays start."""
    strength: Floats
    radii: Floats
    classes: Floats
    """A probability for each of `CLASSES`."""

    def __len__(self) -> int:
        return len(self.peaks)

    def __getitem__(self, chosen: Any) -> "Nuclei":
        return Nuclei(*(getattr(self, column.name)[chosen] for column in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Nuclei"]) -> "Nuclei":
        columns = ([getattr(part, column.name) for part in parts] for column in fields(Nuclei))
        return Nuclei(*map(np.concatenate, columns))

    def moved(self, x: float, y: float) -> "Nuclei":
        return replace(self, peaks=self.peaks + np.array([x, y], np.float32))

    @property
    def outlines(self) -> Floats:
        return self.peaks[:, None] + self.radii[..., None] * DIRECTIONS


def candidates(centre: Floats, kind: Floats, radii: Floats, threshold: float) -> Nuclei:
    """The peaks of one tile's answer. A nucleus may have several: see `survives_suppression`."""
    heat = np.pad(centre[0], 1, constant_values=-np.inf)
    rows, columns = np.nonzero(centre[0] >= log_odds(np.float32(threshold)))
    around = np.stack([heat[rows + dy, columns + dx] for dy in range(3) for dx in range(3)])
    is_peak = around[4] >= around.max(axis=0, initial=-np.inf)
    rows, columns, around = rows[is_peak], columns[is_peak], around[:, is_peak]
    sparser = centre.shape[1] // radii.shape[1]
    starts = np.stack([columns, rows], axis=1) // sparser
    peaks = (starts.astype(np.float32) + 0.5) * STEP_PX * sparser
    # Rounding to 8 bits leaves ties, which the neighbours settle.
    strength = expit(around[4]) + 1e-3 * expit(around).mean(axis=0)
    coarser = CLASS_STEP_PX // STEP_PX
    classes = softmax(kind[:, rows // coarser, columns // coarser].T, axis=-1)
    lengths = np.exp(radii[:, starts[:, 1], starts[:, 0]].T.clip(*_LOG_RADII), dtype=np.float32)
    return Nuclei(peaks, strength.astype(np.float32), lengths, classes)


def survives_suppression(nuclei: Nuclei) -> NDArray[np.bool_]:
    """Non-maximum suppression: False for a peak that shares its nucleus with a stronger one."""
    first, second = near_pairs(nuclei.peaks, SUPPRESSION_RADIUS_PX)
    gap = nuclei.peaks[second] - nuclei.peaks[first]
    ray = np.rint(np.arctan2(gap[:, 1], gap[:, 0]) * RAYS / (2 * np.pi)).astype(int)
    reach = nuclei.radii[first, ray % RAYS] + nuclei.radii[second, (ray + RAYS // 2) % RAYS]
    rivals = np.hypot(*gap.T) < np.maximum(reach / 2, _NEAREST_PX)
    weaker = np.where(nuclei.strength[first] < nuclei.strength[second], first, second)
    kept = np.ones(len(nuclei), bool)
    kept[weaker[rivals]] = False
    return kept


def near_pairs(points: Floats, reach: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    from scipy.spatial import KDTree

    first, second = KDTree(points).query_pairs(reach, output_type="ndarray").T
    return first, second
