"""What a file format has to offer: its levels, and the pixels of one level."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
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
