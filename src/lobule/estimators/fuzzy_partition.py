"""The iteration of fuzzy c-means, in one pass over the rows."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import njit

_BLOCK = 128
# A fixed size, so that the result does not depend on the number of processors.
_PART_ROWS = 512 * _BLOCK


class FuzzyPartition:
    """Rows and their memberships, in parts that threads work on side by side."""

    def __init__(self, rows: np.ndarray, n_clusters: int, fuzziness: float):
        parts = np.split(rows, range(_PART_ROWS, len(rows), _PART_ROWS))
        self._sizes, self._fuzziness = [len(part) for part in parts], float(fuzziness)
        self._blocks = self._each_part(lambda i: _in_blocks(parts[i]))
        self._memberships = [np.zeros((len(part), n_clusters, _BLOCK)) for part in self._blocks]

    def step(self, centres: np.ndarray, tolerance: float) -> tuple[np.ndarray, bool]:
        """Update the memberships; return the next centres and whether any membership moved."""
        settings = self._fuzziness, float(tolerance)
        results = self._each_part(
            lambda i: _step(
                self._blocks[i], self._sizes[i], centres, self._memberships[i], *settings
            )
        )
        sums, mass, moved = (np.sum(parts, axis=0) for parts in zip(*results, strict=True))
        weight = mass[:, None]
        return np.divide(sums, weight, out=centres.copy(), where=weight > 0), bool(moved)

    def memberships(self) -> np.ndarray:
        blocks = np.concatenate([part.swapaxes(1, 2) for part in self._memberships])
        return blocks.reshape(-1, blocks.shape[2])[: sum(self._sizes)]

    def _each_part(self, work: Callable[[int], Any]) -> list[Any]:
        if len(self._sizes) == 1:
            return [work(0)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(work, range(len(self._sizes))))


def _in_blocks(rows: np.ndarray) -> np.ndarray:
    """(block, feature, row in block): inner loops then run over rows, vectorised and in cache."""
    whole, rest = divmod(len(rows), _BLOCK)
    blocks = np.zeros((whole + bool(rest), rows.shape[1], _BLOCK))
    blocks[:whole] = rows[: whole * _BLOCK].reshape(whole, _BLOCK, rows.shape[1]).swapaxes(1, 2)
    blocks[whole:, :, :rest] = rows[whole * _BLOCK :].T
    return blocks


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _step(
    blocks: np.ndarray,
    n: int,
    centres: np.ndarray,
    memberships: np.ndarray,
    fuzziness: float,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Update `memberships`; return each cluster's weighted sum and weight, and how many moved."""
    clusters, width = centres.shape
    sums, mass, moved = np.zeros((clusters, width)), np.zeros(clusters), 0
    closeness = np.empty((clusters, _BLOCK))
    nearest, total, weight = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for b in range(len(blocks)):
        block, size = blocks[b], min(_BLOCK, n - b * _BLOCK)
        closeness[:] = 1e-300  # a row on a centre belongs to it wholly, with no division by zero
        nearest[:], total[:] = 1e300, 0
        for c in range(clusters):
            squared = closeness[c]
            for f in range(width):
                values, centre = block[f], centres[c, f]
                for i in range(size):
                    squared[i] += (values[i] - centre) ** 2
            for i in range(size):
                nearest[i] = min(nearest[i], squared[i])
        for c in range(clusters):
            share = closeness[c]
            for i in range(size):
                share[i] = nearest[i] / share[i]
            if fuzziness != 2:
                for i in range(size):
                    share[i] **= 1 / (fuzziness - 1)
            for i in range(size):
                total[i] += share[i]
        for c in range(clusters):
            share, membership = closeness[c], memberships[b, c]
            for i in range(size):
                new = share[i] / total[i]
                moved += abs(new - membership[i]) >= tolerance
                membership[i], weight[i] = new, new * new
            if fuzziness != 2:
                for i in range(size):
                    weight[i] = membership[i] ** fuzziness
            mass[c] += weight[:size].sum()
            for f in range(width):
                values, weighted = block[f], 0.0
                for i in range(size):
                    weighted += weight[i] * values[i]
                sums[c, f] += weighted
    return sums, mass, moved
