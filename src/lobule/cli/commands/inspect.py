"""`lobule inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.output import JsonFlag, print_json
from lobule.cli.slide_options import FieldNumber, FieldWidth, Objective, mpp_from


def register(app: typer.Typer) -> None:
    app.command("inspect")(inspect_command)


def inspect_command(
    file: Annotated[Path, typer.Argument(help="A slide or a picture.")],
    mpp: Annotated[
        float | None, typer.Option(help="Microns per pixel; overrides what the file states.")
    ] = None,
    field_width: FieldWidth = None,
    objective: Objective = None,
    field_number: FieldNumber = None,
    json: JsonFlag = False,
) -> None:
    """Show a slide's size, levels, scale and the scale's source."""
    from lobule.slides.opening import inspect_slide

    facts = inspect_slide(file, mpp_from(file, mpp, field_width, objective, field_number))
    if json:
        print_json(facts)
        return
    lines = {
        "file": f"{facts.file} (synthetic)" if facts.synthetic else facts.file,
        "format": f"{facts.format}, {facts.files} files" if facts.files > 1 else facts.format,
        "size": f"{facts.width} x {facts.height} pixels",
    }
    x, y, width, height = facts.bounds
    if (width, height) != (facts.width, facts.height):
        lines["scanned"] = f"{width} x {height} pixels from ({x}, {y})"
    if facts.mpp_x and facts.mpp_y:
        sizes = " x ".join(dict.fromkeys(f"{mpp:.4g}" for mpp in (facts.mpp_x, facts.mpp_y)))
        lines["scale"] = f"{sizes} µm per pixel (source: {facts.scale_source})"
        lines["extent"] = f"{width * facts.mpp_x / 1e3:.3g} x {height * facts.mpp_y / 1e3:.3g} mm"
    else:
        lines["scale"] = f"unknown; the file {facts.scale_problem}"
    lines["colours"] = "with an ICC profile" if facts.colour_profile else "no ICC profile"
    for number, level in enumerate(facts.levels):
        lines[f"level {number}"] = "{width} x {height}, downsample {downsample:.4g}".format(**level)
    for number, scene in enumerate(facts.scenes, 1):
        place = "{width} x {height} pixels from ({x}, {y})".format(**scene.box._asdict())
        plane = f", z {scene.z}, t {scene.t}" if scene.z or scene.t else ""
        lines[f"scene {number}"] = f"{place}; the file's image {scene.image}{plane}"
    for name, text in (*lines.items(), *(("note", text) for text in facts.notes)):
        typer.echo(f"{name:<8} {text}")
