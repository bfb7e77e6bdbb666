"""Drawn imitations of an immunostain: brown and blue nuclei on an all but colourless ground."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from lobule.slides.phantom.textures import TEXTURE_PX, Sheet

_GROUND = (230, 230, 235)
_FIBRE = (217, 219, 229)
_CYTOPLASM = (212, 214, 226)
_BLUE = (150, 165, 208)
_LYMPHOCYTE = (92, 106, 172)
BROWN = (122, 74, 40)


def immunostain_textures(random: np.random.Generator, share: float) -> dict[str, Image.Image]:
    """As `draw_textures`, with this share of the tumour's nuclei brown."""
    stroma = _photographed(_stroma(random))
    return dict.fromkeys(("stroma", "fat", "lobules"), stroma) | {"mass": tumour(random, share)[0]}


def tumour(
    random: np.random.Generator,
    share: float,
    brown: tuple[int, int, int] = BROWN,
    in_cytoplasm: bool = False,
) -> tuple[Image.Image, NDArray[np.complex128], NDArray[np.bool_]]:
    """Nests among stroma and lymphocytes; where each tumour nucleus is, and whether it is brown."""
    sheet = _stroma(random)
    sheet.nuclei(sheet.around(sheet.scatter(30), 25, 90), 5, _LYMPHOCYTE)
    column, row = np.mgrid[:80, :92].reshape(2, -1)
    cells = sheet.around(((column + row % 2 / 2) / 80 + 1j * row / 92) * TEXTURE_PX, 1, 4)
    cells = cells[np.abs(cells[:, None] - sheet.scatter(110)).min(axis=1) < 95]
    is_brown = random.random(len(cells)) < share
    sheet.blobs(cells, (19, 18), _CYTOPLASM, shade=0.08)
    if in_cytoplasm:
        sheet.blobs(cells[is_brown], (18, 17), brown)
    in_nucleus = is_brown & (not in_cytoplasm)
    sheet.nuclei(cells[~in_nucleus], 8, _BLUE)
    sheet.blobs(sheet.around(cells, 2, 4), (1.8, 1.4), (118, 132, 188))
    sheet.blobs(cells[in_nucleus], (9.2, 6.8), brown, shade=0.35)
    return _photographed(sheet), cells, is_brown


def _stroma(random: np.random.Generator) -> Sheet:
    sheet = Sheet(_GROUND, random)
    sheet.blobs(sheet.scatter(3000), (70, 4), _FIBRE, shade=0.25, along_grain=True)
    sheet.blobs(sheet.scatter(600), (13, 3), _BLUE, along_grain=True)
    return sheet


def _photographed(sheet: Sheet) -> Image.Image:
    soft = np.asarray(sheet.image.filter(ImageFilter.GaussianBlur(0.7)))
    grain = sheet.random.integers(-4, 5, (TEXTURE_PX, TEXTURE_PX, 1), np.int16)
    return Image.fromarray((soft + grain).clip(0, 255).astype(np.uint8))
