"""`lobule evaluate`, for mapped slides, labelled pictures and tables."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.evaluation import Request, score_images, score_measurements, score_results
from lobule.cli.output import JsonFlag
from lobule.cli.table_options import METHOD_NAMES, AcceptError, Columns, Folds, Label, SheetName
from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.core.reasons import as_flag

Option = typer.Option

_RESULTS = "results of lobule map"
_ALWAYS = ("path", "out", "as_json", "seed")
_LABELS = ("label", "positive", "group")
_READING = (*_LABELS, "sheet", "columns", "accept_error")
_APPLYING = {
    _RESULTS: (*_LABELS, "truth", "by", "against", "fit", "sensitivity", "specificity", "model"),
    "images": ("model", "against", "independent", "mpp", "splits", "tumour"),
    "a saved model": (*_READING, "model", "against"),
    "a table": (*_READING, "method", "folds", "repeats", "holdout"),
}


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    context: typer.Context,
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="A folder that lobule map wrote, or its summary; a labelled table; or labelled "
            "images, as a folder or a manifest.",
        ),
    ],
    out: Annotated[
        Path | None,
        Option(
            help="Where the scores and plots go: a folder for results and images; an .html page "
            "for a table, by default evaluation-NAME.html here, and none with --json."
        ),
    ] = None,
    label: Label = None,
    positive: Annotated[
        str | None,
        Option(metavar="VALUE", help="The label that means malignant. Results: several, as A,B."),
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of patients.")] = None,
    model: Annotated[
        Path | None,
        Option(
            help="Images: the model, if not the shipped one. Tables: a saved model to validate, "
            "or wbc or wdbc. With --fit: the model that made the results."
        ),
    ] = None,
    against: Annotated[
        Path | None,
        Option(help="Compare, in pairs, with other results of these slides or with another model."),
    ] = None,
    truth: Annotated[
        Path | None,
        Option(help="Results: a table of slides and labels, if the manifest did not hold them."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Results: part the scores by this column. Repeatable."),
    ] = None,
    fit: Annotated[
        Path | None,
        Option(
            metavar="MODEL", help="Results: fit the operating point, and save it as this model."
        ),
    ] = None,
    sensitivity: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="With --fit: find this share of the positive slides, such as 0.95. By default "
            "balanced accuracy decides.",
        ),
    ] = None,
    specificity: Annotated[
        float | None,
        Option(metavar="SHARE", help="With --fit: or clear this share of the negative slides."),
    ] = None,
    independent: Annotated[
        bool, Option("--independent", help="Images: each picture is from a different patient.")
    ] = False,
    mpp: Annotated[float | None, Option(help="Images: microns per pixel.")] = None,
    splits: Annotated[
        Path | None, Option(help="Images: a CSV of splits; score only its test patients.")
    ] = None,
    tumour: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Images: a class that counts as tumour. Repeatable."),
    ] = None,
    method: Annotated[
        str | None, Option(metavar="A,B,...", help=f"Tables: any of {METHOD_NAMES}.")
    ] = None,
    sheet: SheetName = None,
    columns: Columns = None,
    folds: Folds = None,
    repeats: Annotated[
        int | None, Option(help="Tables: rounds of folds, or holdouts.  [default: 5]")
    ] = None,
    holdout: Annotated[
        float | None,
        Option(metavar="SHARE", help="Tables: test this share, such as 0.3, and not folds."),
    ] = None,
    seed: Annotated[int, Option(help="Tables: the seed of the splits and of the method.")] = 0,
    accept_error: AcceptError = None,
    as_json: JsonFlag = False,
) -> None:
    """Score against the truth. It takes mapped slides, labelled pictures or a table."""
    existing(path)  # a mistyped path is reported as that, whatever the options
    is_for_images = bool(mpp or splits or tumour or (model and not fit)) and not (label or truth)
    kind = _kind(path, is_for_images, method, model)
    for name, value in context.params.items():
        is_given = value is not False and value not in (None, (), [])
        if is_given and name not in (*_APPLYING[kind], *_ALWAYS):
            lacks = " without --model" if name == "against" else ""
            raise InputError(f"{as_flag(name)} does not apply to {kind}{lacks}")

    request = Request(
        path=path, out=out, as_json=as_json, label=label, positive=positive, group=group,
        model=model, against=against,
    )  # fmt: skip
    if kind == _RESULTS:
        score_results(request, truth, by or [], fit, sensitivity, specificity)
    elif kind == "images":
        score_images(request, independent, mpp, splits, tumour or [])
    else:
        score_measurements(
            request, sheet=sheet, columns=columns, method=method or "default", folds=folds,
            repeats=5 if repeats is None else repeats, holdout=holdout, seed=seed,
            accept_error=accept_error,
        )  # fmt: skip


def _kind(path: Path, is_for_images: bool, method: str | None, model: Path | None) -> str:
    from lobule.datasets.manifest import is_manifest
    from lobule.validation.recognition import is_results

    # Results may lie among the pictures that they were made from.
    if not (path.is_dir() and is_for_images) and is_results(path):
        return _RESULTS
    if path.is_dir() or (method is None and is_manifest(path)):
        return "images"
    return "a saved model" if model else "a table"
