"""Several pictures in one file, as one slide: scenes side by side, and one plane of a stack."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because
from lobule.slides.reader import Box, Level, Reader, Scene, UnreadableAreaError
from lobule.slides.scale import Scale
from lobule.slides.slide import Slide

_MAX_THUMBNAIL_PX = 192
_BLURS_PX = (1, 1.2, 1.5, 2, 2.6, 3.4, 4.5)
_SAME_GREYS = 14
_MIN_CORRELATION = 0.8
_SAMPLES, _SAMPLE_PX = 6, 256


MAX_PICTURES = 200
_GAP_UM = 800  # wider than a window, so that no region joins two scenes
_GRID_PX = 64


class Likeness:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._slide = Slide(Path(), reader)
        self._blurred: dict[tuple[int, int], list[NDArray[np.int16]]] = {}

    @cached_property
    def _size(self) -> tuple[int, int]:
        width, height = self._slide.width, self._slide.height
        shrink = max(4, max(width, height) / _MAX_THUMBNAIL_PX)
        return max(1, round(width / shrink)), max(1, round(height / shrink))

    @cached_property
    def _thumbnail(self) -> Image.Image:
        return Image.fromarray(self._slide.read(self._slide.bounds, self._size).rgb)

    def unlikeness(self, other: "Likeness") -> float | None:
        """None unless one is, everywhere, a softer or smaller copy of the other."""
        size = min(self._size, other._size)
        ours, theirs = self._at(size), other._at(size)
        if np.abs(ours[-1] - theirs[-1]).max() > 4 * _SAME_GREYS:
            return None
        pairs = [*((one, theirs[0]) for one in ours), *((ours[0], one) for one in theirs[1:])]
        one, two = min(pairs, key=lambda pair: np.abs(pair[0] - pair[1]).max())
        difference = np.abs(one - two)
        # Two fields of even texture differ little when small, and yet have nothing in common.
        one, two = (each - each.mean(axis=(0, 1)) for each in (one, two))
        is_related = (one * two).sum() >= _MIN_CORRELATION * np.sqrt(
            (one**2).sum() * (two**2).sum()
        )
        is_same = difference.max() <= (_SAME_GREYS if is_related else 1)
        return float(difference.mean()) if is_same else None

    @property
    def stained_share(self) -> float:
        red, green, blue = np.asarray(self._thumbnail, np.int16).transpose(2, 0, 1)
        return float((np.minimum(red, blue) - green > 10).mean())

    def sharpness(self, guide: "Likeness") -> float:
        """At full size, where `guide` is most stained, so that planes are compared alike."""
        small = np.asarray(guide._thumbnail.resize((16, 16), Image.Resampling.BOX), np.int16)
        stain = small[..., ::2].min(axis=2) - small[..., 1]
        width, height = self._slide.width, self._slide.height
        size, total = (min(width, _SAMPLE_PX), min(height, _SAMPLE_PX)), 0.0
        for index in np.argsort(-stain, axis=None, kind="stable")[:_SAMPLES].tolist():
            x, y = (width - size[0]) * (index % 16) // 15, (height - size[1]) * (index // 16) // 15
            green = self._slide.read((x, y, *size), size).rgb[..., 1].astype(np.float32)
            total += sum(float((np.diff(green, axis=axis) ** 2).sum()) for axis in (0, 1))
        return total

    def _at(self, size: tuple[int, int]) -> list[NDArray[np.int16]]:
        if size not in self._blurred:
            small = self._thumbnail.resize(size, Image.Resampling.LANCZOS)
            self._blurred[size] = [
                np.asarray(small.filter(ImageFilter.GaussianBlur(px)), np.int16) for px in _BLURS_PX
            ]
        return self._blurred[size]


@dataclass(frozen=True)
class Part:
    """One picture of a file. `image` counts from 1, and `z` and `t` from 0, as QuPath does."""

    reader: Reader
    image: int
    z: int = 0
    t: int = 0

    @property
    def size(self) -> tuple[int, int]:
        return self.reader.levels[0][:2]

    @property
    def scale(self) -> Scale | None:
        stated = self.reader.stated_scale
        return stated if stated and stated.is_plausible else None


def require_few(path: Path, pictures: int) -> None:
    if pictures > MAX_PICTURES:
        raise InputError(f"{path.name} holds over {MAX_PICTURES} scenes, pages or planes: split it")


def as_one(parts: Sequence[Part], notes: Sequence[Reason] = ()) -> Reader:
    """One reader of a file's pictures, given in its order: the sharpest plane of each scene."""
    stacks = _stacks(parts)
    chosen: list[Part] = []
    said = list(notes)
    for stack in stacks:
        best = 0
        if len(stack) > 1:
            sharpness = [likeness.sharpness(stack[0][1]) for _, likeness in stack]
            best = sharpness.index(max(sharpness))
            where = f"Scene {len(chosen) + 1}" if len(stacks) > 1 else "The file"
            template = "{where} has {count} focal planes; plane {plane}, the sharpest, was used"
            said.append(
                because("focal_stack", template, where=where, count=len(stack), plane=best + 1)
            )
        chosen.append(stack[best][0])
    if len(chosen) > 1:
        template = "The file has {count} scenes, which are all laid out side by side"
        said.insert(0, because("scenes", template, count=len(chosen)))
    reader = chosen[0].reader if len(chosen) == 1 else Montage(chosen)
    if len(chosen) == 1 and len(parts) > 1:
        only = chosen[0]
        reader.scenes = (Scene(Box(0, 0, *only.size), only.image, only.z, only.t),)
    reader.notes = tuple(said)
    return reader


def _stacks(parts: Sequence[Part]) -> list[list[tuple[Part, Likeness]]]:
    """Pixels decide: files call serial sections focal planes, and focal planes pages."""
    stacks: list[list[tuple[Part, Likeness]]] = []
    for part in parts:
        likeness = Likeness(part.reader)
        for stack in reversed(stacks):
            last, like_last = stack[-1]
            is_alike = (last.size, last.scale) == (part.size, part.scale)
            # The first too, as a long series may drift from one tissue into another.
            if is_alike and None not in map(likeness.unlikeness, {like_last, stack[0][1]}):
                stack.append((part, likeness))
                break
        else:
            stacks.append([(part, likeness)])
    return stacks


class Montage(Reader):
    """At the finest of their scales. The largest lies at the origin, as it would on its own."""

    def __init__(self, parts: Sequence[Part]) -> None:
        largest = max(parts, key=lambda part: math.prod(part.size))
        first = largest.reader
        self.format, self.files, self.description = first.format, first.files, first.description
        self.icc_profile = first.icc_profile
        scales = [part.scale for part in parts if part.scale]
        finest = min(scales, key=lambda scale: scale.mpp, default=None)
        self.stated_scale = finest or first.stated_scale
        zooms = [_zoom(part.scale or largest.scale, finest) for part in parts]
        sizes = [
            (round(part.size[0] * x), round(part.size[1] * y))
            for part, (x, y) in zip(parts, zooms, strict=True)
        ]
        gap = _GAP_UM / finest.mpp if finest else max(100, max(largest.size) / 10)
        boxes = _shelved(sizes, parts.index(largest), gap)
        self.scenes = tuple(
            Scene(box, part.image, part.z, part.t, *zoom)
            for box, part, zoom in zip(boxes, parts, zooms, strict=True)
        )
        self._slides = [Slide(Path(), part.reader) for part in parts]
        width, height = max(b.x + b.width for b in boxes), max(b.y + b.height for b in boxes)
        zoom = min(zooms[parts.index(largest)])
        self.levels = tuple(
            Level(math.ceil(width / factor), math.ceil(height / factor), factor)
            for factor in sorted({1, *(level.downsample * zoom for level in first.levels)})
        )

    def read(self, level: int, box: Box) -> Image.Image:
        factor = self.levels[level].downsample
        rgba = np.zeros((box.height, box.width, 4), np.uint8)
        for scene, slide in zip(self.scenes, self._slides, strict=True):
            x, y, width, height = (length / factor for length in scene.box)
            left, right = max(box.x, round(x)), min(box.x + box.width, round(x + width))
            top, bottom = max(box.y, round(y)), min(box.y + box.height, round(y + height))
            if left >= right or top >= bottom:
                continue
            across, down = factor / scene.zoom_x, factor / scene.zoom_y
            size = right - left, bottom - top
            area = (left - x) * across, (top - y) * down, size[0] * across, size[1] * down
            pixels = slide.read(area, size)
            if pixels.unread.any():
                raise UnreadableAreaError
            shown = rgba[top - box.y : bottom - box.y, left - box.x : right - box.x]
            shown[..., :3], shown[..., 3] = pixels.rgb, ~pixels.unscanned * np.uint8(255)
        return Image.fromarray(rgba)

    def close(self) -> None:
        for slide in self._slides:
            slide.close()


def _zoom(scale: Scale | None, finest: Scale | None) -> tuple[float, float]:
    if not (scale and finest) or math.isclose(scale.mpp, finest.mpp, rel_tol=0.002):
        return 1, 1
    return scale.mpp_x / finest.mpp_x, scale.mpp_y / finest.mpp_y


def _shelved(sizes: Sequence[tuple[int, int]], first: int, gap: float) -> list[Box]:
    """Rows that make a landscape picture."""

    def after(edge: int) -> int:
        return math.ceil((edge + gap) / _GRID_PX) * _GRID_PX

    widest = 1.5 * math.sqrt(sum(after(width) * after(height) for width, height in sizes))
    boxes, x, y, bottom = {}, 0, 0, 0
    for index in sorted(range(len(sizes)), key=lambda index: index != first):
        if x and x + sizes[index][0] > widest:
            x, y = 0, after(bottom)
        boxes[index] = Box(x, y, *sizes[index])
        x, bottom = after(x + sizes[index][0]), max(bottom, y + sizes[index][1])
    return [boxes[index] for index in range(len(sizes))]
