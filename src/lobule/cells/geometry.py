"""Many outlines at once, each with the same number of points: outlines x points x (x, y)."""

import numpy as np

from lobule.cells.nuclei import DIRECTIONS, Floats


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def length(vectors: Floats) -> Floats:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def area_and_centroid(outlines: Floats) -> tuple[Floats, Floats]:
    """The area is positive for points that run as the rays do."""
    following = np.roll(outlines, -1, axis=1)
    twice = cross(outlines, following)
    area = twice.sum(axis=1) / 2
    return area, np.einsum("np,npc->nc", twice, outlines + following) / (6 * area[:, None])


def crossings(across: Floats, along: Floats) -> tuple[Floats, Floats]:
    """Where each of some lines first and last meets each outline; infinite if it never does.

    For outlines x points x lines, `across` is a point's signed distance from the line, and
    `along` is how far along the line it lies.
    """
    above = across > 0
    outline, point, line = np.nonzero(above != np.roll(above, -1, axis=1))
    start, end = (outline, point, line), (outline, (point + 1) % across.shape[1], line)
    along = np.broadcast_to(along, across.shape)
    places = along[start] + (along[end] - along[start]) * across[start] / (
        across[start] - across[end]
    )
    first = np.full((len(across), across.shape[2]), np.inf, across.dtype)
    last = -first
    flat = outline * across.shape[2] + line
    np.minimum.at(first.reshape(-1), flat, places)
    np.maximum.at(last.reshape(-1), flat, places)
    return first, last


def ray_lengths(outlines: Floats) -> Floats:
    """The distance from the origin to each outline along each ray; not above 0 from outside."""
    half = DIRECTIONS[: len(DIRECTIONS) // 2]
    behind, ahead = crossings(outlines @ np.stack([-half[:, 1], half[:, 0]]), outlines @ half.T)
    return np.hstack([ahead, -behind])
