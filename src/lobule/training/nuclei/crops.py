"""Random crops of marked fields, with what the network should answer on each."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.cells.geometry import ray_lengths
from lobule.cells.nuclei import STEP_PX, Floats
from lobule.training.nuclei.annotations import UNKNOWN
from lobule.training.nuclei.fields import AnnotatedField

CROP_PX = 160
_SIDE = CROP_PX // STEP_PX
_PEAK_PX = 2.6
_NEAR = np.stack(np.meshgrid(np.arange(-4, 5), np.arange(-4, 5)), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Crop:
    pixels: NDArray[np.uint8]
    is_marked: NDArray[np.bool_]
    heat: Floats
    class_places: NDArray[np.intp]
    """Column and row of each answer near a nucleus of known class."""
    classes: NDArray[np.intp]
    ray_places: NDArray[np.intp]
    radii: Floats


def random_crop(field: AnnotatedField, random: np.random.Generator) -> Crop:
    linear, shift = _placing(field, random)
    picture = Image.fromarray(field.pixels[..., :3]), Image.fromarray(field.pixels[..., 3])
    affine = (CROP_PX, CROP_PX), Image.Transform.AFFINE, np.c_[linear, shift].ravel().tolist()
    pixels = picture[0].transform(*affine, Image.Resampling.BICUBIC, fillcolor="white")
    is_marked = np.asarray(picture[1].transform(*affine))[::STEP_PX, ::STEP_PX] > 0
    back = np.linalg.inv(linear).T
    centres = (field.centres - shift) @ back
    shown = ((centres > -6) & (centres < CROP_PX + 6)).all(axis=1)
    centres, classes = centres[shown], field.classes[shown]

    places = np.floor(centres / STEP_PX).astype(np.intp)[:, None] + _NEAR
    distance = np.linalg.norm((places + 0.5) * STEP_PX - centres[:, None], axis=2)
    distance[((places < 0) | (places >= _SIDE)).any(axis=2)] = np.inf
    near = np.isfinite(distance)
    heat = np.zeros((_SIDE, _SIDE), np.float32)
    np.maximum.at(heat, (*places[near].T[::-1],), np.exp(-((distance[near] / _PEAK_PX) ** 2) / 2))

    classed = (distance < 3) & (classes != UNKNOWN)[:, None]
    rayed = (distance < 3.2) & field.is_outlined[shown][:, None]
    outlines = (field.outlines[shown][rayed.nonzero()[0]] - shift) @ back
    radii = ray_lengths((outlines - (places[rayed][:, None] + 0.5) * STEP_PX).astype(np.float32))
    inside = (radii > 0).all(axis=1)
    return Crop(
        np.asarray(pixels),
        is_marked,
        heat,
        places[classed],
        classes[classed.nonzero()[0]],
        places[rayed][inside],
        radii[inside],
    )


def _placing(field: AnnotatedField, random: np.random.Generator) -> tuple[NDArray, NDArray]:
    """From the crop to the field. Some crops are only flipped, as turning blurs a little."""
    linear = np.diag(random.choice([-1.0, 1.0], 2))[:: random.choice([-1, 1])]
    if random.random() < 0.65:
        angle = random.uniform(0, math.pi / 2)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn @ linear * np.exp(random.uniform(-0.2, 0.2) + random.uniform(-0.08, 0.08, 2))
    size = np.array(field.pixels.shape[1::-1])
    margin = np.minimum(size / 2, CROP_PX / 2)
    middle = np.rint(
        random.uniform(0.5 * margin, size - 0.5 * margin).clip(0.9 * margin, size - 0.9 * margin)
    )
    return linear, middle - linear @ np.full(2, CROP_PX / 2)
