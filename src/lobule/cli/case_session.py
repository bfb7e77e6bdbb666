"""Opening the store for a command on cases, and saying what the command did."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from lobule.cli.output import note
from lobule.core.reasons import Reason

if TYPE_CHECKING:
    from lobule.cases.case import Case
    from lobule.cases.service import Cases


def opened(store: str | None, author: str | None = None, create: bool = False) -> "Cases":
    from lobule.cases.service import open_cases

    return open_cases(store, author, create=create).warning(_asking_once())


def _asking_once() -> Callable[[Reason], None]:
    """At a terminal, a signed specimen changes only after a yes. A script gets the warning."""
    said = set()

    def ask(reason: Reason) -> None:
        if str(reason) not in said:
            said.add(str(reason))
            note(f"Warning: {reason}.")
            if sys.stdin.isatty() and sys.stderr.isatty():
                typer.confirm("Go on?", abort=True, err=True)

    return ask


def show_case(case: "Case", json: bool) -> None:
    from lobule.cli.case_output import print_case, print_case_json

    (print_case_json if json else print_case)(case)


def confirm(case: "Case", json: bool, changes: int = 1) -> None:
    """Say what the last changes did, with any value that they replaced."""
    from lobule.cli.case_output import print_case_json, print_changes

    if json:
        print_case_json(case)
    else:
        print_changes(case, changes)
