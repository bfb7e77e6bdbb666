"""Redrawing a crop of H&E as what the marked fields lack: an immunostain, necrosis or blur.

Stains are optical densities, in natural logarithms, as multiples of the red or blue channel's.
"""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from lobule.cells.cells import EPITHELIAL
from lobule.cells.nuclei import Floats
from lobule.results.layers import ray_directions

Picture = NDArray[np.uint8]
Random = np.random.Generator


def as_immunostain(rgb: Picture, outlines: Floats, classes: NDArray, random: Random) -> Picture:
    """Without eosin, under another counterstain, and with brown in some of the nuclei."""
    density, owners = optical_density(rgb), _owners(_crumpled(outlines, random), len(rgb))
    inside = owners > 0
    # Red light sees haematoxylin and hardly any eosin, so it holds the chromatin's texture.
    usual = np.median(density[inside, 0]) if inside.sum() > 50 else 0.9
    chromatin = (density[..., 0] / max(usual, 0.3)).clip(0.02, 2)
    is_tumour = np.append(False, classes == EPITHELIAL)

    def painted(values: NDArray, sigma: float) -> Floats:
        return gaussian_filter(np.append(0, values[1:]).astype(np.float32)[owners], sigma)

    count = len(is_tumour)
    shape = painted(np.ones(count), 0.8)
    depth = np.where(is_tumour, random.uniform(0.45, 1.1), 1) * random.lognormal(0, 0.3, count)
    flattened = chromatin ** random.uniform(0.3, 1.2) * painted(depth, 0.8)
    around = chromatin ** random.uniform(1, 2) * random.uniform(0.1, 0.85) * (1 - shape)
    blue = (flattened + around) * _between(random, 0.11, 1.1)

    share = random.choice(
        [0, random.uniform(0, 0.3), random.random(), 1], p=[0.05, 0.25, 0.55, 0.15]
    )
    is_brown = random.random(count) < np.where(is_tumour, share, share * random.uniform(0, 0.5))
    levels = _between(random, 0.5, 6) * random.lognormal(0, random.uniform(0.3, 1.3), count)
    grain = np.exp(_noise(random, len(rgb), random.uniform(1.5, 4)) * random.uniform(0.05, 0.55))
    brown = painted(is_brown * levels.clip(0.1, 12), random.uniform(0.4, 1.1))
    if random.random() < 0.5:  # it seeps into the cytoplasm, and leaves crumbs
        seeped = gaussian_filter(brown.clip(max=3), random.uniform(2, 5)) * random.uniform(0, 0.5)
        brown += seeped * np.exp(_noise(random, len(rgb), 5) * random.uniform(0.3, 1)) * (1 - shape)
    brown *= grain * chromatin.clip(0.3) ** random.uniform(0, 1.3)
    blue *= 1 - painted(is_brown, 1) * random.uniform(0, 0.7)

    tissue = (density[..., 1] / np.quantile(density[::4, ::4, 1], 0.6).clip(0.25)).clip(0, 1.5)
    if random.random() < 0.35:  # a brown cast, in patches
        patches = (1 + 0.6 * _noise(random, len(rgb), 50)).clip(0)
        brown += tissue * patches * _between(random, 0.03, 0.28) * (1 - 0.7 * shape)
    if random.random() < 0.06:  # a stain of cytoplasm or membranes, which is no nucleus
        cells = (painted(is_tumour, random.uniform(3, 7)) - 0.12) * 12
        mottled = np.exp(_noise(random, len(rgb), 6) * 0.4) * _between(random, 0.5, 2.5)
        brown = cells.clip(0, 1) * mottled * (1 - shape * random.uniform(0.6, 1))
    green = random.uniform(0.5, 1.2)
    haematoxylin = np.array([1, green, green * random.uniform(0.05, 0.65)], np.float32)
    red = random.uniform(0.28, 0.65)
    dab = np.array([red, red + (1 - red) * random.uniform(0.3, 0.65), 1], np.float32)
    grey = tissue * (1 - shape) * _between(random, 0.01, 0.12)
    if random.random() < 0.12:  # the surgeon's ink
        crumbs = _noise(random, len(rgb), 3) + 1.5 * _noise(random, len(rgb), 10)
        strip = (2 * _noise(random, len(rgb), 45) - 0.5).clip(0, 1) * (1 - shape)
        grey += (crumbs + random.uniform(-1, 1)).clip(0) * strip * random.uniform(0.2, 0.7)
    drawn = blue[..., None] * haematoxylin + brown[..., None] * dab + grey[..., None]
    return _photographed(np.exp(-drawn), random)


def with_necrosis(rgb: Picture, random: Random) -> tuple[Picture, NDArray[np.bool_]]:
    """With a patch of cracked, granular pink and shrunken nuclei, and where that patch lies."""
    side, density = len(rgb), optical_density(rgb)
    ranked = density[::3, ::3].reshape(-1, 3)
    ranked = ranked[ranked[:, 0].argsort()]
    tenth = len(ranked) // 10
    pink = ranked[2 * tenth : 6 * tenth].mean(0) * random.uniform(0.7, 1.5)
    pink += np.array([0.05, 0.5, 0.15]) * random.random()
    dark = ranked[-tenth // 4 :].mean(0) + np.array([0.3, 0.45, 0.15])
    dark *= max(1, random.uniform(1, 2.2) / dark[0])

    # The tissue's own pixels, stirred, are as grainy as that laboratory's pictures are.
    stirs = [_noise(random, side, random.uniform(4, 9)) * 5 for _ in "yx"]
    stirred = density[*(np.mgrid[:side, :side] + stirs).astype(np.intp).clip(0, side - 1)]
    dead = pink + (np.minimum(stirred, 1.7 * pink) - pink) * random.uniform(0.1, 0.8)
    grain = 1 + random.uniform(0.05, 0.25) * _noise(random, side, random.uniform(2, 4))
    ghosts, dust = (_noise(random, side, random.uniform(*size)) for size in ((6, 14), (3, 8)))
    dead *= np.exp(ghosts * random.uniform(0, 0.3))[..., None]
    dead += (dark - dead) * (dust.clip(0, 2) * random.uniform(0, 0.3))[..., None]
    jagged = _noise(random, side, random.uniform(7, 30)) + _noise(random, side, 4) * 0.3
    cracks = (np.abs(jagged) / _between(random, 0.05, 0.8)) ** 2
    cracks += _noise(random, side, 20).clip(0) + random.uniform(-0.2, 0.8)
    dead *= (grain * cracks.clip(0.05, 1))[..., None]

    count = int(_between(random, 20, 220))
    sizes = random.lognormal(random.uniform(0.6, 1.3), 0.5, (count, 1, 1)).clip(0.7, 6.5)
    sizes = (
        sizes * random.uniform(0.8, 1.2, (count, 10, 1)) * random.uniform(0.8, 1.2, (count, 1, 2))
    )
    crumbs = random.uniform(0, side, (count, 1, 2)) + sizes * ray_directions(10)
    depth = np.append(0, random.uniform(0.15, 1.4, count).clip(max=1))[_owners(crumbs, side)]
    dead += (dark - dead) * (gaussian_filter(depth, random.uniform(0.5, 1.4)) * grain)[..., None]
    dead = gaussian_filter(dead, random.uniform(0.4, 0.9), axes=(0, 1))
    patch = (5 * (_noise(random, side, 90) + random.uniform(-0.3, 1))).clip(0, 1)[..., None]
    return _bytes(np.exp(-(density + (dead - density) * patch))), patch[..., 0] > 0.5


def out_of_focus(rgb: Picture, sigma_px: float) -> Picture:
    return _bytes(gaussian_filter(rgb / np.float32(255), (sigma_px, sigma_px, 0)))


def _photographed(light: Floats, random: Random) -> Picture:
    """Under another lamp, through another lens and camera."""
    sigma, flare = _between(random, 0.3, 1.6), random.uniform(0, 0.15) * (random.random() < 0.5)
    light = gaussian_filter(flare + (1 - flare) * light, (sigma, sigma, 0))
    lamp = random.uniform(0.8, 1) * random.lognormal(0, [0.015, 0.01, 0.03])
    lamp[2] *= 1 - random.uniform(0, 0.15) * (random.random() < 0.25)
    noise = random.standard_normal((*light.shape[:2], 1), np.float32) * random.uniform(0, 0.012)
    encoded = io.BytesIO()
    picture = Image.fromarray(_bytes(light * lamp.astype(np.float32) + noise))
    picture.save(encoded, "JPEG", quality=int(random.integers(70, 100)), subsampling=0)
    return np.asarray(Image.open(encoded))


def _crumpled(outlines: Floats, random: Random) -> NDArray:
    """A network's outlines are smoother than nuclei, and the heat of staining distorts them."""
    middles = outlines.mean(axis=1, keepdims=True)
    bumps = gaussian_filter(random.standard_normal(outlines.shape[:2]), (0, 2), mode="wrap")
    stretch = random.uniform(0.95, 1.15) + bumps * random.uniform(0, 0.55)
    return middles + (outlines - middles) * stretch[..., None]


def _owners(outlines: NDArray, side: int) -> NDArray:
    """For each pixel, its outline's number from 1, or else 0."""
    picture = Image.new("I", (side, side))
    pen = ImageDraw.Draw(picture)
    for number, outline in enumerate(outlines, 1):
        pen.polygon(outline.ravel().tolist(), number)
    return np.asarray(picture)


def _noise(random: Random, side: int, size_px: float) -> Floats:
    coarse = random.standard_normal((round(side / size_px) + 1,) * 2, np.float32)
    return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def _between(random: Random, low: float, high: float) -> float:
    """Evenly on a log scale."""
    return float(low * (high / low) ** random.random())


def optical_density(rgb: Picture) -> Floats:
    return -np.log(rgb.clip(8, 245) / np.float32(245))


def _bytes(light: NDArray) -> Picture:
    return (light * 255 + 0.5).clip(0, 255).astype(np.uint8)
