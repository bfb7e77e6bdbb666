"""Figures as files, each on its own. The name's ending picks the format."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.core.errors import InputError
from lobule.core.outputs import Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
PathLike = str | os.PathLike[str]


def figure_output(path: PathLike, kind: str, inputs: Iterable[PathLike | None] = ()) -> Output:
    if Path(path).suffix[1:].lower() not in FORMATS:
        raise InputError(f"{Path(path).name}: a figure's name must end in .png, .svg or .pdf")
    return Output(path, kind, inputs)


def write_figure(figure: "Figure", output: Output) -> None:
    from lobule.core.charts import to_pdf, to_png, to_svg

    suffix = output.path.suffix.lower()
    output.write((to_svg if suffix == ".svg" else to_pdf if suffix == ".pdf" else to_png)(figure))


def figure_outputs(
    folder: PathLike, names: Iterable[str], format: str, kind: str, inputs: Sequence[Path | None]
) -> list[Output]:
    """An output for each named figure. Made before the work, it refuses a bad path early."""
    if (ending := format.strip(". ").lower()) not in FORMATS:
        raise InputError(f"a figure's format is png, svg or pdf, and not '{format}'")
    stems = (re.sub(r"\W+", "-", name.lower()).strip("-") for name in names)
    return [Output(Path(folder, f"{stem}.{ending}"), kind, inputs) for stem in stems]


def save_figures(
    figures: Mapping[str, "Figure"],
    folder: PathLike,
    format: str,
    kind: str,
    inputs: Sequence[Path | None],
) -> list[Path]:
    outputs = figure_outputs(folder, figures, format, kind, inputs)
    for figure, output in zip(figures.values(), outputs, strict=True):
        write_figure(figure, output)
    return [output.path for output in outputs]
