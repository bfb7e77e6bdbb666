"""`lobule tiles`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from lobule.cli import slide_options as usual
from lobule.cli.output import JsonFlag


def register(app: typer.Typer) -> None:
    app.command()(tiles)


def tiles(
    inputs: usual.Inputs,
    out: usual.Out = Path("lobule-tiles"),
    tile_px: Annotated[
        int | None, Option(help="A tile's side in pixels: 256, or the encoder's own.")
    ] = None,
    tile_mpp: Annotated[
        float | None, Option(help="The tiles' microns per pixel: 0.5 (20x), or the encoder's own.")
    ] = None,
    overlap: Annotated[float, Option(help="The share of a tile that the next one repeats.")] = 0,
    min_tissue: Annotated[float, Option(help="The least share of a tile that is tissue.")] = 0.5,
    within: usual.Within = "tissue",
    mask: usual.Mask = None,
    format: Annotated[
        Literal["png", "jpeg"] | None, Option(help="Of the pictures. By default, png.")
    ] = None,
    model: Annotated[
        str | None,
        Option(help="An encoder, for embeddings: a Hugging Face name, its folder, or ONNX."),
    ] = None,
    output: Annotated[
        Literal["embedding", "layers"],
        Option(help="'layers' joins three depths of the encoder, to learn from."),
    ] = "embedding",
    trust: Annotated[
        bool, Option("--trust", help="Let the encoder's conversion open pickles and run its code.")
    ] = False,
    normalise: Annotated[
        Literal["imagenet", "half", "none"] | None,
        Option(help="How the encoder's pixels are scaled, in place of its card's mean and std."),
    ] = None,
    precision: usual.Precision = "auto",
    tumour_model: usual.TumourModel = None,
    look: usual.Look = "full",
    threshold: usual.Threshold = None,
    mpp: usual.Mpp = None,
    field_width: usual.FieldWidth = None,
    objective: usual.Objective = None,
    field_number: usual.FieldNumber = None,
    workers: usual.Workers = None,
    scheduler: usual.Scheduler = None,
    timeout: usual.Timeout = None,
    again: usual.Again = False,
    json: JsonFlag = False,
) -> None:
    """Cut tissue into tiles, or embed them. A rerun skips the slides that are done."""
    from lobule.cli.cohort_output import cohort_progress, finish
    from lobule.cohort.analyses import tile_slides

    with cohort_progress() as progress:
        if model and sys.stderr.isatty():  # its first use takes from seconds to minutes
            progress("Preparing the encoder", 0, 0)
        cohort = tile_slides(
            inputs, out, tile_px=tile_px, tile_mpp=tile_mpp, overlap=overlap,
            min_tissue=min_tissue, within=within, mask=mask, format=format, model=model,
            output=output, trust=trust, normalise=normalise, precision=precision,
            tumour_model=tumour_model, look=look,
            threshold=threshold, mpp=mpp, field_width=field_width, objective=objective,
            field_number=field_number, workers=workers, scheduler=scheduler, timeout=timeout,
            again=again, progress=progress,
        )  # fmt: skip
    finish(cohort, _describe, "tiled", json)


def _describe(record: dict[str, Any]) -> str:
    return record["file"] + " (synthetic)" * record["synthetic"] + f": {record['summary']}"
