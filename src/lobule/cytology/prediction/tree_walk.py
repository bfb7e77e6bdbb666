"""The walk through stored trees, apart from the other scorers so that only it loads Numba."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def walk(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    right: np.ndarray,
    positive_share: np.ndarray,
    effects: np.ndarray | None,
) -> np.ndarray:
    """Each row's mean vote. Each fork's change to it is added to `effects`, if that is given."""
    votes = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while 0 <= feature[node] < rows.shape[1]:
                at = feature[node]
                child = node + 1 if rows[row, at] <= threshold[node] else right[node]
                if effects is not None:
                    effects[row, at] += positive_share[child] - positive_share[node]
                node = child
            votes[row] += positive_share[node]
    return votes / len(roots)
