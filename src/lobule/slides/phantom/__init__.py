"""A drawn slide for demonstrations, tests and benchmarks. It is never evidence of accuracy."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.core.errors import InputError
from lobule.slides.phantom.immunostain import immunostain_textures
from lobule.slides.phantom.svs import JPEG_QUALITY, TILE_PX, write_svs
from lobule.slides.phantom.textures import GLASS, TEXTURE_MPP, TEXTURE_PX, draw_textures
from lobule.slides.reader import Box
from lobule.slides.slide import SYNTHETIC_MARK, blocks

_LAYOUT_MPP = 16
_SCALES = (0.25, 0.5, 1, 2, 4, 8)


def write_phantom(
    path: Path | str,
    width: int = 16_000,
    height: int = 12_000,
    mpp: float = 0.5,
    seed: int = 0,
    brown_share: float | None = None,
) -> Path:
    """Write a pyramid in the SVS layout, marked as synthetic in its own description.

    With `brown_share`, it is an immunostain in which that share of the tumour's nuclei is positive.
    """
    if mpp not in _SCALES:
        raise InputError(f"a phantom's mpp must be one of {', '.join(map(str, _SCALES))}")
    random = np.random.default_rng(seed)
    textures = (
        draw_textures(random) if brown_share is None else immunostain_textures(random, brown_share)
    )
    layout = _layout(width * mpp, height * mpp, random)
    thumbnail = Image.new("RGB", layout["stroma"].size, GLASS)
    thumbnail.paste((228, 150, 190), mask=layout["stroma"])
    thumbnail.thumbnail((256, 256))
    return write_svs(
        Path(path),
        (width, height),
        [factor for factor in (1, 4, 16, 32) if mpp * factor <= 16],
        lambda size, factor: _tiles(size, mpp * factor, textures, layout),
        np.asarray(thumbnail),
        f"AppMag = {10 / mpp:g}|MPP = {mpp:g}|Title = {SYNTHETIC_MARK}",
    )


def _layout(
    width_um: float, height_um: float, random: np.random.Generator
) -> dict[str, Image.Image]:
    """Where each texture shows, from the lowest layer to the highest."""
    size = (math.ceil(width_um / _LAYOUT_MPP) + 1, math.ceil(height_um / _LAYOUT_MPP) + 1)
    x = np.linspace(0, 1, size[0], dtype=np.float32)
    y = np.linspace(0, 1, size[1], dtype=np.float32)[:, None]

    def waves(wavelength_um: float) -> NDArray:
        knots = [max(2, round(side / wavelength_um)) for side in (height_um, width_um)]
        coarse = Image.fromarray(random.standard_normal(knots, np.float32))
        return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))

    def oval(centre_x: float, centre_y: float, radius_x: float, radius_y: float) -> NDArray:
        return 1 - np.hypot((x - centre_x) / radius_x, (y - centre_y) / radius_y)

    section = oval(0.5, 0.5, 0.41, 0.37) + 0.07 * waves(width_um / 7) + 0.012 * waves(250)
    mass = oval(0.41, 0.47, 0.17, 0.2) + 0.12 * waves(width_um / 14) + 0.07 * waves(170)
    fat = waves(width_um / 9) + 0.3 * waves(300) - 3.2 * section + 3 * (x - 0.5) + 0.5
    lobules = waves(450) - 1.05
    inside = section > 0
    masks = {
        "stroma": inside,
        "fat": (section > 0.02) & (fat > 0),
        "lobules": (section > 0.08) & (fat < -0.3) & (lobules > 0) & (mass < -0.3),
        "mass": inside & (mass > 0),
    }
    return {name: Image.fromarray(mask).convert("L") for name, mask in masks.items()}


def _tiles(
    size: tuple[int, int],
    mpp: float,
    textures: dict[str, Image.Image],
    layout: dict[str, Image.Image],
) -> Iterator[bytes]:
    """Encoded tiles. One that shows a single texture recurs, and is encoded only once."""
    period = round(TEXTURE_PX * TEXTURE_MPP / mpp)
    masks = {name: np.asarray(mask) for name, mask in layout.items()}
    sheets = {name: _rescaled(texture, period) for name, texture in textures.items()}

    def piece(name: str | None, x: int, y: int) -> Image.Image:
        if name is None:
            return Image.new("RGB", (TILE_PX, TILE_PX), GLASS)
        return sheets[name].crop((x, y, x + TILE_PX, y + TILE_PX))

    @cache
    def plain(name: str | None, x: int, y: int) -> bytes:
        return _encoded(piece(name, x, y))

    step = mpp / _LAYOUT_MPP
    for x, y, _, _ in blocks(Box(0, 0, *size), TILE_PX):
        left, top, side = round(x * step), round(y * step), round(TILE_PX * step)
        ground: str | None = None
        partial: list[str] = []
        for name, mask in masks.items():
            shown = mask[max(top - 1, 0) : top + side + 1, max(left - 1, 0) : left + side + 1]
            if shown.all():
                ground, partial = name, []
            elif shown.any():
                partial.append(name)
        corner = (x % period, y % period)
        if not partial:
            yield plain(ground, *(corner if ground else (0, 0)))
            continue
        tile = piece(ground, *corner)
        for name in partial:
            near = layout[name].crop((left - 1, top - 1, left + side + 1, top + side + 1))
            fade = near.resize(tile.size, Image.Resampling.BILINEAR, (1, 1, side + 1, side + 1))
            tile.paste(piece(name, *corner), mask=fade)
        yield _encoded(tile)


def _rescaled(texture: Image.Image, period: int) -> Image.Image:
    if period > TEXTURE_PX:
        return texture.resize((period, period), Image.Resampling.BILINEAR)
    reduced = texture.reduce(TEXTURE_PX // period)
    if period >= TILE_PX:
        return reduced
    copies = TILE_PX // period
    return Image.fromarray(np.tile(np.asarray(reduced), (copies, copies, 1)))


def _encoded(tile: Image.Image) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(np.asarray(tile), level=JPEG_QUALITY, subsampling="420"))
