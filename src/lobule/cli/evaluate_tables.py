"""Showing the scores of methods, or of a saved model, on a labelled table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from lobule.cli.output import note, print_comparison, print_json, print_table, progress_bar
from lobule.cli.table_options import open_table
from lobule.cytology.comparison import TableEvaluation, page_output

if TYPE_CHECKING:
    from lobule.cytology.outside_test import ModelValidation


def show_table(
    path: Path,
    out: Path | None,
    reading: dict[str, str | None],
    method: str | None,
    plan: dict[str, Any],
    model: Path | None,
    against: Path | None,
    accept_error: float | None,
    as_json: bool,
) -> None:
    if not (out or as_json):
        out = Path(f"evaluation-{path.stem}.html")
    if out:
        page_output(out, path)  # refuses before the work
    table = open_table(path, **reading)
    result: TableEvaluation | ModelValidation
    if model:
        from lobule.cytology.outside_test import validate_model

        label = reading["label"] and table.label_name
        result = validate_model(
            table, model, label=label, against=against, accept_error=accept_error
        )
    else:
        from lobule.cytology.evaluate import evaluate_table

        with progress_bar() as progress:
            result = evaluate_table(
                table, method or "default", accept_error=accept_error, progress=progress, **plan
            )
    for text in result.notes:
        if text not in table.notes:
            note(text)
    if out:
        result.save(out)
    if as_json:
        print_json(result.as_dict())
    else:
        typer.echo(f"{result.summary}. In brackets, 95% intervals.\n")
        if not isinstance(result, TableEvaluation):
            print_table(*result.decision_table())
            typer.echo("\nThe rates below take a probability of 0.5 or more as positive.\n")
        print_table(("score", *result.results), result.score_rows())
        for comparison in result.comparisons:
            typer.echo()
            print_comparison(comparison)
    if out:
        note(f"Wrote {out}.")
