"""`lobule fit`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.output import JsonFlag, note, print_json, print_table, progress_bar
from lobule.cli.table_options import (
    METHOD_NAMES,
    Columns,
    Folds,
    Group,
    Label,
    Positive,
    Repeats,
    Seed,
    SheetName,
    TableFile,
    open_table,
)


def register(app: typer.Typer) -> None:
    app.command()(fit)


def fit(
    file: TableFile,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    method: Annotated[str, typer.Option(metavar="M", help=f"One of {METHOD_NAMES}.")] = "default",
    sheet: SheetName = None,
    columns: Columns = None,
    label: Label = None,
    positive: Positive = None,
    group: Group = None,
    folds: Folds = None,
    repeats: Repeats = 1,
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Fit a model to a labelled table, for lobule classify --model."""
    from msgspec.structs import asdict

    from lobule.core.outputs import Output
    from lobule.cytology.evaluate import score_rows
    from lobule.cytology.fit import fit as fit_table
    from lobule.cytology.model import MODEL_KIND
    from lobule.tables.header import listed

    Output(out, MODEL_KIND, [file])  # refuses before the work
    table = open_table(file, columns, label, positive, group, sheet)
    with progress_bar() as progress:
        model = fit_table(table, method, folds=folds, repeats=repeats, seed=seed, progress=progress)
    model.save(out, [file])
    for text in model.notes:
        note(text)
    if as_json:
        print_json({key: value for key, value in asdict(model).items() if key != "predictor"})
    else:
        target = model.target
        typer.echo(
            f"Fitted {model.name} to {model.cases:,} cases, {model.positives:,} with "
            f"'{target.positive}' in '{target.column}'.\n"
            f"{len(model.features)} features: {listed(model.features)}.\n"
        )
        print_table((model.validation, "value (95% interval)"), score_rows([model.scores]))
    note(f"Wrote {out}.")
