"""`lobule ihc`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lobule.cli import slide_options as usual
from lobule.cli.output import JsonFlag


def register(app: typer.Typer) -> None:
    app.command()(ihc)


def ihc(
    inputs: usual.Inputs,
    marker: Annotated[str, typer.Option(metavar="ki67|er|pr", help="What is stained brown.")],
    out: usual.Out = Path("lobule-ihc"),
    positive_from: Annotated[
        float | None,
        typer.Option(
            metavar="DENSITY",
            help="The optical density of brown from which a nucleus is positive, such as 0.2. "
            "By default, it follows the slide.",
        ),
    ] = None,
    mpp: usual.Mpp = None,
    field_width: usual.FieldWidth = None,
    objective: usual.Objective = None,
    field_number: usual.FieldNumber = None,
    mask: usual.Mask = None,
    model: usual.NucleusModel = None,
    precision: usual.Precision = "auto",
    workers: usual.Workers = None,
    scheduler: usual.Scheduler = None,
    timeout: usual.Timeout = None,
    again: usual.Again = False,
    json: JsonFlag = False,
) -> None:
    """Count the brown tumour nuclei of Ki-67, ER or PR. A rerun skips the slides that are done."""
    from lobule.cli.cohort_output import cohort_progress, finish
    from lobule.cohort.running import run_analysis

    with cohort_progress() as progress:
        cohort = run_analysis(
            "ihc", inputs, out, marker=marker, positive_from=positive_from, mpp=mpp,
            field_width=field_width, objective=objective, field_number=field_number, mask=mask,
            model=model, precision=precision, workers=workers, scheduler=scheduler,
            timeout=timeout, again=again, progress=progress,
        )  # fmt: skip
    finish(cohort, _describe, "scored", json)


def _describe(record: dict[str, Any]) -> str:
    from lobule.ihc.result import sentences_of

    first, *others = sentences_of(record)
    name = record["file"] + " (synthetic)" * record["synthetic"]
    return "\n  ".join((f"{name}: {first.replace('Cannot', 'cannot', 1)}", *others))
