"""`lobule train --method nuclei`."""

from pathlib import Path
from typing import Any

import typer

from lobule.cli.output import note, print_json, print_table, progress_bar
from lobule.training.nuclei.train import train_nuclei


def train_and_show(data: Path, out: Path, as_json: bool, **options: Any) -> None:
    with progress_bar() as progress:
        trained = train_nuclei(data, out, progress=progress, **options)
    for line in trained.notes:
        note(line)
    if as_json:
        print_json(trained.card)
        return
    columns = trained.scores.values()
    rows = [
        [name, *(f"{one[name]}, n = {one[name].n:,}" if name in one else None for one in columns)]
        for name in dict.fromkeys(name for column in columns for name in column)
    ]
    print_table(["95% intervals, by patient", *trained.scores], rows)
    if "test" not in trained.scores:
        note("No patient was left for a test: these patients also set the threshold.")
    typer.echo(f"Saved {out}. Use it with: lobule cells SLIDE --model {out}")
