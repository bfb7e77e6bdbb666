"""`lobule learn`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lobule.cli import slide_options as usual
from lobule.cli.output import JsonFlag, note, print_comparison, print_json, print_saved, print_table


def register(app: typer.Typer) -> None:
    app.command()(learn)


def learn(
    data: Annotated[
        Path,
        typer.Argument(
            help="Slides with one label each: a manifest, a folder for each class, or a folder "
            "that lobule tiles embedded."
        ),
    ],
    out: Annotated[Path, Option(metavar="MODEL", help="The folder of the new model.")],
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A name on the Hugging Face hub, a downloaded folder or an ONNX file. By default "
            "the shipped networks' own features, which need no download.",
        ),
    ] = None,
    tumour: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="A class that counts as tumour, or 'none'. May be repeated."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to learn, such as grade.")
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of patients.")] = None,
    truth: Annotated[
        Path | None, Option(help="A table of slides and labels, if DATA does not hold them.")
    ] = None,
    sensitivity: Annotated[
        float | None, Option(metavar="SHARE", help="Find this share of the tumours, such as 0.95.")
    ] = None,
    specificity: Annotated[
        float | None, Option(metavar="SHARE", help="Or clear this share of the other slides.")
    ] = None,
    mpp: usual.Mpp = None,
    field_width: usual.FieldWidth = None,
    objective: usual.Objective = None,
    field_number: usual.FieldNumber = None,
    tile_mpp: Annotated[
        float | None,
        Option(
            help="The tiles' microns per pixel: 2, the encoder's own, or what the pictures hold."
        ),
    ] = None,
    precision: usual.Precision = "auto",
    trust: Annotated[
        bool, Option("--trust", help="Let the encoder's own code and pickled weights run.")
    ] = False,
    work: Annotated[
        Path | None,
        Option(help="Where the embeddings and the page are kept. By default, MODEL-learning."),
    ] = None,
    workers: usual.Workers = None,
    scheduler: usual.Scheduler = None,
    timeout: usual.Timeout = None,
    seed: Annotated[int, Option(help="Fixes the folds.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Learn a model from your own diagnosed slides. A rerun embeds only the new ones."""
    from lobule.cli.cohort_output import cohort_progress
    from lobule.learning import learn as workflow
    from lobule.learning.page import class_table

    with cohort_progress() as progress:
        result = workflow.learn(
            data, out, encoder=encoder, tumour=tumour or (), label=label, group=group, truth=truth,
            sensitivity=sensitivity, specificity=specificity, mpp=mpp, field_width=field_width,
            objective=objective, field_number=field_number, tile_mpp=tile_mpp, precision=precision,
            trust=trust, work=work, workers=workers, scheduler=scheduler, timeout=timeout,
            seed=seed, progress=progress,
        )  # fmt: skip
    for text in result.notes:
        note(text)
    if as_json:
        print_json(result.as_dict())
        return
    evidence = result.evidence
    accuracy = evidence.class_scores.accuracy.text(0, percent=True)
    typer.echo(
        f"{result.summary}\n\nCross-validated, with 95% intervals: {accuracy} named rightly.\n"
    )
    print_table(*class_table(evidence))
    if evidence.comparison:
        typer.echo()
        print_comparison(evidence.comparison)
    typer.echo("\n".join(["", evidence.outlook, *map(str, result.confounders)]))
    print_saved(out, evidence.objection)
    note(f"Open {result.page}.")
