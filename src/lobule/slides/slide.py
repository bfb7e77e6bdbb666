"""One slide, whatever its format, read at any resolution in bounded blocks."""

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, product
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from lobule.core.reasons import Reason, because
from lobule.slides.fingerprint import stamp
from lobule.slides.reader import Box, Level, Reader, Scene, UnreadableAreaError
from lobule.slides.scale import Scale, scale_needed

SYNTHETIC_MARK = "Lobule synthetic phantom"
SAME_SCALE = 0.05

_BLOCK_PX = 1024
_MAX_RETRY_PX, _MIN_RETRY_PX = 512, 128
# Scanners' levels miss round factors by a little; reading the next finer one costs 4 to 16 times.
_LEVEL_TOLERANCE = 1.06
_LANCZOS_RADIUS = 3

Area = tuple[float, float, float, float]
"""x, y, width and height."""
_Painted = tuple[Image.Image, Image.Image | None]
"""The colours and, if there are any, the gaps: unscanned in red, unread in green."""


@dataclass(frozen=True)
class Pixels:
    """An area of a slide. `rgb` is white wherever it is `unscanned` or `unread` (damaged)."""

    rgb: NDArray[np.uint8]
    unscanned: NDArray[np.bool_]
    unread: NDArray[np.bool_]


def blocks(box: Box, side: int) -> Iterator[Box]:
    """A box cut into squares of this side, in reading order. The last ones are smaller."""
    for y in range(box.y, box.y + box.height, side):
        for x in range(box.x, box.x + box.width, side):
            yield Box(x, y, min(side, box.x + box.width - x), min(side, box.y + box.height - y))


def printable(name: Path | str) -> str:
    """A file's name as valid Unicode, which JSON needs. A stray byte becomes %E9."""
    return re.sub("[\ud800-\udfff]", lambda stray: f"%{ord(stray[0]) % 256:02X}", str(name))


def on_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        return image
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


class Slide:
    """Coordinates are (x, y) in level-0 pixels. Several threads may read at once."""

    name: str
    width: int
    height: int
    bounds: Box
    levels: tuple[Level, ...]
    scale: Scale | None
    scenes: tuple[Scene, ...]
    exif_orientation: int
    """How the stored pixels were turned on opening, from 1 (not at all) to 8, as in EXIF."""

    def __init__(self, path: Path, reader: Reader, given: Scale | None = None) -> None:
        self._reader = reader
        self.path, self.name = path, printable(path.name)
        self.format = reader.format
        self.files = reader.files
        self.levels = reader.levels
        self.width, self.height, _ = reader.levels[0]
        self.bounds = reader.bounds or Box(0, 0, self.width, self.height)
        self.synthetic = SYNTHETIC_MARK in reader.description
        self.has_colour_profile = bool(reader.icc_profile)
        self.stated_scale = stated = reader.stated_scale
        self.scale = given or (stated if stated and stated.is_plausible else None)
        self.scenes = reader.scenes
        self.exif_orientation = reader.exif_orientation
        self._given = given
        self.stamp = stamp(reader.files)
        """Taken now, so that it cannot vouch for a file that is replaced during the work."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()

    @property
    def notes(self) -> tuple[Reason, ...]:
        """What a user should know of how the file was read."""
        given, stated = self._given, self.stated_scale
        if not (given and stated and stated.is_plausible):
            return self._reader.notes
        if math.isclose(given.mpp, stated.mpp, rel_tol=SAME_SCALE):
            return self._reader.notes
        template = "The file states {stated:.3g} µm per pixel, but was read at {mpp:.3g}, as given"
        overruled = because("scale_overruled", template, stated=stated.mpp, mpp=given.mpp)
        return (*self._reader.notes, overruled)

    def require_scale(self) -> Scale:
        if self.scale is None:
            raise scale_needed(self.name, self.stated_scale)
        return self.scale

    def level_for(self, downsample: float) -> int:
        """The coarsest level that still holds the detail of this downsample."""
        limit = downsample * _LEVEL_TOLERANCE
        return max((n for n, level in enumerate(self.levels) if level[2] <= limit), default=0)

    def read(self, area: Area, size: tuple[int, int], averaged: bool = False) -> Pixels:
        """`area` resampled to `size`, in the colours that the file stores.

        `averaged` is for an area in which a whole number of a level's pixels make each pixel.
        """
        x, y, width, height = area
        level = self.level_for(min(width / size[0], height / size[1]))
        downsample = self.levels[level].downsample
        step_x, step_y = width / size[0] / downsample, height / size[1] / downsample
        shape = size[::-1]
        pixels = Pixels(
            np.full((*shape, 3), 255, np.uint8), np.ones(shape, bool), np.zeros(shape, bool)
        )
        # Only pixels whose centres lie on the slide are read.
        left, right = _inside(x, width / size[0], size[0], self.width)
        top, bottom = _inside(y, height / size[1], size[1], self.height)
        for part in blocks(Box(left, top, right - left, bottom - top), _BLOCK_PX):
            source = (
                x / downsample + part.x * step_x,
                y / downsample + part.y * step_y,
                part.width * step_x,
                part.height * step_y,
            )
            resample = self._averaged if averaged else self._resampled
            rgb, gaps = resample(level, source, (part.width, part.height))
            place = part.place()
            pixels.rgb[place] = rgb
            pixels.unscanned[place] = False if gaps is None else gaps[..., 0] > 127
            if gaps is not None:
                pixels.unread[place] = gaps[..., 1] > 127
        return pixels

    def display(self, area: Area, size: tuple[int, int]) -> Image.Image:
        """For a screen. Where a level is a whole factor finer, its pixels are only averaged."""
        level = self.level_for(min(area[2] / size[0], area[3] / size[1]))
        level_width, level_height, downsample = self.levels[level]
        x, y, width, height = (length / downsample for length in area)
        factor = max(round(width / size[0]), 1)
        box = Box(round(x), round(y), size[0] * factor, size[1] * factor)
        is_whole_factor = abs(box.width - width) < 0.5 and abs(box.height - height) < 0.5
        is_inside = (
            0 <= box.x <= level_width - box.width and 0 <= box.y <= level_height - box.height
        )
        if is_whole_factor and is_inside:
            image = self._reduced(level, box, factor)[0]
            image.info = {}  # Pillow would write a picture's comment, which may be a name, back out
            return self.to_srgb(image)
        return self.to_srgb(Image.fromarray(self.read(area, size).rgb))

    def to_srgb(self, image: Image.Image) -> Image.Image:
        """Stored colours as a screen should show them."""
        return self._display_transform.apply(image) if self._display_transform else image

    @cached_property
    def _display_transform(self) -> ImageCms.ImageCmsTransform | None:
        if not self._reader.icc_profile:
            return None
        try:
            profile = ImageCms.getOpenProfile(io.BytesIO(self._reader.icc_profile))
            return ImageCms.buildTransform(
                profile, ImageCms.createProfile("sRGB"), "RGB", "RGB", flags=ImageCms.Flags.NOCACHE
            )
        except ImageCms.PyCMSError:  # damaged, or for greyscale or CMYK
            return None

    def _resampled(
        self, level: int, area: Area, size: tuple[int, int]
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8] | None]:
        """Whole factors are averaged away block by block, and a Lanczos filter does the rest."""
        x, y, width, height = area
        step = min(width / size[0], height / size[1])
        factor = max(1, int(step / 1.5))
        is_exact = (width, height) == size and x % 1 == y % 1 == 0
        margin = 0 if is_exact else _LANCZOS_RADIUS * max(step, 1)
        left, right = _span(x - margin, x + width + margin, factor, self.levels[level].width)
        top, bottom = _span(y - margin, y + height + margin, factor, self.levels[level].height)
        rgb, gaps = self._reduced(level, Box(left, top, right - left, bottom - top), factor)
        corners = np.array([x - left, y - top, x + width - left, y + height - top]) / factor
        x0, y0, x1, y1 = corners.clip(0, rgb.size * 2).tolist()
        box = (x0, y0, x1, y1)
        is_exact &= rgb.size == size  # a level may be rounded down, and lack its last row
        return (
            np.asarray(rgb if is_exact else rgb.resize(size, Image.Resampling.LANCZOS, box)),
            None if gaps is None else np.asarray(gaps.resize(size, Image.Resampling.BILINEAR, box)),
        )

    def _averaged(
        self, level: int, area: Area, size: tuple[int, int]
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8] | None]:
        factor, (width, height, _) = round(area[2] / size[0]), self.levels[level]
        box = Box(round(area[0]), round(area[1]), size[0] * factor, size[1] * factor)
        if min(box.x, box.y) < 0 or box.x + box.width > width or box.y + box.height > height:
            return self._resampled(level, area, size)
        rgb, gaps = self._reduced(level, box, factor)
        return np.asarray(rgb), None if gaps is None else np.asarray(gaps)

    def _reduced(self, level: int, box: Box, factor: int) -> _Painted:
        side = factor * max(1, round((_BLOCK_PX + 64) / factor))
        return _joined(box, blocks(box, side), partial(self._block, level), factor)

    def _block(self, level: int, box: Box, retry_px: int = _MAX_RETRY_PX) -> _Painted:
        """One that fails is cut where files cut their tiles, so a bad tile costs little more."""
        try:
            image = self._reader.read(level, box)
        except UnreadableAreaError:
            if retry_px < _MIN_RETRY_PX:
                return Image.new("RGB", box[2:], "white"), Image.new("RGB", box[2:], "lime")
            smaller = partial(self._block, level, retry_px=retry_px // 2)
            return _joined(box, _cut_on_grid(box, retry_px), smaller)
        if image.mode == "RGB":
            return image, None
        if np.asarray(image.getchannel("A")).min() == 255:
            return image.convert("RGB"), None
        gaps = Image.new("RGB", box[2:], "red")
        gaps.paste("black", mask=image)
        return on_white(image), gaps


def _joined(
    box: Box, parts: Iterable[Box], paint: Callable[[Box], _Painted], factor: int = 1
) -> _Painted:
    """The parts of a box side by side, `factor` times smaller."""
    size = (math.ceil(box.width / factor), math.ceil(box.height / factor))
    rgb, gaps = None, None
    for part in parts:
        colours, gap = paint(part)
        if factor > 1:
            colours, gap = colours.reduce(factor), gap and gap.reduce(factor)
        if part == box:
            return colours, gap
        corner = ((part.x - box.x) // factor, (part.y - box.y) // factor)
        rgb = rgb or Image.new("RGB", size)
        rgb.paste(colours, corner)
        if gap:
            gaps = gaps or Image.new("RGB", size)
            gaps.paste(gap, corner)
    return rgb or Image.new("RGB", size), gaps


def _cut_on_grid(box: Box, side: int) -> Iterator[Box]:
    across, down = (
        pairwise([start, *range(start - start % side + side, start + length, side), start + length])
        for start, length in (box[::2], box[1::2])
    )
    for (top, bottom), (left, right) in product(down, across):
        yield Box(left, top, right - left, bottom - top)


def _inside(start: float, step: float, count: int, limit: int) -> tuple[int, int]:
    first, last = (math.ceil((edge - start) / step - 0.5) for edge in (0, limit))
    return max(first, 0), min(last, count)


def _span(start: float, stop: float, factor: int, limit: int) -> tuple[int, int]:
    """The multiples of `factor` around a stretch, so that neighbouring reads average alike."""
    first = min(max(math.floor(start / factor), 0), (limit - 1) // factor) * factor
    return first, min(math.ceil(stop / factor) * factor, limit)
