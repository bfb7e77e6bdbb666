"""`lobule desktop`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.case_options import Author, StoreOption


def register(app: typer.Typer) -> None:
    app.command("desktop")(desktop_command)


def desktop_command(
    store: StoreOption = None,
    author: Author = None,
    model: Annotated[
        Path | None,
        typer.Option(help="An image model, in place of the one that the workbench has in use."),
    ] = None,
) -> None:
    """Open a window to assess a picture and save its case."""
    from lobule.desktop.launch import open_window

    open_window(store, author, model)
