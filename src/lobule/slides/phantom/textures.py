"""Drawn imitations of H&E tissue. Each is a square that joins up with itself on every side."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

TEXTURE_MPP = 0.5
TEXTURE_PX = 2048
GLASS = (243, 242, 244)

_Colour = tuple[int, int, int]
_COLLAGEN = (228, 150, 190)
_CLEFT = (243, 226, 236)
_CYTOPLASM = (176, 112, 172)
_NUCLEUS = (92, 52, 134)
_LYMPHOCYTE = (66, 36, 112)


class Sheet:
    def __init__(self, ground: _Colour, random: np.random.Generator) -> None:
        self.image = Image.new("RGB", (TEXTURE_PX, TEXTURE_PX), ground)
        self.random = random
        self._pen = ImageDraw.Draw(self.image)
        self._phases = random.uniform(0, 2 * np.pi, 3)

    def scatter(self, count: int) -> NDArray:
        """Places are complex numbers, so that turning is multiplying."""
        return self.random.uniform(0, TEXTURE_PX, (count, 2)) @ np.array([1, 1j])

    def around(self, centres: NDArray, count: int, radius: float) -> NDArray:
        shape = (len(centres), count)
        reach = radius * np.sqrt(self.random.random(shape))
        return (centres[:, None] + reach * np.exp(2j * np.pi * self.random.random(shape))).ravel()

    def grain(self, centres: NDArray) -> NDArray:
        """The direction in which fibres run."""
        x, y = (2 * np.pi * part / TEXTURE_PX for part in (centres.real, centres.imag))
        a, b, c = self._phases
        return 0.6 + 0.6 * np.sin(x + a) + 0.5 * np.sin(2 * y + b) + 0.3 * np.sin(3 * x - y + c)

    def blobs(
        self,
        centres: NDArray,
        radii: tuple[float, float],
        colour: _Colour,
        shade: float = 0.15,
        rough: float = 0.08,
        along_grain: bool = False,
    ) -> None:
        count, random = len(centres), self.random
        turn = np.linspace(0, 2 * np.pi, 14, endpoint=False)
        shapes = (radii[0] * np.cos(turn) + 1j * radii[1] * np.sin(turn)) * random.normal(
            random.uniform(0.75, 1.25, (count, 1)), rough, (count, len(turn))
        )
        angles = random.normal(self.grain(centres), 0.15 if along_grain else 3)
        centres = centres.real % TEXTURE_PX + 1j * (centres.imag % TEXTURE_PX)
        outlines = centres[:, None] + shapes * np.exp(1j * angles)[:, None]
        density = random.lognormal(0, shade, (count, 1))
        fills = (255 * (np.array(colour) / 255) ** density).astype(int)
        for shift_x, shift_y in product((0, -TEXTURE_PX, TEXTURE_PX), repeat=2):
            moved = outlines + complex(shift_x, shift_y)
            inside = (np.minimum(moved.real, moved.imag) >= 0) & (
                np.maximum(moved.real, moved.imag) <= TEXTURE_PX
            )
            shown = inside.any(axis=1)
            for points, fill in zip(
                moved[shown].view(float).tolist(), fills[shown].tolist(), strict=True
            ):
                self._pen.polygon(points, tuple(fill))

    def nuclei(self, centres: NDArray, radius: float, colour: _Colour = _NUCLEUS) -> None:
        self.blobs(centres, (radius * 1.15, radius * 0.85), colour, shade=0.2)


def draw_textures(random: np.random.Generator) -> dict[str, Image.Image]:
    stroma = _stroma(random)
    return {
        "stroma": stroma,
        "fat": _fat(random),
        "lobules": _lobules(stroma, random),
        "mass": _mass(stroma, random),
    }


def _stroma(random: np.random.Generator) -> Image.Image:
    sheet = Sheet(_COLLAGEN, random)
    sheet.blobs(sheet.scatter(500), (170, 26), _COLLAGEN, shade=0.25, along_grain=True)
    sheet.blobs(sheet.scatter(3500), (70, 5), _COLLAGEN, shade=0.3, along_grain=True)
    sheet.blobs(sheet.scatter(1100), (60, 3.5), _CLEFT, along_grain=True)
    sheet.blobs(sheet.scatter(600), (13, 3), _NUCLEUS, along_grain=True)
    return sheet.image


def _fat(random: np.random.Generator) -> Image.Image:
    import shapely

    sheet = Sheet(GLASS, random)
    column, row = np.mgrid[:13, :14].reshape(2, -1)
    seeds = np.column_stack([(column + row % 2 / 2) / 13, row / 14])
    seeds += random.normal(0, 0.014, seeds.shape)
    repeated = np.concatenate([seeds + shift for shift in product((-1, 0, 1), repeat=2)])
    walls = shapely.voronoi_polygons(shapely.multipoints(repeated * TEXTURE_PX), only_edges=True)
    ends = shapely.get_coordinates(walls).reshape(-1, 4)
    pen = ImageDraw.Draw(sheet.image)
    for wall in ends.clip(-TEXTURE_PX, 2 * TEXTURE_PX).tolist():
        pen.line(wall, (218, 140, 184), width=4 + int(wall[2] - wall[0]) % 4)
    joints = ends[:, 0] + 1j * ends[:, 1]
    joints = joints[((ends[:, :2] >= 0) & (ends[:, :2] < TEXTURE_PX)).all(axis=1)]
    sheet.blobs(joints, (10, 8), _COLLAGEN)
    sheet.nuclei(joints[::5], 5)
    return sheet.image


def _lobules(stroma: Image.Image, random: np.random.Generator) -> Image.Image:
    sheet = Sheet(_COLLAGEN, random)
    sheet.image.paste(stroma)
    column, row = np.mgrid[:17, :18].reshape(2, -1)
    acini = sheet.around(((column + row % 2 / 2) / 17 + 1j * row / 18) * TEXTURE_PX, 1, 22)
    acini = acini[random.random(len(acini)) < 0.7]
    sheet.blobs(acini, (45, 42), (200, 136, 188), rough=0.04)
    sheet.blobs(acini, (15, 11), _CLEFT)
    ring = 31 * np.exp(2j * np.pi * np.arange(14) / 14)
    sheet.nuclei(sheet.around((acini[:, None] + ring).ravel(), 1, 3), 6)
    return sheet.image


def _mass(stroma: Image.Image, random: np.random.Generator) -> Image.Image:
    sheet = Sheet(_COLLAGEN, random)
    sheet.image.paste(Image.blend(stroma, Image.new("RGB", stroma.size, (214, 160, 200)), 0.5))
    sheet.nuclei(sheet.around(sheet.scatter(50), 40, 130), 5, _LYMPHOCYTE)
    # Thin, wandering cords: round nests would look like lobules.
    starts = sheet.scatter(520)
    headings = random.normal(sheet.grain(starts), 0.8)[:, None]
    headings = headings + random.normal(0, 0.35, (len(starts), 7)).cumsum(axis=1)
    cords = (starts[:, None] + (20 * np.exp(1j * headings)).cumsum(axis=1)).ravel()
    sheet.blobs(cords[::6], (26, 16), _CLEFT)
    sheet.blobs(cords, (20, 17), _CYTOPLASM)
    cells = sheet.around(cords, 2, 14)
    sheet.nuclei(cells, 7)
    sheet.nuclei(sheet.around(cells[::2], 1, 3), 2.2, (50, 22, 90))
    return sheet.image
