"""`lobule calculate`: one command per calculator, made from its form."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from lobule.cli.calculations import field_option, option, print_calculation, set_options
from lobule.cli.output import note, print_json
from lobule.clinical import FORMS, calculate
from lobule.clinical.fields import Form
from lobule.core.errors import InputError
from lobule.core.figure_files import figure_output, write_figure
from lobule.core.notice import RESEARCH_USE


def _one(
    name: str, inputs: dict[str, Any], version: str | None, chart: Path | None, json: bool
) -> None:
    output = figure_output(chart, "chart") if chart else None
    result = calculate(name, version, **inputs)
    if output and result.chart:
        write_figure(result.chart.draw(), output)
    if json:
        explanation = {key: value for key, value in vars(result).items() if key != "values"}
        print_json({**result.values, **explanation, "notice": RESEARCH_USE})
    else:
        print_calculation(result)
        typer.echo(f"\n{RESEARCH_USE}")


def _cohort(
    form: Form, table: Path, out: Path, inputs: dict[str, Any], version: str | None, json: bool
) -> None:
    from lobule.clinical import calculate_table
    from lobule.tables.writing import check_destination, write_table

    check_destination(out, [table])
    result = calculate_table(form.name, table, version, **inputs)
    write_table(result.frame, out, [table])
    for text in result.notes:
        note(text)
    rows = result.frame.height
    if json:
        print_json(
            {"rows": rows, "refused": result.refused, "version": result.version, "out": str(out)}
        )
    else:
        title = f"{form.title} {result.version}".strip()
        refused = f", {result.refused:,} refused (see `reason`)" if result.refused else ""
        typer.echo(f"{title}: {rows - result.refused:,} of {rows:,} answered{refused}, in {out}")
        typer.echo(f"Source: {form.source}\n{RESEARCH_USE}")
    if result.refused:
        raise typer.Exit(1)


def _command(form: Form) -> Callable[..., None]:
    def run(
        table: Path | None,
        out: Path | None,
        json: bool,
        version: str | None = None,
        chart: Path | None = None,
        **options: str | None,
    ) -> None:
        inputs = {name: value for name, value in options.items() if value is not None}
        if table and out and not chart:
            _cohort(form, table, out, inputs, version, json)
        elif table or out:
            raise InputError("a cohort takes both --table FILE and --out FILE.csv, and no --chart")
        else:
            _one(form.name, inputs, version, chart, json)

    options = [field_option(field) for field in form.fields]
    if form.versions:
        offered = f"{' or '.join(form.versions)}. [default: {form.versions[0]}]"
        options.append(option("version", str | None, "--version", help=offered))
    if form.name in ("gail", "predict"):
        options.append(
            option("chart", Path | None, "--chart", help="Draw it, as .png, .svg or .pdf.")
        )
    options += [
        option(
            "table", Path | None, "--table", help="A cohort, with columns named as the options."
        ),
        option("out", Path | None, "--out", help="Where the cohort's results go."),
        option("json", bool, "--json", default=False, help="Print the result as JSON."),
    ]
    return set_options(run, options)


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Stage, grade, NPI, residual cancer burden, Gail risk and PREDICT.",
        no_args_is_help=True,
    )
    for form in FORMS.values():
        group.command(form.name, help=form.summary, no_args_is_help=True)(_command(form))
    app.add_typer(group, name="calculate")
