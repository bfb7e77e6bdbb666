"""The options of every command that runs over slides."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Inputs = Annotated[
    list[Path], Argument(help="Slides, pictures, folders of them, or a manifest table.")
]
Out = Annotated[Path, Option(help="Where the results go.")]
Mpp = Annotated[
    float | None,
    Option(help="Microns per pixel. It overrides the files' own only if all state one."),
]
FieldWidth = Annotated[
    str | None,
    Option(metavar="LENGTH", help="A photograph's width, or its circle's, such as 0.55mm."),
]
Objective = Annotated[
    float | None, Option(help="For a round view, the objective's power, such as 40.")
]
FieldNumber = Annotated[
    float | None, Option(help="With --objective, the eyepiece's field number, such as 22.")
]
Look = Annotated[Literal["full", "quick"], Option(help="'quick' leaves out the close look.")]
Threshold = Annotated[float | None, Option(help="Probability from which tissue counts as tumour.")]
Mask = Annotated[
    Path | None,
    Option(help="The area to examine: a picture (white), GeoJSON, or ASAP or ImageScope XML."),
]
Precision = Annotated[Literal["auto", "full"], Option(help="'full' never uses 8-bit arithmetic.")]
TumourModel = Annotated[
    Path | None, Option(help="A model to map tumour with, in place of the shipped one.")
]
Within = Annotated[
    Literal["tissue", "tumour"], Option(help="'tumour' keeps to the mapped regions.")
]
NucleusModel = Annotated[
    Path | None, Option(help="A model for nuclei, in place of the shipped one.")
]
Workers = Annotated[int | None, Option(help="How many cores to use. By default, all of them.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's workers.")
]
Timeout = Annotated[
    float | None,
    Option(help="Seconds without progress that stop a slide: 300 by default in a batch."),
]
Again = Annotated[bool, Option("--again", help="Do finished slides again too.")]


def mpp_from(
    picture: Path,
    mpp: float | None,
    field_width: str | None,
    objective: float | None,
    field_number: float | None,
) -> float | None:
    """For a command that takes the four ways to give a scale, and hands on the first."""
    if (field_width, objective, field_number) == (None, None, None):
        return mpp
    from lobule.cases.store.microscopes import KnownScale

    known = KnownScale(
        mpp=mpp, field_width=field_width, objective=objective, field_number=field_number
    )
    return known.mpp_of(picture)
