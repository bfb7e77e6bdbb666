"""The scales of a laboratory's microscopes, kept by name beside its cases."""

import math
import threading
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lobule.cases.details import one_line
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.reasons import Reason, because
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


@dataclass(frozen=True)
class FieldShape:
    """What the width of a field spans: the circle of a round view, or else the whole picture."""

    is_round: bool
    aspect: float
    """The picture's width over its height."""

    @classmethod
    def of(cls, picture: Path) -> "FieldShape":
        from lobule.slides.opening import open_slide
        from lobule.tissue.field import find_field, read_preview

        with open_slide(picture) as slide:
            is_round = find_field(read_preview(slide)).circle is not None
            return cls(is_round, round(slide.bounds.width / slide.bounds.height, 3))

    def is_like(self, other: "FieldShape") -> bool:
        if self.is_round or other.is_round:
            return self.is_round == other.is_round
        return math.isclose(self.aspect, other.aspect, rel_tol=0.02)

    @property
    def words(self) -> str:
        if self.is_round:
            return "the circle of a round view"
        return f"a picture with no circle, {self.aspect:.3g} times as wide as it is high"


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
    shape: FieldShape | None = None
    """Of the picture that a field's width was given for. Version 1 did not record it."""

    def check(self) -> None:
        """Refuse a microscope that came from elsewhere, and lacks a name, a scale or a size."""
        from lobule.tissue.photograph import check_scale_settings

        check_scale_settings(**vars(self.scale))
        if not (one_line(self.name) and self.longer_side_px > 0 and self.scale != KnownScale()):
            raise InputError("a microscope needs a name, a scale and the size of its pictures")

    def fits(self, longer_side_px: int) -> bool:
        """A pixel's size holds for one resolution of the camera; the field's, for any."""
        return self.scale.mpp is None or longer_side_px == self.longer_side_px

    def doubt_about(self, shape: FieldShape) -> Reason | None:
        """Why its field's width may not be that of a picture of this shape, if it may not."""
        if self.scale.field_width is None or (self.shape and self.shape.is_like(shape)):
            return None
        template = "the microscope '{name}' has a field of {width}, kept for {then}. This is {now}"
        then = self.shape.words if self.shape else "a view whose shape was not recorded"
        values = {"name": self.name, "width": self.scale.field_width, "then": then}
        return because("other_field", template, **values, now=shape.words)


@dataclass(frozen=True)
class _Stored:
    microscopes: tuple[Microscope, ...]
    format_version: int = 2


def encode(microscopes: tuple[Microscope, ...]) -> bytes:
    return msgspec.json.encode(_Stored(microscopes))


def decode(content: bytes, name: str) -> tuple[Microscope, ...]:
    return Format(_Stored, [dict]).read(content, name).microscopes  # version 2 adds `shape`


def _tidy(name: str) -> str:
    return one_line(name)[:80]


class Microscopes:
    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()

    def list(self) -> tuple[Microscope, ...]:
        return decode(self._file.read_bytes(), str(self._file)) if self._file.exists() else ()

    def find(self, name: str) -> Microscope | None:
        key = _tidy(name).casefold()
        return next((one for one in self.list() if one.name.casefold() == key), None)

    def keep(
        self, name: str, scale: KnownScale, longer_side_px: int, shape: FieldShape | None = None
    ) -> None:
        """Keep a scale in place of any of that name. The side is of the picture it was set on."""
        if not (name := _tidy(name)):
            raise InputError("a microscope needs a name")
        self._replace(name, Microscope(name, scale, longer_side_px, shape))

    def restore(self, one: Microscope) -> bool:
        """Keep an imported microscope, unless its name is taken or there is no room."""
        names = {kept.name.casefold() for kept in self.list()}
        if is_new := one.name.casefold() not in names and len(names) < MAX_MICROSCOPES:
            self.keep(one.name, one.scale, one.longer_side_px, one.shape)
        return is_new

    def forget(self, name: str) -> None:
        self._replace(name)

    def _replace(self, name: str, *new: Microscope) -> None:
        with self._lock:
            kept = (*(one for one in self.list() if one.name.casefold() != name.casefold()), *new)
            if len(kept) > MAX_MICROSCOPES:
                raise InputError(f"{MAX_MICROSCOPES} microscopes are kept at most: forget one")
            write_whole(self._file, encode(kept))
