"""Which scale counts, in every command.

A manifest's row comes first, then what the file states, then a scale given for the whole run.
Where no file needs the run's scale it can only be a correction, and comes before the files'.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from lobule.core.reasons import because
from lobule.slides.scale import ScaleError
from lobule.slides.slide import SAME_SCALE


@dataclass(frozen=True)
class RunScale:
    """Microns per pixel, given once for all the files of a run."""

    mpp: float | None = None
    is_correction: bool = False

    def given(self, listed: float | None, states_scale: bool) -> float | None:
        """What to open a file with. None leaves it its own scale."""
        if listed is not None:
            return listed
        return self.mpp if self.is_correction or not states_scale else None


def is_correction(stated: Iterable[float | None], is_per_pixel: bool = True) -> bool:
    """Whether a scale given for a run corrects its files, as every one of them states its own.

    `stated` is of the files that open and have no scale in a manifest's row.

    A field's width may correct pictures of any resolution, but one pixel size cannot.
    """
    scales = []
    for mpp in stated:
        if not mpp:
            return False
        scales.append(mpp)
    if is_per_pixel and scales and not math.isclose(min(scales), max(scales), rel_tol=SAME_SCALE):
        template = (
            "these files state scales from {least:.3g} to {most:.3g} µm per pixel, so one {@mpp} "
            "cannot correct them all: leave it out, or give each its own in a manifest"
        )
        raise ScaleError(because("scales_differ", template, least=min(scales), most=max(scales)))
    return True


def run_scale(mpp: float | None, stated: Iterable[float | None]) -> RunScale:
    """The scale given for a run, whose files state these scales."""
    return RunScale(mpp, mpp is not None and is_correction(stated))
