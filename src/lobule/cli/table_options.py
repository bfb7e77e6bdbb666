"""The options that settle what is ambiguous in a table, for every command that reads one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.output import note

if TYPE_CHECKING:
    from lobule.tables.table import Table

TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A CSV, TSV, .data, xlsx, ARFF or Parquet table.")
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,...",
        help="The columns to use as features, of numbers or categories; or names for all the "
        "columns; or OLD=NEW pairs; or wbc or wdbc if the features stand in that table's order.",
    ),
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of labels, by name or position.")
]
Positive = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The label that means malignant.")
]
Group = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of patients, whose rows are never parted."),
]
SheetName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The sheet of a workbook that has several tables."),
]
AcceptError = Annotated[
    float | None,
    typer.Option(
        metavar="CHANCE",
        help="Decide each case whose chance of being wrong is under this, such as 0.05. "
        "By default the model's own thresholds apply.",
    ),
]
FigureFormat = Annotated[str, typer.Option(metavar="png|svg|pdf", help="The figures' format.")]

Folds = Annotated[
    int | None, typer.Option(help="The folds of a table's cross-validation.  [default: 10]")
]
Repeats = Annotated[int, typer.Option(help="Rounds of cross-validation.")]
Seed = Annotated[int, typer.Option(help="The seed of the splits and of the method.")]

# Spelt out, as the registry in lobule.cytology.fitting.methods is slow to import.
METHOD_NAMES = (
    "default, forest, apc, artmap, logistic, svm, min-distance, naive-bayes, "
    "1nn, 2nn, 3nn, mlp, tree"
)


def open_table(
    path: Path,
    columns: str | None = None,
    label: str | None = None,
    positive: str | None = None,
    group: str | None = None,
    sheet: str | None = None,
) -> "Table":
    """Read a table, and say what was assumed."""
    from lobule.cytology.reading import read_table

    table = read_table(
        path, columns=columns, label=label, positive=positive, group=group, sheet=sheet
    )
    for text in table.notes:
        note(text)
    return table
