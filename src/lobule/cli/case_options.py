"""Options that the commands on cases share."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated

import typer

from lobule.cases.details import FACTS, TEXTS
from lobule.cli.calculations import field_option, option, set_options

CaseId = Annotated[
    str, typer.Argument(metavar="CASE", help="The case's id. For its second specimen, add -2.")
]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="ADDRESS",
        help="A file, a folder or a MongoDB address. By default LOBULE_STORE, or your data folder.",
    ),
]
Author = Annotated[
    str | None, typer.Option(help="For the history. By default LOBULE_AUTHOR, or your login name.")
]


def with_details(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command's `**details` an option for each thing that a case can record."""
    own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
    texts = [option(t.name, str | None, metavar="TEXT", help=f"{t.label}.") for t in TEXTS.values()]
    named = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in own]
    return set_options(command, [*texts, *map(field_option, FACTS.values()), *named])
