"""Random crops of marked fields, with what the network should answer on each."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.cells.geometry import ray_lengths
from lobule.cells.nuclei import CLASS_STEP_PX, CLASSES, STEP_PX, Floats
from lobule.results.layers import ray_directions
from lobule.training.nuclei.annotations import UNKNOWN
from lobule.training.nuclei.fields import OUTLINE_POINTS, AnnotatedField
from lobule.training.nuclei.redrawing import as_immunostain, out_of_focus, with_necrosis

CROP_PX = 160
_SIDE = CROP_PX // STEP_PX
_PEAK_PX = 2.6
_NEAR = np.stack(np.meshgrid(np.arange(-4, 5), np.arange(-4, 5)), axis=-1).reshape(-1, 2)
_NECROTIC, _IMMUNOSTAINED, _BLURRED = 0.18, 0.36, 0.27
_CLASS_WEIGHTS = (1.4, 0.9, 1.1)
_DOT_RADIUS_PX = 5
_OUTSIDE = (255, 255, 255, 0)


@dataclass(frozen=True)
class Crop:
    pixels: NDArray[np.uint8]
    is_immunostain: bool
    is_marked: NDArray[np.bool_]
    heat: Floats
    class_places: NDArray[np.intp]
    """Column and row of each answer near a nucleus of known class."""
    shares: Floats
    """Of each class. They add up to how much the nucleus weighs."""
    ray_places: NDArray[np.intp]
    radii: Floats


def random_crop(
    field: AnnotatedField,
    random: np.random.Generator,
    ray_step_px: int = STEP_PX,
    redraw: bool = False,
) -> Crop:
    """With `redraw`, a field of H&E may come back necrotic, immunostained or blurred."""
    is_immunostain = redraw and random.random() < _IMMUNOSTAINED
    # Heating a section for an immunostain swells or shrinks its nuclei.
    linear, shift = _placing(field, random, 0.32 if is_immunostain else 0.2)
    # As RGBA, the colours of unmarked pixels would be lost.
    picture = Image.frombuffer("RGBX", field.pixels.shape[1::-1], field.pixels, "raw", "RGBX", 0, 1)
    affine = (CROP_PX, CROP_PX), Image.Transform.AFFINE, np.c_[linear, shift].ravel().tolist()
    drawn = np.asarray(picture.transform(*affine, Image.Resampling.BICUBIC, fillcolor=_OUTSIDE))
    pixels, is_marked = drawn[..., :3].copy(), drawn[::STEP_PX, ::STEP_PX, 3] > 127
    back = np.linalg.inv(linear).T
    centres = (field.centres - shift) @ back
    shown = ((centres > -10) & (centres < CROP_PX + 10)).all(axis=1)
    if redraw and not is_immunostain and random.random() < _NECROTIC:
        pixels, is_dead = with_necrosis(pixels, random)
        shown &= ~is_dead[*centres.astype(np.intp).clip(0, CROP_PX - 1).T[::-1]]
    centres, classes, is_outlined = centres[shown], field.classes[shown], field.is_outlined[shown]
    outlines = (field.outlines[shown] - shift) @ back
    strengths = np.ones(len(centres)) if field.strengths is None else field.strengths[shown]
    shares = np.eye(len(CLASSES))[classes] if field.shares is None else field.shares[shown]

    if is_immunostain:
        discs = centres[:, None] + _DOT_RADIUS_PX * ray_directions(OUTLINE_POINTS)
        shapes, is_sure = np.where(np.isnan(outlines), discs, outlines), strengths > 0.4
        pixels = as_immunostain(pixels, shapes[is_sure], classes[is_sure], random)
        strengths = np.where(is_sure, 1, strengths)
    elif redraw and random.random() < _BLURRED:
        sigma_px = random.uniform(1, 2.7)
        pixels = out_of_focus(pixels, sigma_px)
        # In doubt a network takes the commoner class, and blur would then thin out lymphocytes.
        shares = shares * (1 + 0.15 * sigma_px, 1, 1)

    places, distance = _answers_near(centres, STEP_PX)
    near = np.isfinite(distance)
    heat = np.zeros((_SIDE, _SIDE), np.float32)
    peaks = strengths[:, None] * np.exp(-((distance / _PEAK_PX) ** 2) / 2)
    np.maximum.at(heat, (*places[near].T[::-1],), peaks[near].astype(np.float32))
    classed = (distance < 3) & (classes != UNKNOWN)[:, None]

    starts, distance = _answers_near(centres, ray_step_px)
    rayed = (distance < 2.4 + 0.4 * ray_step_px) & is_outlined[:, None]
    around = outlines[rayed.nonzero()[0]] - (starts[rayed][:, None] + 0.5) * ray_step_px
    radii = ray_lengths(around.astype(np.float32))
    inside = (radii > 0).all(axis=1)
    return Crop(
        pixels,
        is_immunostain,
        is_marked,
        heat,
        places[classed] // (CLASS_STEP_PX // STEP_PX),
        (shares * _CLASS_WEIGHTS * strengths[:, None])[classed.nonzero()[0]].astype(np.float32),
        starts[rayed][inside],
        radii[inside],
    )


def _answers_near(centres: NDArray, step_px: int) -> tuple[NDArray[np.intp], NDArray]:
    """Columns and rows around each centre, and how far off they lie: infinitely, if outside."""
    places = np.floor(centres / step_px).astype(np.intp)[:, None] + _NEAR
    distance = np.linalg.norm((places + 0.5) * step_px - centres[:, None], axis=2)
    distance[((places < 0) | (places >= CROP_PX // step_px)).any(axis=2)] = np.inf
    return places, distance


def _placing(
    field: AnnotatedField, random: np.random.Generator, zoom: float
) -> tuple[NDArray, NDArray]:
    """From the crop to the field. Some crops are only flipped, as turning blurs a little."""
    linear = np.diag(random.choice([-1.0, 1.0], 2))[:: random.choice([-1, 1])]
    if random.random() < 0.65:
        angle = random.uniform(0, math.pi / 2)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = (
            turn @ linear * np.exp(random.uniform(-zoom, zoom) + random.uniform(-0.08, 0.08, 2))
        )
    size = np.array(field.pixels.shape[1::-1])
    margin = np.minimum(size / 2, CROP_PX / 2)
    middle = np.rint(
        random.uniform(0.5 * margin, size - 0.5 * margin).clip(0.9 * margin, size - 0.9 * margin)
    )
    return linear, middle - linear @ np.full(2, CROP_PX / 2)
