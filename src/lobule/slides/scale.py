"""How large a pixel is, and who says so."""

import math
from dataclasses import dataclass

from lobule.core.errors import InputError

FINEST_MPP = 0.05
COARSEST_MPP = 20.0
MOST_ENLARGEMENT = 2.1
"""How many times coarser than a model's pixel a picture's may be."""
MICRONS_PER_INCH = 25_400
TIFF_TAGS = "the TIFF resolution tags"
_SCREEN_AND_PRINT_DPI = (1, 72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 600, 1200)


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
    x, y = (float(density) for density in per_unit)
    return Scale(unit_um / x, unit_um / y, source) if x > 0 and y > 0 else None


def given_scale(mpp: float) -> Scale:
    scale = Scale(mpp, mpp, "given by the user")
    if not scale.is_plausible:
        raise ScaleError(
            f"--mpp {mpp:g} is no microscope's scale: give microns per pixel, from {FINEST_MPP:g} "
            f"to {COARSEST_MPP:g} (a 40x scan is about 0.25, a 20x scan about 0.5)"
        )
    return scale


def why_unusable(stated: Scale | None) -> str:
    ask = "give its microns per pixel with --mpp"
    if stated is None:
        return f"states no scale: {ask}"
    dpi = MICRONS_PER_INCH / stated.mpp_x
    if any(math.isclose(dpi, usual, rel_tol=0.002) for usual in _SCREEN_AND_PRINT_DPI):
        return f"states {dpi:.0f} dots per inch, a screen or print default and no scale: {ask}"
    sizes = " x ".join(dict.fromkeys(f"{mpp:.3g}" for mpp in (stated.mpp_x, stated.mpp_y)))
    return f"states {sizes} µm per pixel, which no microscope has: {ask}"
