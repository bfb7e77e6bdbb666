"""`lobule serve`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.case_options import StoreOption
from lobule.cli.output import note


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    folder: Annotated[
        Path | None, typer.Option(help="A folder of slides to open where they lie.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    store: StoreOption = None,
    model: Annotated[
        Path | None, typer.Option(help="An image model, in place of the shipped one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the workbench in a browser.")] = True,
    host: Annotated[
        str, typer.Option(help="Where to listen. Beyond loopback, give --certificate or --proxy.")
    ] = "127.0.0.1",
    certificate: Annotated[Path | None, typer.Option(help="A TLS certificate, as PEM.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's key, as PEM.")] = None,
    proxy: Annotated[
        str | None, typer.Option(metavar="URL", help="The https address of a proxy in front.")
    ] = None,
) -> None:
    """Open the workbench in a browser, with its JSON API."""
    from lobule.web import server
    from lobule.web.listening import listen
    from lobule.web.workbench import Workbench

    def announce(address: str) -> None:
        typer.echo(address)
        note("The workbench is at this address. Keep it private. Press Ctrl+C to stop.")

    listener = listen(host, port, certificate, key, proxy)
    with listener.socket:
        server.serve(Workbench(store, folder, model), listener, announce, browser)
