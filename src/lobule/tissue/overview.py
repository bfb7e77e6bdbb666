"""One pass over a slide at low power: its pixels, their colour and grain by dot, a thumbnail."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.core.progress import Progress
from lobule.slides.reader import Box
from lobule.slides.slide import blocks
from lobule.tissue.canvas import Canvas, read_ahead
from lobule.tissue.field import PREVIEW_PX, read_preview
from lobule.tissue.illumination import Illumination, find_illumination
from lobule.tissue.lettering import find_lettering

OVERVIEW_MPP = 8.0
DOT_PX = 4
THUMBNAIL_PX = 1400
_BLOCK_PX = 768


@dataclass(frozen=True)
class Overview:
    """All but the thumbnail is in corrected light. A dot is 4 x 4 pixels of the canvas."""

    canvas: Canvas
    illumination: Illumination
    whole: NDArray[np.uint8]
    colour: NDArray[np.uint8]
    """Red, green and blue x rows x columns of dots."""
    grain: NDArray[np.uint8]
    """Each dot's mean `roughness` of green, which both stains absorb most."""
    unread: NDArray[np.bool_]
    thumbnail: Image.Image
    lettering: NDArray[np.bool_]
    """The dots that burnt-in lettering touches. The light turns it white."""


def read_overview(
    canvas: Canvas, threads: int, progress: Progress, counterstained: bool = False
) -> Overview:
    shape = (math.ceil(canvas.height / DOT_PX), math.ceil(canvas.width / DOT_PX))
    whole = np.empty((canvas.height, canvas.width, 3), np.uint8)
    colour, grain = np.empty((3, *shape), np.uint8), np.empty(shape, np.uint8)
    unread = np.zeros(shape, bool)
    shrink = math.ceil(max(canvas.width, canvas.height) / THUMBNAIL_PX)
    thumbnail = Image.new("RGB", [math.ceil(side / shrink) for side in canvas.box[2:]])

    def keep(box: Box, rgb: NDArray[np.uint8]) -> Image.Image:
        whole[box.place()] = rgb
        image, dots = Image.fromarray(rgb), box.place(DOT_PX)
        colour[:, *dots] = np.moveaxis(np.asarray(image.reduce(DOT_PX)), 2, 0)
        grain[dots] = _by_dot(roughness(np.asarray(image.getchannel("G"))))
        return image

    def read(box: Box) -> tuple[Box, Image.Image]:
        pixels = canvas.read(box)
        if pixels.unread.any():
            unread[box.place(DOT_PX)] = _by_dot(pixels.unread) > 0
        return box, keep(box, pixels.rgb).reduce(shrink)

    def correct(box: Box) -> None:
        keep(box, illumination.correct(whole[box.place()], box, canvas.box))

    unit = math.lcm(DOT_PX, shrink)
    side = unit * max(1, round(_BLOCK_PX / max(canvas.shrink, 1) ** 0.5 / unit))
    parts = list(blocks(canvas.box, side))
    for done, (box, small) in enumerate(read_ahead(read, parts, threads), 1):
        thumbnail.paste(small, (box.x // shrink, box.y // shrink))
        progress("Finding tissue", done, len(parts))
    illumination = find_illumination(_preview(canvas, whole))
    lettering = np.zeros(shape, bool)
    if (drawn := find_lettering(canvas.slide, counterstained)) is not None:
        illumination = illumination.hiding(drawn)
        shares = Image.fromarray(drawn).convert("L").resize(canvas.box[2:], Image.Resampling.BOX)
        lettering = _by_dot(np.asarray(shares)) > 0
    if not illumination.is_good:
        deque(read_ahead(correct, parts, threads), maxlen=0)
    thumbnail = canvas.slide.to_srgb(thumbnail)
    return Overview(canvas, illumination, whole, colour, grain, unread, thumbnail, lettering)


def roughness(values: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The size of the second difference between neighbours, across plus down."""
    padded = np.pad(values, 1, mode="edge").astype(np.int16)
    across, down = np.diff(padded[1:-1], 2, axis=1), np.diff(padded[:, 1:-1], 2, axis=0)
    total = np.abs(across, out=across)
    total += np.abs(down, out=down)
    return total.clip(0, 255, out=total).astype(np.uint8)


def _preview(canvas: Canvas, whole: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Picked and not averaged, as the lamp shows only through narrow gaps in dense tissue."""
    shrink = max(whole.shape) / PREVIEW_PX
    if shrink < 1:
        return read_preview(canvas.slide)
    counts = (max(1, round(side / shrink)) for side in whole.shape[:2])
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count).astype(int)
        for count, side in zip(counts, whole.shape, strict=False)
    )
    return whole[rows].take(columns, axis=1)


def _by_dot(values: NDArray) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(values).convert("L").reduce(DOT_PX))
