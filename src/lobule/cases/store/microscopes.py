"""The scales of a laboratory's microscopes, kept by name beside its cases."""

import threading
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lobule.cases.details import one_line
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.versioned import Format

MAX_MICROSCOPES = 200


@dataclass(frozen=True, kw_only=True)
class KnownScale:
    """A picture's scale, in one of the ways that `lobule map` takes it."""

    mpp: float | None = None
    field_width: str | None = None
    objective: float | None = None
    field_number: float | None = None

    def mpp_of(self, picture: Path) -> float:
        from lobule.tissue.photograph import open_scaled

        with open_scaled(picture, **vars(self)) as slide:
            return slide.require_scale().mpp


def drawn_scale(length: str, pixels: float) -> KnownScale:
    """The scale that follows from a line along something of known `length`, such as "100 µm"."""
    from lobule.slides.scale import ScaleError, length_um

    if not pixels >= 20:
        raise ScaleError("that line is too short to give a scale: draw along a longer length")
    return KnownScale(mpp=float(f"{length_um(length, '{@length}') / pixels:.5g}"))


@dataclass(frozen=True)
class Microscope:
    name: str
    scale: KnownScale
    longer_side_px: int

    def check(self) -> None:
        """Refuse a microscope that came from elsewhere, and lacks a name, a scale or a size."""
        from lobule.tissue.photograph import check_scale_settings

        check_scale_settings(**vars(self.scale))
        if not (one_line(self.name) and self.longer_side_px > 0 and self.scale != KnownScale()):
            raise InputError("a microscope needs a name, a scale and the size of its pictures")

    def fits(self, longer_side_px: int) -> bool:
        """A pixel's size holds for one resolution of the camera; the field's, for any."""
        return self.scale.mpp is None or longer_side_px == self.longer_side_px


@dataclass(frozen=True)
class _Stored:
    microscopes: tuple[Microscope, ...]
    format_version: int = 1


def encode(microscopes: tuple[Microscope, ...]) -> bytes:
    return msgspec.json.encode(_Stored(microscopes))


def decode(content: bytes, name: str) -> tuple[Microscope, ...]:
    return Format(_Stored).read(content, name).microscopes


class Microscopes:
    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()

    def list(self) -> tuple[Microscope, ...]:
        return decode(self._file.read_bytes(), str(self._file)) if self._file.exists() else ()

    def keep(self, name: str, scale: KnownScale, longer_side_px: int) -> None:
        """Keep a scale in place of any of that name. The side is of the picture it was set on."""
        name = one_line(name)[:80]
        if not name:
            raise InputError("a microscope needs a name")
        self._replace(name, Microscope(name, scale, longer_side_px))

    def restore(self, one: Microscope) -> bool:
        """Keep an imported microscope, unless its name is taken or there is no room."""
        names = {kept.name.casefold() for kept in self.list()}
        if is_new := one.name.casefold() not in names and len(names) < MAX_MICROSCOPES:
            self.keep(one.name, one.scale, one.longer_side_px)
        return is_new

    def forget(self, name: str) -> None:
        self._replace(name)

    def _replace(self, name: str, *new: Microscope) -> None:
        with self._lock:
            kept = (*(one for one in self.list() if one.name.casefold() != name.casefold()), *new)
            if len(kept) > MAX_MICROSCOPES:
                raise InputError(f"{MAX_MICROSCOPES} microscopes are kept at most: forget one")
            write_whole(self._file, encode(kept))
