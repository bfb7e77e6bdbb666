"""Drawn tiles on which a network's arithmetic is checked, so that no slide has a say in it.

Each is a heap of overlapping discs in the colours of stains, whose sizes follow a power law. Such
"dead leaves" have the edges and the spectrum of real pictures. Some are faint, blurred or partly
blank, which is where 8-bit arithmetic does worst.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from lobule.inference.preprocessing import Tiles

_GLASS = np.array([243, 242, 244])
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
"""The optical densities of haematoxylin, eosin and DAB."""
_PIXELS_PER_DISC = 20
_KINDS = ("full", "partly blank", "full", "faint", "full", "nearly blank", "immunostain", "blurred")


def probe_tiles(count: int, side: int, seed: int) -> Tiles:
    random = np.random.default_rng(seed)
    return np.array([_drawn(_KINDS[n % len(_KINDS)], side, random) for n in range(count)])


def _drawn(kind: str, side: int, random: np.random.Generator) -> Tiles:
    count = side**2 // _PIXELS_PER_DISC + 1
    radii = random.uniform(1, 3) / np.sqrt(random.uniform(1e-3, 1, (count, 1)))
    radii = radii * random.uniform(0.4, 1.3, (count, 2))
    centres = random.uniform(0, side, (count, 2))
    strengths = np.array([0.6, 0.05, 0.6] if kind == "immunostain" else [0.6, 0.5, 0.02])
    strengths *= random.uniform(0.4, 1.6, 3) * (0.15 if kind == "faint" else 1)
    amounts = random.gamma([0.6, 2, 0.5], 1 / np.array([0.6, 2, 0.5]), (count, 3)) * strengths
    colours = _GLASS * np.exp(-amounts @ (_STAINS * random.uniform(0.8, 1.2, (3, 3))))
    picture = Image.new("RGB", (side, side), tuple(_GLASS))
    pen = ImageDraw.Draw(picture)
    boxes = np.hstack([centres - radii, centres + radii])
    for box, colour in zip(boxes.tolist(), colours.astype(int).tolist(), strict=True):
        pen.ellipse(box, tuple(colour))
    if kind.endswith("blank"):
        for x, y in random.uniform(0, side, (9 if kind == "nearly blank" else 2, 2)):
            pen.circle((x, y), 0.35 * side, tuple(_GLASS))
    blur = 3 if kind == "blurred" else random.uniform(0.4, 1.2)
    noise = random.normal(0, random.uniform(0, 3), (side, side, 1))
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(blur)))
    return (pixels + noise).clip(0, 255).astype(np.uint8)
