"""`lobule classify`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.output import JsonFlag, note, print_table
from lobule.cli.table_options import (
    AcceptError,
    Columns,
    Group,
    Label,
    Positive,
    SheetName,
    TableFile,
)
from lobule.core.notice import RESEARCH_USE

MAX_ROWS_SHOWN = 1000


def register(app: typer.Typer) -> None:
    app.command()(classify)


def classify(
    file: TableFile,
    model: Annotated[
        Path | None,
        typer.Option(
            help="A model from lobule fit, or wbc or wdbc. By default the columns decide."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the results as .csv, .tsv, .xlsx or .parquet.")
    ] = None,
    accept_error: AcceptError = None,
    sheet: SheetName = None,
    columns: Columns = None,
    label: Label = None,
    positive: Positive = None,
    group: Group = None,
    as_json: JsonFlag = False,
) -> None:
    """Give cytology cases a probability of malignancy."""
    from lobule.cytology.calls import CALLS_KIND
    from lobule.cytology.classify import classify as classify_table
    from lobule.cytology.reading import read_table
    from lobule.tables.writing import check_destination

    if out:
        check_destination(out, [file, model], CALLS_KIND)
    table = read_table(
        file, columns=columns, label=label, positive=positive, group=group, sheet=sheet
    )
    calls = classify_table(table, model, accept_error=accept_error)
    if out:
        calls.save(out)
    if as_json:
        typer.echo(calls.to_json())
    elif not out:
        rows = (
            (
                case,
                None if chance is None else f"{min(max(chance, 0.0001), 0.9999):.4f}",
                decision,
                ", ".join(filter(None, drivers)),
                reason,
            )
            for case, chance, decision, reason, *drivers in calls.frame().iter_rows()
        )
        print_table(
            ("id", "probability", "decision", "driven by", "reason"), islice(rows, MAX_ROWS_SHOWN)
        )
        if len(calls) > MAX_ROWS_SHOWN:
            note(f"Only the first {MAX_ROWS_SHOWN:,} cases are shown; --out or --json gives all.")
    for text in calls.notes:
        note(text)
    note(f"{calls.summary}." + (f" Wrote {out}." if out else ""))
    if by_label := calls.answered_by_label():
        shares = (f"{n:,} of {total:,} labelled '{name}'" for name, (n, total) in by_label.items())
        note(f"Answered here: {', and '.join(shares)}.")
    if calls.model.answered and accept_error is None:
        note(f"The model answers {calls.model.answered}; --accept-error changes that.")
    target = calls.model.target
    if not target.is_malignancy:
        note(f"The probability is that of '{target.positive}' in '{target.column}'.")
    note(f"Model {calls.model.summary}.\n{RESEARCH_USE}")
