"""What a file format has to offer: its levels, and the pixels of one level."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from PIL import Image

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

    @abstractmethod
    def read(self, level: int, box: Box) -> Image.Image:
        """An area inside the level, as RGB, or as RGBA that is transparent where not scanned."""

    @abstractmethod
    def close(self) -> None: ...
