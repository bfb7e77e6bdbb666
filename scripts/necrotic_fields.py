"""Fields that teach the nucleus network that a small dark nucleus in necrosis is debris.

Real lymphocytes are pasted on real necrosis, where nothing is to be found, and on living tissue of
the same slides, where they are. So neither the pasting nor the stain tells the two apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter, zoom

from lobule import open_slide
from lobule.cells.cells import LYMPHOCYTE
from lobule.cells.model import NucleusModel
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.training.nuclei.fields import MPP, AnnotatedField
from lobule.training.nuclei.redrawing import optical_density
from lobule.training.nuclei.teaching import model_labelled

SQUARE_PX = 256
_GRANULOMA = shapely.Polygon(
    [(3000, 19100), (4200, 19300), (5200, 20300), (5000, 21000), (4200, 21400), (3200, 20100)]
)
_DEAD_LUNG = shapely.box(1500, 1000, 7000, 13000) - shapely.box(6000, 4000, 7000, 5100)
_LIVER = shapely.box(0, 11000, 14000, 24000) - _GRANULOMA.buffer(700)
# Each slide's scale, the model-labelled area in which squares are centred, and their number.
NECROTIC = {"lung-HE3.tif": (0.263, _DEAD_LUNG, 40), "granuloma.tif": (0.5, _GRANULOMA, 25)}
LIVING = {
    "lung-HE4.tif": (0.263, shapely.box(10000, 15500, 20000, 21500), 25),
    "granuloma.tif": (0.5, _LIVER, 15),
}
_SPRITE_PX = 32
_EOSIN = np.array([0.15, 0.95, 0.25])
Random = np.random.Generator
Sprite = tuple[np.ndarray, np.ndarray]
"""A nucleus's optical density over its mean, and its outline about its centre."""


def necrotic_fields(
    atlas: Path, donors: Sequence[AnnotatedField], teacher: NucleusModel
) -> Iterator[AnnotatedField]:
    random, sprites = np.random.default_rng(0), list(_lymphocytes(donors))
    for is_dead, sources in ((True, NECROTIC), (False, LIVING)):
        for name, (mpp, area, count) in sources.items():
            for rgb in _squares(atlas / name, mpp, area, count, random):
                field = _pasted(model_labelled(name, rgb, teacher), sprites, is_dead, random)
                yield replace(field, strengths=field.strengths * (not is_dead))


def _lymphocytes(fields: Sequence[AnnotatedField]) -> Iterator[Sprite]:
    half = _SPRITE_PX // 2
    offsets = np.arange(-half, half) + 0.5
    for field in fields:
        density = optical_density(field.pixels[..., :3].astype(float))[..., 1]
        for at in np.flatnonzero((field.classes == LYMPHOCYTE) & field.is_outlined):
            x, y = centre = field.centres[at].round().astype(int)
            around = density[y - half : y + half, x - half : x + half]
            if around.shape[:2] == (_SPRITE_PX, _SPRITE_PX):
                outline = field.outlines[at] - centre
                inside = shapely.contains_xy(shapely.Polygon(outline), offsets, offsets[:, None])
                edge = (1.6 * gaussian_filter(inside.astype(float), 0.8)).clip(max=1)
                yield around * edge / around[inside].mean(), outline


def _squares(
    path: Path, mpp: float, area: shapely.Geometry, count: int, random: Random
) -> Iterator[np.ndarray]:
    with open_slide(path, mpp) as slide:
        canvas = Canvas(slide, MPP)
        while count:
            centre = random.uniform(area.bounds[:2], area.bounds[2:])
            if shapely.contains_xy(area, *centre):
                left, top = (centre * mpp / MPP - SQUARE_PX / 2).astype(int).tolist()
                rgb = canvas.read(Box(left, top, SQUARE_PX, SQUARE_PX)).rgb
                if (rgb[..., 1] < 225).mean() > 0.6:
                    count -= 1
                    yield rgb


def _pasted(
    field: AnnotatedField, sprites: Sequence[Sprite], is_dead: bool, random: Random
) -> AnnotatedField:
    """Under another stain. Dying nuclei shrink, darken and break up, and their cells turn red."""
    density = optical_density(field.pixels[..., :3].astype(float))
    is_glass = gaussian_filter(density[..., 1], 3) < 0.1
    density *= random.uniform(0.5, 1.3) / np.quantile(density[..., 1], 0.8)
    density[..., 0] += (density[..., 1] - density[..., 0]) * random.uniform(0, 0.65) ** 2
    density[..., 2] *= random.uniform(0.45, 1.1)
    usual = np.median(density[~is_glass], axis=0)
    chromatin = random.uniform((0.7, 1, 0.3), (1.1, 1, 0.6)) * random.uniform(0.6, 2)
    redness = max(0, random.uniform(-0.7, 1.2)) * is_dead
    centres, outlines = list(field.centres), list(field.outlines)
    for centre in random.integers(20, SQUARE_PX - 20, (random.integers(20, 220), 2)):
        x, y = centre
        nearest = np.linalg.norm(centres - centre, axis=1).min() if centres else np.inf
        if nearest < (6 if is_dead else 12) or is_glass[y, x]:
            continue
        sprite, outline = sprites[random.integers(len(sprites))]
        half = round(_SPRITE_PX / 2 * random.uniform(0.4 if is_dead else 0.9, 1.2))
        scale = 2 * half / _SPRITE_PX
        sprite = zoom(sprite, scale, order=1)[..., None]
        under = density[y - half : y + half, x - half : x + half]
        cytoplasm = (6 * gaussian_filter(sprite, (2, 2, 0))).clip(max=1)
        under += cytoplasm * _EOSIN * redness * random.random()
        np.maximum(under, sprite * (usual + chromatin * random.uniform(0.6, 1.2)), out=under)
        centres.append(centre)
        outlines.append(centre + outline * scale)
    added = len(centres) - len(field.centres)
    pixels = field.pixels.copy()
    pixels[..., :3] = (245 * np.exp(-density)).clip(0, 255)
    return replace(
        field,
        pixels=pixels,
        centres=np.float32(centres),
        classes=np.append(field.classes, [LYMPHOCYTE] * added).astype(np.intp),
        outlines=np.float32(outlines),
        strengths=np.append(field.strengths, np.ones(added)),
        shares=np.vstack([field.shares, np.eye(3)[[LYMPHOCYTE] * added]]),
    )
