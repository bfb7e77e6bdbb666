"""`lobule cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lobule.cli.output import JsonFlag, note, print_table
from lobule.cli.table_options import (
    Columns,
    Label,
    Positive,
    SheetName,
    TableFile,
    open_table,
)
from lobule.core.notice import RESEARCH_USE

if TYPE_CHECKING:
    from lobule.cytology.cluster import Clusters

SHOWN_CASES = 20


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def cluster(
    file: TableFile,
    method: Annotated[str, _option("fuzzy|interval", "Fuzzy c-means, or a tree.")] = "fuzzy",
    clusters: Annotated[int, typer.Option("--clusters", "-k", help="How many clusters.")] = 2,
    out: Annotated[Path | None, _option("FILE", "Save every case: .csv or .xlsx.")] = None,
    plot: Annotated[Path | None, _option("FILE", "Save the picture: .png, .svg or .pdf.")] = None,
    as_json: JsonFlag = False,
    sheet: SheetName = None,
    columns: Columns = None,
    label: Label = None,
    positive: Positive = None,
    group: Annotated[str | None, _option("COLUMN", "The column of patients: no feature.")] = None,
    scale: Annotated[str | None, _option("NAME", "Fuzzy: standard (default), none, log.")] = None,
    fuzziness: Annotated[float | None, _option("M", "Fuzzy: over 1; 2 by default.")] = None,
    start: Annotated[str | None, _option("NAME", "Fuzzy: density (default), random.")] = None,
    seed: Annotated[int | None, _option("N", "Fuzzy: the seed of the start.")] = None,
    centres: Annotated[str | None, _option("A,B,...", "Interval: columns of centres.")] = None,
    radii: Annotated[str | None, _option("A,B,...", "Interval: their radii.")] = None,
    lower: Annotated[str | None, _option("A,B,...", "Interval: columns of lower bounds.")] = None,
    upper: Annotated[str | None, _option("A,B,...", "Interval: their upper bounds.")] = None,
    distance: Annotated[
        str | None, _option("NAME", "Interval: euclidean (default), paper.")
    ] = None,
    linkage: Annotated[
        str | None, _option("NAME", "Interval: ward (default), complete, average, single.")
    ] = None,
) -> None:
    """Find groups in a table without using its labels."""
    from lobule.core.figure_files import figure_output
    from lobule.cytology import cluster as workflow
    from lobule.tables.writing import check_destination

    if out:
        check_destination(out, [file], workflow.CLUSTERS_KIND)
    if plot:
        figure_output(plot, workflow.PLOT_KIND, [file])
    result = workflow.cluster(
        open_table(file, columns, label, positive, group, sheet),
        method,
        clusters,
        scale=scale,
        fuzziness=fuzziness,
        start=start,
        seed=seed,
        centres=centres,
        radii=radii,
        lower=lower,
        upper=upper,
        distance=distance,
        linkage=linkage,
    )
    for text in result.notes:
        note(text)
    for path, save in ((out, result.save), (plot, result.save_figure)):
        if path:
            save(path)
            note(f"Saved {path}")
    if as_json:
        typer.echo(result.to_json())
    else:
        if not out:
            _show_cases(result)
        _show_summary(result)
        if not plot:
            note("For the picture, add --plot clusters.png.")
    if faulty := result.reasons.keys() - result.table.unmeasured.keys():
        row = min(faulty)
        note(
            f"Left out {len(faulty):,} of {len(result.table):,} cases; the first is "
            f"on line {result.table.sheet.lines[row]}: {result.reasons[row]}."
        )
        raise typer.Exit(1)


def _show_cases(result: "Clusters") -> None:
    cases = result.frame().head(SHOWN_CASES)
    if not cases["reason"].count():
        cases = cases.drop("reason")
    print_table(
        [name.replace("_", " ") for name in cases.columns],
        (
            [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row]
            for row in cases.rows()
        ),
    )
    if len(result.table) > SHOWN_CASES:
        typer.echo(f"... and {len(result.table) - SHOWN_CASES:,} more. --out FILE saves them all.")
    typer.echo()


def _show_summary(result: "Clusters") -> None:
    from lobule.evaluation.scores import TITLES

    print_table(*result.size_table())
    if result.agreement_text:
        typer.echo(f"\n{result.agreement_text}")
    for name, rate in result.rates.items():
        if name != "accuracy":
            typer.echo(f"  {TITLES[name]:<12} {rate}, n = {rate.n:,}")
    typer.echo(f"\n{RESEARCH_USE}")


def register(app: typer.Typer) -> None:
    app.command()(cluster)
