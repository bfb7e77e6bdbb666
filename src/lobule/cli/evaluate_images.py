"""Showing the scores of patch classifiers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lobule.cli.output import note, print_comparison, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from lobule.evaluation.scores import Scores

_SHOWN = ("auc", "balanced_accuracy", "f1", "sensitivity", "specificity", "accuracy", "ece")


def print_scores(scores: Mapping[str, "Scores"]) -> None:
    from lobule.evaluation.scores import TITLES

    columns = scores.values()
    rows = [[TITLES[name], *(getattr(column, name) for column in columns)] for name in _SHOWN]
    rows.append(["Threshold", *(f"{column.threshold:.2f}" for column in columns)])
    rows.append(["n", *(f"{c.n:,} from {c.n_groups:,} patient(s)" for c in columns)])
    print_table(["95% intervals, by patient", *scores], rows)


def show(
    path: Path,
    out: Path | None,
    model: Path | None,
    against: Path | None,
    independent: bool,
    mpp: float | None,
    as_json: bool,
    splits: Path | None = None,
    tumour: Sequence[str] = (),
) -> None:
    from lobule.training.evaluate import evaluate_patches, evaluation_outputs

    if out:
        evaluation_outputs(out, [path, splits])  # refuses before the work
    with progress_bar() as progress:
        result = evaluate_patches(
            path, model, against=against, splits=splits, mpp=mpp, tumour=tumour,
            independent=independent, progress=progress,
        )  # fmt: skip
    for line in result.notes:
        note(line)
    if out:
        result.save(out)
    if as_json:
        print_json(result.as_dict())
        return
    print_scores({result.model.card.name: result.scores})
    if result.comparison:
        typer.echo()
        print_comparison(result.comparison)
    if out:
        typer.echo(f"Predictions, scores and plots are in {out}")
