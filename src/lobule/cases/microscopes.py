"""The scales of a laboratory's microscopes, kept by name beside its cases."""

import threading
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lobule.cases.details import one_line
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.versioned import Format

MOST_MICROSCOPES = 200


@dataclass(frozen=True, kw_only=True)
class KnownScale:
    """In one of the ways that `lobule map` takes it."""

    mpp: float | None = None
    field_width: str | None = None
    objective: float | None = None
    field_number: float | None = None

    def mpp_of(self, picture: Path) -> float:
        from lobule.tissue.photograph import open_scaled

        with open_scaled(picture, **vars(self)) as slide:
            return slide.require_scale().mpp


def drawn_scale(length: str, pixels: float) -> KnownScale:
    """From a line along something of known `length`, such as "100 µm"."""
    from lobule.slides.scale import ScaleError, length_um

    if not pixels >= 20:
        raise ScaleError("that line is too short to give a scale: draw along a longer length")
    return KnownScale(mpp=float(f"{length_um(length, '{@length}') / pixels:.5g}"))


@dataclass(frozen=True)
class Microscope:
    name: str
    scale: KnownScale
    longer_side_px: int

    def fits(self, size: tuple[int, int]) -> bool:
        """A pixel's size holds for one resolution of the camera; the field's, for any."""
        return self.scale.mpp is None or max(size) == self.longer_side_px


@dataclass(frozen=True)
class _Stored:
    microscopes: tuple[Microscope, ...]
    format_version: int = 1


class Microscopes:
    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()

    def list(self) -> tuple[Microscope, ...]:
        if not self._file.exists():
            return ()
        return Format(_Stored).read(self._file.read_bytes(), str(self._file)).microscopes

    def keep(self, name: str, scale: KnownScale, size: tuple[int, int]) -> None:
        """In place of any of that name. `size` is that of the picture on which it was set."""
        name = one_line(name)[:80]
        if not name:
            raise InputError("a microscope needs a name")
        self._replace(name, Microscope(name, scale, max(size)))

    def forget(self, name: str) -> None:
        self._replace(name)

    def _replace(self, name: str, *new: Microscope) -> None:
        with self._lock:
            kept = (*(one for one in self.list() if one.name.casefold() != name.casefold()), *new)
            if len(kept) > MOST_MICROSCOPES:
                raise InputError(f"{MOST_MICROSCOPES} microscopes are kept at most: forget one")
            write_whole(self._file, msgspec.json.encode(_Stored(kept)))
