"""Showing how a run of `lobule map` stands against the truth."""

from pathlib import Path
from typing import Any

import typer

from lobule.cli.output import note, print_comparison, print_json, print_table, progress_bar
from lobule.core.errors import InputError
from lobule.validation.evaluate import PAGE_FILE, ResultsEvaluation, evaluate_results, outputs_in
from lobule.validation.tables import score_table, subgroup_table


def show_results(
    path: Path,
    out: Path | None,
    truth: Path | None,
    against: Path | None,
    asked: dict[str, Any],
    fit: Path | None,
    sensitivity: float | None,
    model: Path | None,
    as_json: bool,
) -> None:
    if not fit and (model or sensitivity is not None):
        flag = "--model" if model else "--sensitivity"
        raise InputError(f"{flag} needs --fit here: these results were already decided")
    if out:
        outputs_in(out, [path, truth, against])  # refuses before the work
    with progress_bar() as progress:
        evaluation = evaluate_results(
            path, truth=truth, against=against, progress=progress, **asked
        )
    point = None
    if fit:
        from lobule.validation.operating_point import fit_operating_point

        point = fit_operating_point(evaluation, fit, sensitivity=sensitivity, model=model)
    for text in evaluation.notes:
        note(text)
    if out:
        evaluation.save(out)
    if as_json:
        print_json(evaluation.as_dict() | {"operating_point": point and point.as_dict()})
        return
    _print(evaluation, with_subgroups=bool(asked["by"]))
    if point:
        typer.echo(f"\nFitted: suspicious from a score of {point.score:.2g}. Cross-validated:")
        print_comparison(point.gain)
        typer.echo(f"Saved {fit}. Use it with: lobule map SLIDE --model {fit}")
    note(f"Open {out / PAGE_FILE}." if out else "--out DIR writes the errors, and a page of them.")


def _print(evaluation: ResultsEvaluation, with_subgroups: bool) -> None:
    typer.echo(f"{evaluation.summary}.\n")
    print_table(*score_table(evaluation.levels))
    if dice := evaluation.dice:
        typer.echo(f"\nDice {dice.pooled}, on {dice.pooled.n:,} outlined slide(s).")
    for column, parts in evaluation.by.items() if with_subgroups else ():
        typer.echo()
        print_table(*subgroup_table(column, parts))
    if baseline := evaluation.baseline:
        for level, comparison in baseline.comparisons.items():
            typer.echo(f"\nBy {level}:")
            print_comparison(comparison)
        if baseline.dice:
            typer.echo(f"Difference in Dice: {baseline.dice.text(signed=True)}.")
