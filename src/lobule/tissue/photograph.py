"""Opening a picture with the scale that its owner knows: a pixel's, the field's or the optics'."""

from collections.abc import Collection
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from pathlib import Path

from lobule.core.errors import InputError
from lobule.core.progress import silent
from lobule.core.reasons import because
from lobule.slides.opening import open_slide
from lobule.slides.scale import (
    COARSEST_MPP,
    FINEST_MPP,
    Scale,
    ScaleError,
    given_scale,
    length_um,
)
from lobule.slides.slide import Slide
from lobule.tissue.canvas import Canvas
from lobule.tissue.dots import classify_dots
from lobule.tissue.field import find_field, read_preview
from lobule.tissue.overview import read_overview
from lobule.tissue.suitability import Stain, stain_at_any_scale, why_wrong_stain

_OBJECTIVES = (1, 150)
_FIELD_NUMBERS = (6, 30)
_TRIAL_SIDES_PX = (128, 400, 1200)


@dataclass(frozen=True)
class _Width:
    um: float
    source: str
    needs_circle: bool


def open_scaled(
    path: Path | str,
    *,
    mpp: float | None = None,
    field_width: str | None = None,
    objective: float | None = None,
    field_number: float | None = None,
    stains: Collection[Stain] = (Stain.H_AND_E,),
) -> Slide:
    """A slide whose scale is set. What is given overrides what the file states.

    A picture that has no scale, and is plainly of none of the `stains`, is refused for that.
    """
    check_scale_settings(mpp, field_width, objective, field_number)
    with ExitStack() as on_failure:
        slide = on_failure.enter_context(open_slide(path, mpp))
        if width := _width(field_width, objective, field_number):
            slide.scale = _scale_from(width, slide)
        if slide.scale is None:
            _refuse_if_wrong_stain(slide, stains)
        slide.require_scale()
        on_failure.pop_all()
    return slide


def check_scale_settings(
    mpp: float | None, field_width: str | None, objective: float | None, field_number: float | None
) -> None:
    """Raise `ScaleError` for settings that no picture could make right."""
    optics = field_number if objective is None else objective
    if sum(way is not None for way in (mpp, field_width, optics)) > 1:
        raise ScaleError(
            because(
                "two_scales",
                "give the scale in one way: {@mpp}, or {@field_width}, or {@objective} with "
                "{@field_number}",
            )
        )
    if mpp is not None:
        given_scale(mpp)
    _width(field_width, objective, field_number)


def _width(text: str | None, objective: float | None, field_number: float | None) -> _Width | None:
    if text is not None:
        um = length_um(str(text))
        return _Width(um, f"a width of {um / 1000:g} mm, given by the user", needs_circle=False)
    if objective is None and field_number is None:
        return None
    if objective is None or field_number is None:
        raise ScaleError(
            because(
                "half_of_the_optics",
                "{@objective} and {@field_number} go together: the objective's power, such as 40, "
                "and the number after the slash on the eyepiece, such as the 20 of 10x/20",
            )
        )
    for setting, value, (least, most) in (
        ("{@objective}", objective, _OBJECTIVES),
        ("{@field_number}", field_number, _FIELD_NUMBERS),
    ):
        if not least <= value <= most:
            template = setting + " {value:g} is no microscope's: it runs from {least} to {most}"
            raise ScaleError(
                because("implausible_optics", template, value=value, least=least, most=most)
            )
    source = f"a {objective:g}x objective and field number {field_number:g}, given by the user"
    return _Width(1000 * field_number / objective, source, needs_circle=True)


def _scale_from(width: _Width, slide: Slide) -> Scale:
    preview = read_preview(slide)
    circle = find_field(preview).circle
    if circle is None and width.needs_circle:
        raise ScaleError(
            because(
                "no_round_view",
                "{name} shows no eyepiece's circle, so {@objective} does not tell its scale: give "
                "the width that it shows with {@field_width}, or its microns per pixel with {@mpp}",
                name=slide.name,
            )
        )
    pixels = slide.bounds.width * (2 * circle.radius / preview.shape[1] if circle else 1)
    across = f"a round view of {pixels:.0f} pixels" if circle else f"the picture's {pixels} pixels"
    mpp = width.um / pixels
    scale = Scale(mpp, mpp, f"{width.source}, across {across}")
    if not scale.is_plausible:
        raise ScaleError(
            because(
                "implausible_width",
                "{width_mm:g} mm across {name} makes {mpp:.3g} µm per pixel, outside {finest:g} "
                "to {coarsest:g}: check the width and its unit",
                width_mm=width.um / 1000,
                name=slide.name,
                mpp=mpp,
                finest=FINEST_MPP,
                coarsest=COARSEST_MPP,
            )
        )
    return scale


def _refuse_if_wrong_stain(slide: Slide, stains: Collection[Stain]) -> None:
    """Only if it looks so at every size, as the scale is unknown. A pyramid has too many sizes."""
    if len(slide.levels) > 1 and slide.format not in ("jpeg", "mpo"):
        return
    trial = copy(slide)
    trial.scale = Scale(1, 1, "a trial")
    shrinks = {max(1, max(slide.bounds[2:]) / side) for side in _TRIAL_SIDES_PX}
    for shrink in sorted(shrinks, reverse=True):
        overview = read_overview(Canvas(trial, shrink), 1, silent)
        stain = stain_at_any_scale(overview, classify_dots(overview))
        if stain is Stain.BLANK or (why := why_wrong_stain(stain, stains)) is None:
            return
    assert why is not None
    raise InputError(because("not_h_and_e", "{name} is {why}", name=slide.name, why=why))
