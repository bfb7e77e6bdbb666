"""Marks of pen and dye, and the part of them that may hide tissue."""

import numpy as np
from numpy.typing import NDArray

from lobule.tissue.morphology import Mask, dilate, erode, inpaint, opening, window_sum

_VEILED = 0.45
_LETTERING_DOTS = 4
"""Half of the side of a square of 0.3 mm."""


def find_marks(colour: NDArray[np.int16], grain: NDArray, usual_grain: float) -> Mask:
    """Green is no stain's colour. Dense nuclei and blood can be as blue, dark or red as a pen,
    but they are grainy, while ink veils the grain beneath it.
    """
    red, green, blue = colour
    brightest = np.maximum(np.maximum(red, green), blue)
    pink = (red + blue) // 2 - green
    is_green = 4 * (green - red) > 56 + (blue - green).clip(0)
    is_black = (brightest < 60) & (pink < 12)
    is_blue = (blue - red > 60) & (red - green < 15)
    is_scarlet = (red - blue > 100) & (blue - green < 35)
    is_yellow = (green - blue > 50) & (2 * blue < red)
    is_dark = ((brightest < 110) & (pink < 30)) | ((green < 80) & (red < blue + 20))
    marks = is_green | is_black | (5 * blue + 20 < red)
    marks |= (is_blue | is_scarlet | is_yellow | is_dark) & (grain < _VEILED * usual_grain)
    if not marks.any():
        return marks
    # A pen tints the dots along its edge too.
    return dilate(marks & (window_sum(marks, 1) >= 6), 1)


def hiding_tissue(marks: Mask, tissue: Mask, grain: NDArray, usual_grain: float) -> Mask:
    """The section is continued under each mark, from its surroundings and what shows through.

    Pen on bare glass hides nothing, and dye along a margin is too thin to.
    """
    core = opening(marks, 1)
    if not core.any():
        return core
    shows_through = opening(erode(marks, 3) & (grain > max(0.2 * usual_grain, 6)), 2)
    beneath = inpaint(tissue | shows_through, ~marks | shows_through)
    return opening(core & (beneath > 0.45), 3) | opening(core & (beneath > 0.9), 2)


def with_lettering(marks: Mask, lettering: Mask) -> Mask:
    """Burnt-in lettering is a mark only where it is large enough to hide a focus."""
    return (marks & ~lettering) | opening(lettering, _LETTERING_DOTS)
