"""What `lobule evaluate` does for each kind of input: results, images and tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lobule.cli.output import (
    note,
    print_comparison,
    print_json,
    print_saved,
    print_table,
    progress_bar,
)
from lobule.cli.table_options import open_table
from lobule.core.errors import InputError

if TYPE_CHECKING:
    from lobule.cytology.external_validation import ModelValidation
    from lobule.evaluation.class_scores import ClassScores
    from lobule.evaluation.scores import Scores
    from lobule.validation.evaluate import ResultsEvaluation

_SHOWN = ("auc", "balanced_accuracy", "f1", "sensitivity", "specificity", "accuracy", "ece")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that several kinds of input share."""

    path: Path
    out: Path | None
    as_json: bool
    label: str | None
    positive: str | None
    group: str | None
    model: Path | None
    against: Path | None


def score_results(
    request: Request,
    truth: Path | None,
    by: list[str],
    fit: Path | None,
    sensitivity: float | None,
    specificity: float | None,
) -> None:
    from lobule.validation.evaluate import PAGE_FILE, evaluate_results, outputs_in
    from lobule.validation.run import read_run

    out, model = request.out, request.model
    for_fit = {"model": model, "sensitivity": sensitivity, "specificity": specificity}
    if not fit and (given := [name for name, value in for_fit.items() if value is not None]):
        raise InputError(f"--{given[0]} needs --fit here: these results were already decided")
    if not read_run(request.path).has_decision:
        unfit = {"fit": fit, "against": request.against, "positive": request.positive, "by": by}
        if given := [name for name, value in unfit.items() if value]:
            raise InputError(f"--{given[0]} needs results with a tumour decision: these have none")
        _score_classes(request, truth)
        return
    if out:
        outputs_in(out, [request.path, truth, request.against])  # refuses before the work
    with progress_bar() as progress:
        evaluation = evaluate_results(
            request.path, label=request.label, positive=request.positive, group=request.group,
            truth=truth, by=by, against=request.against, progress=progress,
        )  # fmt: skip
    point = None
    if fit:
        from lobule.validation.operating_point import fit_operating_point

        point = fit_operating_point(
            evaluation, fit, sensitivity=sensitivity, specificity=specificity, model=model
        )
    for text in evaluation.notes:
        note(text)
    if out:
        evaluation.save(out)
    if request.as_json:
        print_json(evaluation.as_dict() | {"operating_point": point and point.as_dict()})
        return
    _print_results(evaluation, with_subgroups=bool(by))
    if point:
        typer.echo(f"\nFitted: suspicious from a score of {point.score:.2g}. Cross-validated:")
        print_comparison(point.gain)
        print_saved(point.path, point.objection)
    note(f"Open {out / PAGE_FILE}." if out else "--out DIR writes the errors, and a page of them.")


def _score_classes(request: Request, truth: Path | None) -> None:
    from lobule.validation.classes import evaluate_classes

    scored = evaluate_classes(request.path, label=request.label, group=request.group, truth=truth)
    for text in scored.notes:
        note(text)
    if request.out:
        scored.save(request.out)
    if request.as_json:
        print_json(scored.as_dict())
    else:
        print_class_scores("Slides", scored.class_scores)


def _print_results(evaluation: "ResultsEvaluation", with_subgroups: bool) -> None:
    from lobule.validation.tables import score_table, subgroup_table

    typer.echo(f"{evaluation.summary}.\n")
    print_table(*score_table(evaluation.levels))
    if evaluation.class_scores:
        print_class_scores("Slides", evaluation.class_scores)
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


def print_scores(scores: Mapping[str, "Scores"]) -> None:
    from lobule.evaluation.scores import TITLES

    columns = scores.values()
    rows = [[TITLES[name], *(getattr(column, name) for column in columns)] for name in _SHOWN]
    rows.append(["Threshold", *(f"{column.threshold:.2f}" for column in columns)])
    rows.append(["n", *(f"{c.n:,} from {c.n_groups:,} patient(s)" for c in columns)])
    print_table(["95% intervals, by patient", *scores], rows)


def print_class_scores(title: str, scores: "ClassScores") -> None:
    typer.echo(
        f"\n{title}, by class: accuracy {scores.accuracy}, on {scores.n:,} from "
        f"{scores.n_groups:,} patient(s). 95% intervals, by patient."
    )
    rows = [
        [name, f"{one.n:,}", one.sensitivity, one.auc, *(f"{count:,}" for count in calls)]
        for (name, one), calls in zip(scores.classes.items(), scores.confusion, strict=True)
    ]
    called = (f"called {name}" for name in scores.classes)
    print_table(["class", "n", "sensitivity", "AUC", *called], rows)


def score_images(
    request: Request, independent: bool, mpp: float | None, splits: Path | None, tumour: list[str]
) -> None:
    from lobule.training.evaluate import evaluate_patches, evaluation_outputs

    if out := request.out:
        evaluation_outputs(out, [request.path, splits])  # refuses before the work
    with progress_bar() as progress:
        result = evaluate_patches(
            request.path, request.model, against=request.against, splits=splits, mpp=mpp,
            tumour=tumour, independent=independent, progress=progress,
        )  # fmt: skip
    for line in result.notes:
        note(line)
    if out:
        result.save(out)
    if request.as_json:
        print_json(result.as_dict())
        return
    if result.scores:
        print_scores({result.model.card.name: result.scores})
    if result.class_scores:
        print_class_scores(result.model.card.name, result.class_scores)
    if result.comparison:
        typer.echo()
        print_comparison(result.comparison)
    if out:
        typer.echo(f"Predictions, scores and plots are in {out}")


def score_measurements(
    request: Request,
    *,
    sheet: str | None,
    columns: str | None,
    method: str,
    folds: int | None,
    repeats: int,
    holdout: float | None,
    seed: int,
    accept_error: float | None,
) -> None:
    from lobule.cytology.evaluate import TableEvaluation, page_output

    path, out = request.path, request.out
    if not (out or request.as_json):
        out = Path(f"evaluation-{path.stem}.html")
    if out:
        page_output(out, path)  # refuses before the work
    table = open_table(path, columns, request.label, request.positive, request.group, sheet)
    result: TableEvaluation | ModelValidation
    if request.model:
        from lobule.cytology.external_validation import validate_model

        label = request.label and table.label_name
        result = validate_model(
            table, request.model, label=label, against=request.against, accept_error=accept_error
        )
    else:
        from lobule.cytology.evaluate import evaluate_table

        with progress_bar() as progress:
            result = evaluate_table(
                table, method, folds=folds, repeats=repeats, holdout=holdout, seed=seed,
                accept_error=accept_error, progress=progress,
            )  # fmt: skip
    for text in result.notes:
        if text not in table.notes:
            note(text)
    if out:
        result.save(out)
    if request.as_json:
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
