"""`lobule demo`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.output import print_table, progress_bar
from lobule.cli.slide_options import FieldNumber, FieldWidth, Objective, mpp_from
from lobule.core.notice import RESEARCH_USE


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    slide: Annotated[
        Path | None, typer.Argument(help="Your own slide. Without one, a synthetic slide is drawn.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where the results go.")] = Path("lobule-demo"),
    mpp: Annotated[
        float | None, typer.Option(help="Microns per pixel, if your slide states none.")
    ] = None,
    field_width: FieldWidth = None,
    objective: Objective = None,
    field_number: FieldNumber = None,
) -> None:
    """Map a slide, score an immunostain, classify cytology and write a report, offline."""
    from lobule.cli.commands.map import describe_result
    from lobule.demo.tour import BROWN_SHARE, run_demo

    if slide:
        mpp = mpp_from(slide, mpp, field_width, objective, field_number)
    with progress_bar() as progress:
        made = run_demo(out, slide, mpp, progress)
    typer.secho("A slide", bold=True)
    typer.echo(describe_result(made.slide.record()))
    if made.slide.synthetic:
        typer.echo("  Lobule drew this slide itself, so it says nothing about accuracy.")
    typer.echo(f"  See {made.slide_folder / 'overlay.png'}\n")
    if made.immunostain:
        typer.secho(
            f"A synthetic Ki-67, drawn with {BROWN_SHARE:.0%} of its tumour brown", bold=True
        )
        typer.echo("\n".join(f"  {line}" for line in made.immunostain.sentences()))
        typer.echo(f"  See {made.immunostain_folder / 'overlay.png'}\n")
    typer.secho("Real aspirates (WDBC), by a model that did not train on them", bold=True)
    rows = (
        (call.id, call.probability and f"{call.probability:.4f}", call.decision, truth)
        for call, truth in made.cytology
    )
    print_table(("case", "probability", "decision", "true diagnosis"), rows)
    typer.secho("\nA report", bold=True)
    typer.echo(f"  See {' or '.join(map(str, made.reports))}\n")
    typer.echo(f"Next, try `lobule serve` or `lobule map SLIDE`.\n{RESEARCH_USE}")
