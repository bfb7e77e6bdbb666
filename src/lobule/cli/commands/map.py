"""`lobule map`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from lobule.cli.output import JsonFlag, note, print_json, progress_bar
from lobule.core.notice import RESEARCH_USE


def register(app: typer.Typer) -> None:
    app.command("map")(map_command)


def map_command(
    inputs: Annotated[list[Path], typer.Argument(help="Slides, pictures, or folders of them.")],
    out: Annotated[Path, typer.Option(help="Where the results go.")] = Path("lobule-results"),
    mpp: Annotated[
        float | None, typer.Option(help="Microns per pixel; overrides what the files state.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model to use in place of the shipped one.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Probability from which tissue counts as tumour.")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="A picture (white to examine) or GeoJSON of the area.")
    ] = None,
    overlap: Annotated[
        float | None,
        typer.Option(help="Overlap of windows: 0.5 by default, 0 for high-power models."),
    ] = None,
    views: Annotated[
        int | None, typer.Option(help="Flips and turns averaged per window: 1, 2, 4 or 8.")
    ] = None,
    precision: Annotated[
        Literal["auto", "full"], typer.Option(help="'full' never uses 8-bit arithmetic.")
    ] = "auto",
    json: JsonFlag = False,
) -> None:
    """Map invasive carcinoma on H&E slides."""
    from functools import partial

    from lobule.inference.model import load_model
    from lobule.slides.opening import find_slides
    from lobule.workflows.analyse_slide import analyse_slide, checked_settings
    from lobule.workflows.map_batch import map_slides

    options: dict[str, Any] = {
        "mpp": mpp,
        "threshold": threshold,
        "overlap": overlap,
        "views": views,
        "precision": precision,
        "mask": mask,
    }
    checked_settings(**options)
    slides, network = find_slides(inputs), load_model(model)
    network.warm_up()  # a model that does not work is one error, not one for each slide
    outcomes = []
    with progress_bar() as progress:
        analyse = partial(analyse_slide, model=network, progress=progress, **options)
        for outcome in map_slides(slides, out, analyse):
            outcomes.append(outcome)
            if outcome.failed:
                note(f"lobule: {outcome.record['reason']}")
            elif not json:
                typer.echo(describe_result(outcome.record))
    failures = sum(outcome.failed for outcome in outcomes)
    if failures == len(outcomes):
        raise typer.Exit(2)
    if json:
        print_json(
            [each.record | {"folder": each.folder and str(each.folder)} for each in outcomes]
        )
    else:
        note(f"Results are in {outcomes[0].folder if len(outcomes) == 1 else out}. {RESEARCH_USE}")
    raise typer.Exit(1 if failures else 0)


def describe_result(record: dict[str, Any]) -> str:
    name = record["file"] + " (synthetic)" * record["synthetic"]
    line = f"{name}: {record['decision'].replace('_', ' ')}: {record['reason']}"
    if record["tumour_area_mm2"] is None:
        return line
    return (
        f"{line}\n  {record['tumour_area_mm2']:.2f} of {record['tissue_area_mm2']:.2f} mm² flagged,"
        f" largest extent {record['largest_extent_mm']:.1f} mm, "
        f"mean probability {record['mean_probability']:.2f}"
    )
