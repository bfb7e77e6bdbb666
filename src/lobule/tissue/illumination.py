"""The lamp's colour and its fall towards the edge, estimated from a picture and divided out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.slides.reader import Box
from lobule.tissue.field import FieldOfView, find_field
from lobule.tissue.morphology import Mask

GLASS = 243
"""How bright a scanner shows bare glass."""
_BLOCKS = 14
_BRIGHTEST_SHARE = 0.04
_GAIN_PX = 64
# All in natural logarithms of brightness.
_HARMLESS_TINT = 0.05
_HARMLESS_DIMNESS = 0.10
_HARMLESS_FALL = 0.10
_MAX_GAIN = 1.7
_MAX_GLASS_PINK = 0.2
_PINK = np.array([0.5, -1, 0.5])
_EOSIN = np.array([-0.1, -1.2, -0.3])
"""What it does to red, green and blue, for each unit of pink that it adds."""


@dataclass(frozen=True)
class Illumination:
    """Both maps span the whole scanned area, and are None if there is nothing to do."""

    gain: tuple[Image.Image, ...] | None
    """Red, green and blue."""
    outside: Mask | None

    @property
    def is_good(self) -> bool:
        return self.gain is None and self.outside is None

    def hiding(self, area: Mask) -> "Illumination":
        """The same, but one more area turns white. Its grid spans the scanned area too."""
        if self.outside is None:
            return Illumination(self.gain, area)
        outside = Image.fromarray(self.outside).resize(area.shape[::-1])
        return Illumination(self.gain, area | np.asarray(outside))

    def correct(self, rgb: NDArray[np.uint8], box: Box, whole: Box) -> NDArray[np.uint8]:
        """`rgb` is `box` of a canvas of the size of `whole`. Beyond that it is white already."""
        left, top = max(box.x, 0), max(box.y, 0)
        right = min(box.x + box.width, whole.width)
        bottom = min(box.y + box.height, whole.height)
        if self.is_good or right <= left or bottom <= top:
            return rgb
        rgb = rgb.copy()
        inside = rgb[top - box.y : bottom - box.y, left - box.x : right - box.x]
        corners = (np.array([left, top, right, bottom]) / (whole[2:] * 2) * _GAIN_PX).tolist()
        for channel, gain in enumerate(self.gain or ()):
            factors = gain.resize((right - left, bottom - top), Image.Resampling.BILINEAR, corners)
            inside[..., channel] = np.minimum(inside[..., channel] * np.asarray(factors) + 0.5, 255)
        if self.outside is not None:
            rows = np.arange(top, bottom) * self.outside.shape[0] // whole.height
            columns = np.arange(left, right) * self.outside.shape[1] // whole.width
            inside[self.outside[rows].take(columns, axis=1)] = 255
        return rgb


def find_illumination(preview: NDArray[np.uint8]) -> Illumination:
    """A well-lit scan needs no correction, and gets none."""
    field = find_field(preview)
    gain = _gain(preview, field)
    return Illumination(
        None if gain is None else tuple(map(Image.fromarray, gain)),
        field.outside if field.outside.any() else None,
    )


def _gain(preview: NDArray[np.uint8], field: FieldOfView) -> NDArray[np.float32] | None:
    height, width = field.outside.shape
    side = max(4, round(np.sqrt((~field.outside).sum()) / _BLOCKS))
    rows, columns = height // side, width // side

    def by_block(values: NDArray) -> NDArray:
        cut = values[: rows * side, : columns * side].reshape(rows, side, columns, side, -1)
        return cut.swapaxes(1, 2).reshape(rows * columns, side * side, -1)

    if rows * columns < 4:
        return None
    is_inside = ~by_block(field.outside).any(axis=(1, 2))
    if is_inside.sum() < 4:
        return None
    pixels = by_block(preview)[is_inside]
    order = np.argsort(pixels[..., 1], axis=1, kind="stable")

    def level(ranks: NDArray) -> NDArray:
        return np.log(pixels[np.arange(len(pixels))[:, None], ranks].mean(axis=1) + 1)

    brightest = level(order[:, -max(1, round(_BRIGHTEST_SHARE * side * side)) :])
    usual = level(order[:, :: max(1, side * side // 64)])
    down, across = np.divmod(np.flatnonzero(is_inside), columns)
    places = _places((across + 0.5) * side, (down + 0.5) * side, field)
    fall = _fall(brightest, places)
    lost = fall * _vignette(places)[:, None]
    lamp = _lamp_gain(brightest + lost, usual + lost, is_camera=bool(fall or field.circle))
    if not (lamp.any() or fall):
        return None
    steps = (np.arange(_GAIN_PX) + 0.5) / _GAIN_PX
    everywhere = _places(steps * width, steps[:, None] * height, field)
    gain = lamp[:, None, None] + fall * _vignette(everywhere)
    return np.exp(gain.clip(-0.3, _MAX_GAIN), dtype=np.float32)


def _places(x: NDArray, y: NDArray, field: FieldOfView) -> NDArray:
    """As complex numbers, from the field's centre, with its edge at 1."""
    height, width = field.outside.shape
    if circle := field.circle:
        return (x - circle.x + 1j * (y - circle.y)) / circle.radius
    return (x - width / 2 + 1j * (y - height / 2)) / (np.hypot(width, height) / 2)


def _vignette(places: NDArray) -> NDArray:
    """The shape of the fall in light, from 0 at the centre to 1 at the edge."""
    square = np.minimum(np.abs(places), 1) ** 2
    return 0.75 * square + 0.25 * square**2


def _fall(brightest: NDArray, places: NDArray) -> float:
    """How much darker the edge is. Unlike tissue, vignetting darkens in every direction."""
    pink = brightest @ _PINK
    brightness = brightest.mean(axis=1) - pink * _EOSIN.mean()
    blocks = np.stack([_vignette(places), brightness, 1 / (pink - pink.min() + 0.05) ** 2])
    quarter = np.floor(np.angle(places) / (np.pi / 2)) % 4
    for part in (quarter == n for n in range(4)):
        if part.sum() < 12 or _upper_line(*blocks[:, part])[0] > -_HARMLESS_FALL / 2:
            return 0
    slope, scatter = _upper_line(*blocks)
    return -slope if -slope > max(_HARMLESS_FALL, 4 * scatter) else 0


def _upper_line(x: NDArray, y: NDArray, trust: NDArray) -> tuple[float, float]:
    """Slope and scatter of a regression on the 70th centile, as tissue can only darken."""
    terms, weight = np.column_stack([x, np.ones(len(x))]), trust
    for _ in range(10):
        weighted = terms.T * weight
        line = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(2), weighted @ y)
        miss = y - terms @ line
        weight = trust * np.where(miss > 0, 0.7, 0.3) / np.maximum(np.abs(miss), 0.005)
    return line[0], np.average(np.abs(miss), weights=trust)


def _lamp_gain(brightest: NDArray, usual: NDArray, is_camera: bool) -> NDArray:
    """Lamps run from orange to blue and are never pink, so pink in the brightest parts is stain.

    Only a wide stretch of glass, which is flat, shows a pink tint for certain.
    """
    top = np.argsort(brightest[:, 1])[-max(2, len(brightest) // 12) :]
    white = np.median(brightest[top], axis=0)
    pink = max(white @ _PINK, 0)
    is_flat = (brightest - usual)[:, 1] < 0.03
    is_glass = is_flat & (usual[:, 1] > white[1] - 0.15) & (usual @ _PINK < _MAX_GLASS_PINK)
    if is_glass.mean() > 0.25:
        white, pink = np.median(usual[is_glass], axis=0), 0
    white = white - pink * _EOSIN
    tint, dimness = white - white.mean(), max(np.log(GLASS + 1) - white.mean(), 0)
    # The more stain had to be taken away, the less sure the lamp is.
    excess = max(np.ptp(tint) - _HARMLESS_TINT - pink / 2, dimness - _HARMLESS_DIMNESS - 1.5 * pink)
    return (dimness - tint) * (1 if is_camera else np.clip(excess / 0.04, 0, 1))
