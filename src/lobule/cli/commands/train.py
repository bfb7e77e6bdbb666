"""`lobule train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.evaluation import print_class_scores, print_scores
from lobule.cli.output import (
    JsonFlag,
    note,
    print_comparison,
    print_json,
    print_saved,
    print_table,
    progress_bar,
)
from lobule.core.errors import InputError

if TYPE_CHECKING:
    from lobule.training.nuclei.train import TrainedNuclei
    from lobule.training.run import Epoch

Option = typer.Option


def register(app: typer.Typer) -> None:
    app.command()(train)


def train(
    data: Annotated[
        Path,
        typer.Argument(
            help="Patches or annotated slides: a folder, or a CSV of path, label, patient."
        ),
    ],
    out: Annotated[
        Path | None,
        Option(help="The model's folder, or a file that ends in .onnx. Default: lobule-METHOD."),
    ] = None,
    method: Annotated[
        str, Option(help="resnet, dense, close, densenet201 or recurrent-artmap; or nuclei.")
    ] = "resnet",
    epochs: Annotated[int | None, Option(help="Instead of the method's own number.")] = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Adapt this model; 'shipped' is Lobule's own."),
    ] = None,
    teacher: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Learn from this model too, or from 'dinov2'. Repeatable."),
    ] = None,
    folds: Annotated[
        str | None,
        Option(metavar="N|source", help="Calibrate and score by cross-validation; train on all."),
    ] = None,
    finds: Annotated[
        str, Option(metavar="NAME", help="What results call the tumour classes, such as DCIS.")
    ] = "",
    splits: Annotated[
        Path | None,
        Option(help="A CSV of patient and split (train, val, test), instead of a random split."),
    ] = None,
    mpp: Annotated[
        float | None, Option(help="µm per pixel of the pictures, and of slides that state none.")
    ] = None,
    tile_px: Annotated[
        int | None, Option(help="The model's tile size. Default: the pictures', or 50 on slides.")
    ] = None,
    model_mpp: Annotated[
        float | None, Option(help="The model's scale. Default: the pictures', or 8 on slides.")
    ] = None,
    tumour: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="A class that counts as tumour, or 'none'. May be repeated."),
    ] = None,
    independent: Annotated[
        bool, Option("--independent", help="No two files come from one patient.")
    ] = False,
    patches: Annotated[
        int | None, Option(help="Train on a random subset of this many tiles.")
    ] = None,
    weights: Annotated[
        str | None,
        Option(
            metavar="FOLDER",
            help="Holds ImageNet's model.safetensors, so that nothing is fetched; or 'none'.",
        ),
    ] = None,
    seed: Annotated[int, Option(help="Fixes the split and the training.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Train or adapt a patch classifier, or a model for nuclei. Run it again to resume."""
    from lobule.training import train as workflow

    if out is None:
        out = Path(f"lobule-{'adapted' if start_from else method}")
        if out.exists():
            raise InputError(f"{out} already exists: choose where the new model goes with --out")
    trained: workflow.Trained | TrainedNuclei
    with progress_bar() as progress:
        if method == "nuclei":
            from lobule.training.nuclei.train import train_nuclei

            unfit = {
                "folds": folds, "finds": finds, "tile-px": tile_px, "model-mpp": model_mpp,
                "tumour": tumour, "patches": patches, "teacher a second time": (teacher or [])[1:],
            }  # fmt: skip
            if given := [name for name, value in unfit.items() if value]:
                raise InputError(f"--{given[0]} does not go with --method nuclei")
            trained = train_nuclei(
                data, out, epochs=epochs, start_from=start_from, splits=splits, mpp=mpp,
                teacher=teacher[0] if teacher else None, independent=independent, weights=weights,
                seed=seed, progress=progress, on_epoch=_show_epoch,
            )  # fmt: skip
        else:
            trained = workflow.train(
                data, out, method=method, epochs=epochs, start_from=start_from, splits=splits,
                mpp=mpp, tile_px=tile_px, model_mpp=model_mpp, tumour=tumour or (), finds=finds,
                independent=independent, most_patches=patches, weights=weights, seed=seed,
                teachers=teacher or (), folds=int(folds) if folds and folds.isdecimal() else folds,
                progress=progress, on_epoch=_show_epoch,
            )  # fmt: skip
    for line in trained.notes:
        note(line)
    if as_json:
        print_json(trained.card)
        return
    if isinstance(trained, workflow.Trained):
        if trained.scores:
            print_scores(trained.scores)
        for part, scores in trained.class_scores.items():
            print_class_scores(part.capitalize(), scores)
        if trained.comparison:
            typer.echo()
            print_comparison(trained.comparison)
    else:
        _print_nucleus_scores(trained)
    if not (folds or trained.card.data.get("test", {}).get("patients") or "test" in trained.scores):
        note("No patient was left for a test: these patients also set the threshold.")
    print_saved(out, trained.objection, "cells" if method == "nuclei" else "map")


def _print_nucleus_scores(trained: "TrainedNuclei") -> None:
    columns = trained.scores.values()
    rows = [
        [name, *(f"{one[name]}, n = {one[name].n:,}" if name in one else None for one in columns)]
        for name in dict.fromkeys(name for column in columns for name in column)
    ]
    print_table(["95% intervals, by patient", *trained.scores], rows)


def _show_epoch(epoch: "Epoch") -> None:
    note(
        f"{epoch.network}, epoch {epoch.number}: loss {epoch.loss:.3f}, validation loss "
        f"{epoch.validation_loss:.3f}, validation accuracy {epoch.validation_accuracy:.3f}"
    )
