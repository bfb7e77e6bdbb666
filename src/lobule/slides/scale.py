"""How large a pixel is, and who says so."""

import math
import re
from dataclasses import dataclass

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because

FINEST_MPP = 0.05
COARSEST_MPP = 20.0
MAX_ENLARGEMENT = 2.1
"""How many times coarser than a model's pixel a picture's may be."""
MICRONS_PER_INCH = 25_400
TIFF_TAGS = "the TIFF resolution tags"
_SCREEN_AND_PRINT_DPI = (1, 72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 600, 1200)
_LENGTH = re.compile(r"(\d*[.,]?\d+) *([a-zµμ]+)\.?")
_UNITS_UM = {
    "mm|millimet(er|re)s?": 1000,
    "[uµμ]m|[µμ]|microns?|micromet(er|re)s?": 1,
    "cm|centimet(er|re)s?": 10_000,
}
_HOW_TO_GIVE = (
    "give its microns per pixel with {@mpp}; or the width that it shows with {@field_width}, such "
    "as 0.55mm (the circle's, for a round view); or, for a round view, the objective's power with "
    "{@objective} and the eyepiece's field number (the 20 of 10x/20) with {@field_number}"
)


class ScaleError(InputError):
    """The scale is missing or cannot be true, so the user has to give it."""


@dataclass(frozen=True)
class Scale:
    """Microns per level-0 pixel."""

    mpp_x: float
    mpp_y: float
    source: str

    @property
    def mpp(self) -> float:
        return math.sqrt(self.mpp_x * self.mpp_y)

    @property
    def is_plausible(self) -> bool:
        in_range = all(FINEST_MPP <= mpp <= COARSEST_MPP for mpp in (self.mpp_x, self.mpp_y))
        return in_range and 0.5 <= self.mpp_x / self.mpp_y <= 2


def from_density(per_unit: tuple[float, float], unit_um: float, source: str) -> Scale | None:
    """The scale of so many pixels to a unit, across and down. None if either is not positive."""
    x, y = (float(density) for density in per_unit)
    return Scale(unit_um / x, unit_um / y, source) if x > 0 and y > 0 else None


def given_scale(mpp: float) -> Scale:
    """The scale that a user gives, which is refused if no microscope has it."""
    scale = Scale(mpp, mpp, "given by the user")
    if not scale.is_plausible:
        raise ScaleError(
            because(
                "implausible_mpp",
                "{@mpp} {mpp:g} is no microscope's scale: give microns per pixel, from {finest:g} "
                "to {coarsest:g} (a 40x scan is about 0.25, a 20x scan about 0.5)",
                mpp=mpp,
                finest=FINEST_MPP,
                coarsest=COARSEST_MPP,
            )
        )
    return scale


def length_um(text: str, setting: str = "{@field_width}") -> float:
    """Microns, from a width with its unit such as `0.55mm`, `0,55 mm` or `550 µm`."""
    number, unit = match.groups() if (match := _LENGTH.fullmatch(text.strip().lower())) else "00"
    unit_um = next((um for names, um in _UNITS_UM.items() if re.fullmatch(names, unit)), 0)
    if unit_um == 1 and re.fullmatch(r"[1-9]\d?[.,]\d{3}", number):
        # No field is under 100 µm wide and known to a nanometre: the mark groups thousands.
        number = re.sub("[.,]", "", number)
    length = float(number.replace(",", ".")) * unit_um
    if not 0 < length < math.inf:
        raise ScaleError(
            because(
                "unreadable_length",
                setting + " takes a width with its unit, such as 0.55mm or 550um, not '{text}'",
                text=text,
            )
        )
    return length


def why_unusable(stated: Scale | None) -> Reason:
    """Why a file's own scale cannot be used, and what to give instead. Its name goes before."""
    if stated is None:
        return because("no_scale", "states no scale: " + _HOW_TO_GIVE)
    dpi = MICRONS_PER_INCH / stated.mpp_x
    if any(math.isclose(dpi, usual, rel_tol=0.002) for usual in _SCREEN_AND_PRINT_DPI):
        return because(
            "default_resolution",
            "states {dpi} dots per inch, a screen or print default and no scale: " + _HOW_TO_GIVE,
            dpi=round(dpi),
        )
    return because(
        "implausible_scale",
        "states {sizes} µm per pixel, which no microscope has: " + _HOW_TO_GIVE,
        sizes=" x ".join(dict.fromkeys(f"{mpp:.3g}" for mpp in (stated.mpp_x, stated.mpp_y))),
    )


def scale_needed(name: str, stated: Scale | None) -> ScaleError:
    why = why_unusable(stated)
    return ScaleError(because("scale_needed", "{name} {why}", name=name, why=why))
