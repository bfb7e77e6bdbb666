"""`lobule reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.output import JsonFlag, note, print_json, print_table, progress_bar
from lobule.cli.table_options import Columns, FigureFormat, Label, Positive, SheetName

if TYPE_CHECKING:
    from lobule.papers.results import Reproduction


def reproduce(
    paper: Annotated[
        str, typer.Argument(metavar="PAPER", help="apc, hcid, rfcm, forest, densenet or recurrent.")
    ],
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="The paper's table, in place of a packaged copy; or, for densenet and "
            "recurrent, a folder of patches.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the figures here.")] = None,
    format: FigureFormat = "png",
    as_json: JsonFlag = False,
    sheet: SheetName = None,
    columns: Columns = None,
    label: Label = None,
    positive: Positive = None,
    repeats: Annotated[
        int | None, typer.Option(help="Repeats of each random split or start.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Image papers: epochs of training.")] = None,
    patches: Annotated[
        int | None, typer.Option(help="Image papers: use at most this many patches.")
    ] = None,
    splits: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Image papers: each patient's split.")
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="densenet: the ImageNet weights.")
    ] = None,
) -> None:
    """Recompute a paper's results, beside the published ones."""
    from lobule.papers import catalogue

    with progress_bar() as progress:
        result = catalogue.reproduce(
            paper,
            data,
            out=out,
            format=format,
            sheet=sheet,
            columns=columns,
            label=label,
            positive=positive,
            repeats=repeats,
            epochs=epochs,
            patches=patches,
            splits=splits,
            weights=weights,
            progress=progress,
        )
    if as_json:
        print_json(result.as_dict())
    else:
        _show(result)
    if out:
        note(f"Saved {len(result.figures)} figures in {out}")
    elif not as_json:
        note("--out DIR saves the figures.")


def _show(result: "Reproduction") -> None:
    typer.echo(f"{result.title}\nData: {result.data}\n")
    print_table(*result.table())
    typer.echo(
        "\n".join(["", f"Verdict: {result.verdict}", *(f"- {text}" for text in result.notes)])
    )


def register(app: typer.Typer) -> None:
    app.command()(reproduce)
