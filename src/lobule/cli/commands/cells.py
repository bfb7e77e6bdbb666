"""`lobule cells`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lobule.cli import slide_options as usual
from lobule.cli.output import JsonFlag


def register(app: typer.Typer) -> None:
    app.command()(cells)


def cells(
    inputs: usual.Inputs,
    out: usual.Out = Path("lobule-cells"),
    mpp: usual.Mpp = None,
    field_width: usual.FieldWidth = None,
    objective: usual.Objective = None,
    field_number: usual.FieldNumber = None,
    within: usual.Within = "tissue",
    map_tumour: Annotated[
        bool, typer.Option("--map-tumour", help="Count all tissue, and add figures within tumour.")
    ] = False,
    band_um: Annotated[
        float | None, typer.Option(help="Add figures for a band of this width around the tumour.")
    ] = None,
    mask: usual.Mask = None,
    model: usual.NucleusModel = None,
    tumour_model: usual.TumourModel = None,
    look: usual.Look = "full",
    threshold: usual.Threshold = None,
    precision: usual.Precision = "auto",
    workers: usual.Workers = None,
    scheduler: usual.Scheduler = None,
    timeout: usual.Timeout = None,
    again: usual.Again = False,
    json: JsonFlag = False,
) -> None:
    """Outline, class and measure every nucleus. A rerun skips the slides that are done."""
    from lobule.cli.cohort_output import cohort_progress, finish
    from lobule.cohort.analyses import count_cells

    with cohort_progress() as progress:
        cohort = count_cells(
            inputs, out, mpp=mpp, field_width=field_width, objective=objective,
            field_number=field_number, within=within, map_tumour=map_tumour, mask=mask, model=model,
            tumour_model=tumour_model, look=look, threshold=threshold, precision=precision,
            workers=workers, scheduler=scheduler, timeout=timeout, again=again, band_um=band_um,
            progress=progress,
        )  # fmt: skip
    finish(cohort, _describe, "counted", json)


def _describe(record: dict[str, Any]) -> str:
    import msgspec

    from lobule.cells.summary import CellSummary

    first, *others = msgspec.convert(record, CellSummary).sentences()
    name = record["file"] + " (synthetic)" * record["synthetic"]
    return "\n  ".join((f"{name}: {first[0].lower()}{first[1:]}", *others))
