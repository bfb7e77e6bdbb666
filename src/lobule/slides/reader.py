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
