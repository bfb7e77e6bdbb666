"""`lobule report`"""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.case_options import CaseId, StoreOption


def report(
    case: CaseId,
    format: Annotated[
        str | None,
        typer.Option(metavar="pdf|html|fhir", help="By default as --out implies, or pdf."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A file or folder. By default, here.")] = None,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave out identity, free text and file names.")
    ] = False,
    signed: Annotated[
        int | None,
        typer.Option(metavar="VERSION", help="As it was signed: 1 is the first version."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a specimen's report as PDF, HTML or a FHIR bundle."""
    from lobule.cases.reporting import write_report
    from lobule.cases.service import open_cases

    with open_cases(store, create=False) as cases:
        typer.echo(write_report(cases, case, out, format, anonymous=anonymous, signed=signed))


def register(app: typer.Typer) -> None:
    app.command()(report)
