"""What a file format has to offer: its levels, and the pixels of one level."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from lobule.core.reasons import Reason
from lobule.slides.scale import Scale

Size = tuple[int, int]
_FACTORS = tuple(2**power for power in range(1, 13))


class Level(NamedTuple):
    width: int
    height: int
    downsample: float


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def place(self, shrink: int = 1) -> tuple[slice, slice]:
        """Its rows and columns in an array that is `shrink` times smaller."""
        return (
            slice(self.y // shrink, math.ceil((self.y + self.height) / shrink)),
            slice(self.x // shrink, math.ceil((self.x + self.width) / shrink)),
        )


@dataclass(frozen=True)
class Scene:
    """Where one of a file's pictures lies on the slide, and which it is in QuPath."""

    box: Box
    image: int
    """Counted from 1, in the file's order. `z` and `t` are the plane within it, from 0."""
    z: int = 0
    t: int = 0
    zoom_x: float = 1
    zoom_y: float = 1
    """The slide's pixels for each of the scene's own."""


class UnreadableAreaError(Exception):
    """A tile in the area is damaged. The rest of the slide can still be read."""


class Reader(ABC):
    """Safe to call from several threads at once."""

    format: str
    levels: tuple[Level, ...]
    files: tuple[Path, ...]
    stated_scale: Scale | None = None
    bounds: Box | None = None
    icc_profile: bytes | None = None
    description: str = ""
    exif_orientation: int = 1
    scenes: tuple[Scene, ...] = ()
    """Empty for a file that has one picture of tissue."""
    notes: tuple[Reason, ...] = ()

    @abstractmethod
    def read(self, level: int, box: Box) -> Image.Image:
        """An area inside the level, as RGB, or as RGBA that is transparent where not scanned."""

    @abstractmethod
    def close(self) -> None: ...


def from_tiles(
    box: Box, size: tuple[int, int], tile: Callable[[int, int], Image.Image | None]
) -> Image.Image:
    """An area of a grid of tiles. `tile(row, column)` gives None for one that was not scanned."""
    width, height = size
    rows = range(box.y // height, math.ceil((box.y + box.height) / height))
    columns = range(box.x // width, math.ceil((box.x + box.width) / width))
    tiles = {index: tile(*index) for index in product(rows, columns)}
    is_opaque = all(each and each.mode == "RGB" for each in tiles.values())
    image = Image.new("RGB" if is_opaque else "RGBA", box[2:])
    for (row, column), each in tiles.items():
        if each:
            image.paste(each, (column * width - box.x, row * height - box.y))
    return image


def level_of(
    base: Size, size: Size, tile: Size | None, stated: float | None = None, above: float = 1
) -> Level:
    """A level with its true downsample. Sizes mislead, as they are rounded or padded to tiles.

    `stated` is the ratio of the two levels' own scales, and `above` the last level's downsample.
    """
    factor = exact_factor(base, size, tile, stated, above)
    return Level(*size, factor or (base[0] / size[0] + base[1] / size[1]) / 2)


def exact_factor(
    base: Size, size: Size, tile: Size | None, stated: float | None = None, above: float = 1
) -> float | None:
    """The factor that explains a level's size once it is rounded or padded, if one does."""
    if stated and stated > 1.01:
        stated = round(stated) if math.isclose(stated, round(stated), rel_tol=0.002) else stated
        if _is_padded(base, size, tile, stated):
            return stated
    whole = max(round((base[0] / size[0] + base[1] / size[1]) / 2), 1)
    if all(abs(full / whole - side) < 1 for full, side in zip(base, size, strict=True)):
        return whole
    return next((f for f in _FACTORS if f > above and _is_padded(base, size, tile, f)), None)


def _is_padded(base: Size, size: Size, tile: Size | None, factor: float) -> bool:
    return tile is not None and all(
        math.ceil(full / factor / step - 1e-6) * step == side
        for full, side, step in zip(base, size, tile, strict=True)
    )
