"""Agglomeration by the nearest-neighbour chain, giving the tree that SciPy's `linkage` gives.

SciPy copies a condensed matrix and then reads half of each row across it, missing the cache at
every step. This reads whole rows of a square matrix, in place, in the same memory.
"""

import numpy as np
from numba import njit

LINKAGES = ("ward", "complete", "average", "single")
_WARD, _COMPLETE, _AVERAGE = range(3)


def linkage_tree(distances: np.ndarray, linkage: str) -> np.ndarray:
    """SciPy's linkage matrix for a square matrix of distances, which is overwritten."""
    merges = _merge_all(distances, LINKAGES.index(linkage))
    tree = merges[merges[:, 2].argsort(kind="stable")]
    n = len(distances)
    parents, sizes = list(range(2 * n - 1)), [1] * n

    def root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    for merge in tree:
        first, second = sorted((root(int(merge[0])), root(int(merge[1]))))
        parents[first] = parents[second] = len(sizes)
        sizes.append(sizes[first] + sizes[second])
        merge[0], merge[1], merge[3] = first, second, sizes[-1]
    return tree


@njit(cache=True, nogil=True, error_model="numpy")
def _merge_all(distances: np.ndarray, linkage: int) -> np.ndarray:
    """Each merge as a row from either side and their distance, in the order found."""
    n = len(distances)
    merges, sizes, active = np.zeros((n - 1, 4)), np.ones(n), np.arange(n)
    chain, length = np.empty(n, np.intp), 0
    # A merge rewrites one row. Other rows copy from it only when they are next read.
    written_at, read_at, written = np.full(n, -1), np.zeros(n, np.intp), np.empty(n, np.intp)

    def current_row(x: int, step: int) -> np.ndarray:
        for earlier in range(read_at[x], step):
            if written_at[written[earlier]] == earlier:
                distances[x, written[earlier]] = distances[written[earlier], x]
        read_at[x], distances[x, x] = step, np.inf
        return distances[x]

    for step in range(n - 1):
        if length == 0:
            chain[0], length = active[0], 1
        while True:
            x, previous = chain[length - 1], chain[length - 2] if length > 1 else -1
            row = current_row(x, step)
            y, height = previous, row[previous] if length > 1 else np.inf
            for j in active[: n - step]:
                if row[j] < height:
                    y, height = j, row[j]
            if y == previous:
                break
            chain[length], length = y, length + 1
        length -= 2
        x, y = min(x, y), max(x, y)
        merges[step, 0], merges[step, 1], merges[step, 2] = x, y, height
        from_x, from_y = current_row(x, step), current_row(y, step)
        size_x, size_y = sizes[x], sizes[y]
        for j in range(n):  # merged rows too, as skipping them would stop the loop vectorising
            from_y[j] = _joined(linkage, from_x[j], from_y[j], height, size_x, size_y, sizes[j])
        sizes[y] += size_x
        written[step], written_at[y], written_at[x] = y, step, -1
        for place in range(np.searchsorted(active[: n - step], x), n - step - 1):
            active[place] = active[place + 1]
    return merges


@njit(cache=True, inline="always", error_model="numpy")
def _joined(
    linkage: int, to_x: float, to_y: float, height: float, x: float, y: float, other: float
) -> float:
    """Lance and Williams' distance from another cluster to the union of two, given the sizes."""
    if linkage == _WARD:
        squares = (other + x) * to_x**2 + (other + y) * to_y**2 - other * height**2
        return np.sqrt(squares / (x + y + other))
    if linkage == _AVERAGE:
        return (x * to_x + y * to_y) / (x + y)
    return max(to_x, to_y) if linkage == _COMPLETE else min(to_x, to_y)
