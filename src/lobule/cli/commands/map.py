"""`lobule map`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lobule.cli import slide_options as usual
from lobule.cli.output import JsonFlag


def register(app: typer.Typer) -> None:
    app.command("map")(map_command)


def map_command(
    inputs: usual.Inputs,
    out: usual.Out = Path("lobule-results"),
    mpp: usual.Mpp = None,
    field_width: usual.FieldWidth = None,
    objective: usual.Objective = None,
    field_number: usual.FieldNumber = None,
    look: usual.Look = "full",
    model: Annotated[
        Path | None, typer.Option(help="A model to use in place of the shipped one.")
    ] = None,
    threshold: usual.Threshold = None,
    mask: usual.Mask = None,
    overlap: Annotated[
        float | None,
        typer.Option(help="Score windows of one tile, with this overlap, such as 0.5."),
    ] = None,
    views: Annotated[
        int | None, typer.Option(help="Flips and turns averaged per window: 1, 2, 4 or 8.")
    ] = None,
    precision: usual.Precision = "auto",
    dissect: Annotated[
        bool, typer.Option("--dissect", help="Add a PDF at 1:1 for macrodissection.")
    ] = False,
    workers: usual.Workers = None,
    scheduler: usual.Scheduler = None,
    timeout: usual.Timeout = None,
    again: usual.Again = False,
    json: JsonFlag = False,
) -> None:
    """Map carcinoma on H&E slides. A rerun skips those that are done."""
    from lobule.cli.cohort_output import cohort_progress, finish
    from lobule.cohort.analyses import map_slides

    with cohort_progress() as progress:
        cohort = map_slides(
            inputs,
            out,
            mpp=mpp,
            field_width=field_width,
            objective=objective,
            field_number=field_number,
            look=look,
            model=model,
            threshold=threshold,
            overlap=overlap,
            views=views,
            precision=precision,
            mask=mask,
            dissect=dissect,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            again=again,
            progress=progress,
        )
    finish(cohort, describe_result, "mapped", json)


def describe_result(record: dict[str, Any]) -> str:
    from lobule.core.rounding import two_places

    name = record["file"] + " (synthetic)" * record["synthetic"]
    lines = [f"{name}: {record['decision'].replace('_', ' ')}: {record['reason']}"]
    if record["score"] is not None:
        looks = " and ".join(record["looks"]) + (" looks" if record["looks"][1:] else " look")
        how = "" if record["slide_probabilities"] else f" ({looks})"
        lines.append(
            f"score {two_places(record['score'])} for {record['finds']}{how}; "
            f"{record['tumour_area_mm2']:.2f} of {record['tissue_area_mm2']:.2f} mm² flagged "
            f"({record['tumour_share']:.0%}), "
            f"largest extent {record['largest_extent_mm']:.1f} mm"
        )
    if record.get("predicted"):
        each = (
            f"{one} {two_places(record[f'probability_{one}'])} "
            f"({record[f'area_{one}_mm2']:.2f} mm²)"
            for one in record["classes"]
        )
        lines.append(f"predicted {record['predicted']}; by class: {', '.join(each)}")
    if record["weak_area_mm2"]:
        lines.append(
            f"{record['weak_area_mm2']:.2f} mm² in weaker regions is not counted as tumour"
        )
    return "\n  ".join(filter(None, (*lines, record["unseen"])))
