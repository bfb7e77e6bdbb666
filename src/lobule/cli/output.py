"""What commands show: results on standard output, progress and notes on standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.core.progress import Progress, silent

if TYPE_CHECKING:
    from lobule.evaluation.paired import Comparison

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def print_json(value: object) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(value)))


def note(text: str) -> None:
    typer.echo(text, err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_comparison(comparison: "Comparison") -> None:
    print_table(comparison.header, comparison.rows())
    typer.echo(comparison.verdict)


def print_saved(model: Path, objection: str | None, command: str = "map") -> None:
    """The one place where a command recommends a model that it has made."""
    if objection:
        typer.echo(f"Saved {model}. It is not recommended: {objection}.")
    else:
        typer.echo(f"Saved {model}. Use it with: lobule {command} SLIDE --model {model}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on a terminal, and nothing in a pipe or a log."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # results must reach a pipe even while the bar shows
        speed_estimate_period=600,  # one slide may take minutes
    ) as bar:
        task = bar.add_task("", total=None)

        def show(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=total)

        yield show
