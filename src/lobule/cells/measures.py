"""The ten measurements of a nucleus (Street, Wolberg and Mangasarian, 1993), in physical units.

Their paper leaves the scaling of each open; docs/cells.md gives the definitions used here.
"""

import numpy as np
from numpy.typing import NDArray

from lobule.cells.geometry import area_and_centroid, cross, crossings, length, ray_lengths
from lobule.cells.nuclei import DIRECTIONS, RAYS, Floats, Nuclei
from lobule.cytology.columns.nuclei import MEASUREMENTS

_GREY = np.array([0.299, 0.587, 0.114], np.float32)
_RINGS = np.sqrt((np.arange(4, dtype=np.float32) + 0.5) / 4)  # each stands for an equal area
_CHORD_REACHES = (1, 2, 3, 4)
_MIN_DIP = 0.005
_STATIONS = (np.arange(8, dtype=np.float32) + 0.5) / 8
_LONG_RULER = 4


def measure(nuclei: Nuclei, rgb: NDArray[np.uint8], mpp: float) -> Floats:
    """A row for each nucleus, and a column for each of `MEASUREMENTS`."""
    values = shape_measurements(nuclei.radii[..., None] * DIRECTIONS * np.float32(mpp))
    values["texture"] = texture(nuclei, rgb)
    return np.stack([values[name] for name in MEASUREMENTS], axis=1, dtype=np.float32)


def shape_measurements(outlines_um: Floats) -> dict[str, Floats]:
    area, centroid = area_and_centroid(outlines_um)
    points = outlines_um - centroid[:, None]
    sides = _steps(points, 1)
    perimeter, radii = sides.sum(axis=1), length(points)
    # Weighted by length of outline, so that it does not matter where the points crowd.
    radius = (radii * (sides + np.roll(sides, 1, axis=1))).sum(axis=1) / (2 * perimeter)
    neighbours = (np.roll(radii, 1, axis=1) + np.roll(radii, -1, axis=1)) / 2
    dips = _dips(points)
    coarse = _steps(points, _LONG_RULER).sum(axis=1) / _LONG_RULER
    return {
        "radius_um": radius,
        "perimeter_um": perimeter,
        "area_um2": area,
        "smoothness": np.abs(radii - neighbours).mean(axis=1) / radius,
        "compactness": perimeter**2 / (4 * np.pi * area) - 1,
        "concavity": dips.mean(axis=1) / radius,
        "concave_points": (dips > _MIN_DIP * radius[:, None]).mean(axis=1),
        "symmetry": _asymmetry(points),
        "fractal_dimension": np.log(perimeter / coarse) / np.log(_LONG_RULER * coarse / perimeter),
    }


def texture(nuclei: Nuclei, rgb: NDArray[np.uint8]) -> Floats:
    """The standard deviation of grey levels, from pixels along the rays, weighted by area."""
    grey = pixels_along_rays(nuclei, rgb, _RINGS) @ _GREY
    weights = nuclei.radii**2 / (nuclei.radii**2).sum(axis=1, keepdims=True) / len(_RINGS)
    mean = np.einsum("nr,nrs->n", weights, grey)
    return np.sqrt(np.einsum("nr,nrs->n", weights, (grey - mean[:, None, None]) ** 2))


def pixels_along_rays(nuclei: Nuclei, rgb: NDArray[np.uint8], rings: Floats) -> NDArray[np.uint8]:
    """Nuclei x rays x rings x RGB. A ring is a multiple of the radii."""
    reach = nuclei.radii[..., None] * rings
    columns, rows = (
        (nuclei.peaks[:, None, None, axis] + reach * DIRECTIONS[:, None, axis])
        .astype(np.intp)
        .clip(0, rgb.shape[1 - axis] - 1)
        for axis in (0, 1)
    )
    return rgb.reshape(-1, 3).take(rows * rgb.shape[1] + columns, axis=0)


def _steps(points: Floats, stride: int) -> Floats:
    return length(np.roll(points, -stride, axis=1) - points)


def _dips(points: Floats) -> Floats:
    """How far each point lies inside the chords that join points on either side of it."""
    deepest = np.zeros(points.shape[:2], points.dtype)
    for reach in _CHORD_REACHES:
        before = np.roll(points, reach, axis=1)
        chord = np.roll(points, -reach, axis=1) - before
        deepest = np.maximum(deepest, cross(chord, points - before) / length(chord))
    return deepest


def _asymmetry(points: Floats) -> Floats:
    ahead, behind = np.split(ray_lengths(points), 2, axis=1)
    longest = (ahead + behind).argmax(axis=1)
    each, axis = np.arange(len(points)), DIRECTIONS[: RAYS // 2][longest][:, None]
    start, span = -behind[each, longest], (ahead + behind)[each, longest]
    stations = start[:, None] + span[:, None] * _STATIONS
    along = (points * axis).sum(axis=2)
    right, left = crossings(along[..., None] - stations[:, None], cross(axis, points)[..., None])
    return np.abs(left + right).sum(axis=1) / (left - right).sum(axis=1)
