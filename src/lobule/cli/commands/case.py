"""`lobule case`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli import case_attachments
from lobule.cli.case_options import Author, CaseId, StoreOption, with_details
from lobule.cli.case_session import confirm, opened, show_case
from lobule.cli.output import JsonFlag, note, print_json, print_table, progress_bar
from lobule.core.errors import InputError
from lobule.core.files import existing

if TYPE_CHECKING:
    pass


_SIGN_OFF = {
    "unsigned": "",
    "signed": "signed",
    "amended": "amended",
    "changed": "changed since signing",
}


def _given(details: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in details.items() if value is not None}


@with_details
def add(
    store: StoreOption = None, author: Author = None, json: JsonFlag = False, **details: str | None
) -> None:
    """Start a case, and print its id. It needs --name or --patient-id."""
    with opened(store, author, create=True) as cases:
        case = cases.add(**_given(details))
    if json:
        show_case(case, json)
    else:
        typer.echo(case.id)


@with_details
def add_specimen(
    case: CaseId,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
    **details: str | None,
) -> None:
    """Add a specimen to a case, and print what names it in place of the case's id."""
    with opened(store, author) as cases:
        specimen = cases.add_specimen(case, **_given(details))
    if json:
        show_case(specimen, json)
    else:
        typer.echo(specimen.reference)


def remove_specimen(
    case: CaseId, store: StoreOption = None, author: Author = None, json: JsonFlag = False
) -> None:
    """Remove a specimen that has no attachment, and was never signed."""
    with opened(store, author) as cases:
        confirm(cases.remove_specimen(case), json)


@with_details
def update(
    case: CaseId,
    revision: Annotated[
        int | None, typer.Option(help="Refuse to replace what was changed after this revision.")
    ] = None,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
    **details: str | None,
) -> None:
    """Record facts or the pathologist's conclusion. An empty value clears one."""
    if not _given(details):
        raise InputError("give something to record: see lobule case update --help")
    with opened(store, author) as cases:
        seen = cases.get(case)
        changed = cases.update(seen, revision=revision, **_given(details))
    confirm(changed, json, int(changed.revision > seen.revision))


def accept(
    case: CaseId,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[FACT]...", help="Such as ki67 or size-mm.")
    ] = None,
    slide: Annotated[int | None, typer.Option(help="Only what this slide offers.")] = None,
    from_specimen: Annotated[
        int | None, typer.Option(help="Only what this earlier specimen offers.")
    ] = None,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Record measured values, or an earlier specimen's receptors. With none, list them."""
    from lobule.cases.details import read_details
    from lobule.cli.case_output import print_offers

    with opened(store, author) as cases:
        seen = cases.get(case)
        offers = seen.assessment.offers
        if (slide, from_specimen) != (None, None):
            facts = read_details(dict.fromkeys(names or ()))
            there = [one for one in offers if (one.slide, one.specimen) == (slide, from_specimen)]
            chosen = [one for one in there if one.name in facts or not facts]
            if len(chosen) < max(len(facts), 1):
                raise InputError("that is not offered: lobule case accept CASE lists what is")
            confirm(cases.accept(seen, *chosen), json)
        elif names:
            confirm(cases.accept(seen, *names), json)
        elif json:
            print_json(offers)
        elif offers:
            print_offers(seen)
        else:
            note("Nothing is offered.")


def sign(
    case: CaseId,
    reason: Annotated[
        str, typer.Option(help="Why the report is amended. An amendment needs it.")
    ] = "",
    revision: Annotated[
        int | None, typer.Option(help="Refuse unless the case is still at this revision.")
    ] = None,
    store: StoreOption = None,
    author: Annotated[
        str | None, typer.Option(help="Who signs. By default LOBULE_AUTHOR, or your login name.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Sign a specimen as it stands. After a change, signing again makes an amendment."""
    with opened(store, author) as cases:
        confirm(cases.sign(case, reason=reason, revision=revision), json)


def list_cases(
    words: Annotated[list[str] | None, typer.Argument(help="The same as --search.")] = None,
    search: Annotated[
        str, typer.Option(help="Words of the case's text, outcome, stage or file names.")
    ] = "",
    unsigned: Annotated[
        bool, typer.Option("--unsigned", help="Only the cases that await a signature.")
    ] = False,
    limit: Annotated[int, typer.Option(help="Cases on a page.")] = 25,
    page: Annotated[int, typer.Option(help="Which page.")] = 1,
    after: Annotated[str | None, typer.Option(help="Start after an earlier page.")] = None,
    store: StoreOption = None,
    json: JsonFlag = False,
) -> None:
    """List cases, newest first."""
    from lobule.cases.store.base import MissingStoreError, Page

    try:
        with opened(store) as cases:
            sought = " ".join([search, *(words or ())])
            found = cases.list(sought, unsigned=unsigned, limit=limit, after=after, page=page)
        if not found.cases:
            note(f"No case was found in {cases.store.where}.")
    except MissingStoreError as error:
        if store:
            raise
        found = Page((), None)
        note(f"No case was found: {error} yet.")
    if json:
        print_json(found)
    elif found.cases:
        print_table(
            ("Case", "Name", "Number", "Age", "Outcome", "Stage", "Report", "Changed, UTC"),
            (
                (
                    *(one.id, one.name, one.patient_id, one.age),
                    one.headline + " (pathologist)" * one.by_pathologist,
                    *(one.stage, _SIGN_OFF[one.sign_off], f"{one.updated:%Y-%m-%d}"),
                )
                for one in found.cases
            ),
        )
        if found.next:
            note(
                f"For more, add --after {found.next}"
                if after
                else f"For more, add --page {page + 1}"
            )


def show(
    case: CaseId,
    history: Annotated[bool, typer.Option("--history", help="Show every change instead.")] = False,
    store: StoreOption = None,
    json: JsonFlag = False,
) -> None:
    """Show a case with each of its specimens, or the one that is named."""
    from lobule.cli.case_output import print_history

    with opened(store) as cases:
        found = cases.get(case)
        if history and not json:
            print_history(cases.get(found.id))
        else:
            show_case(found, json)


def export(
    out: Annotated[Path, typer.Option(help="The archive to write, FILE.zip.")],
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[CASE]...", help="By default, all.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write cases, with history and files, to an archive. All includes tables and microscopes."""
    lost: list[object] = []
    with opened(store) as cases, progress_bar() as progress:
        count = cases.export(out, ids or None, progress, lost.append)
    typer.echo(f"{count:,} exported to {out}. It holds patient data, and is not encrypted.")
    for reason in lost:
        note(f"lobule: exported without its slide: {reason}")
    if lost:
        raise typer.Exit(1)


def import_cases(
    archive: Annotated[Path, typer.Argument(help="Made by lobule case export.")],
    store: StoreOption = None,
    json: JsonFlag = False,
) -> None:
    """Add an archive's cases to the store. Nothing that is already there is lost."""
    existing(archive)
    with opened(store, create=True) as cases, progress_bar() as progress:
        result = cases.import_(archive, progress)
    if json:
        print_json(result)
    else:
        typer.echo(", ".join(f"{len(ids):,} {what}" for what, ids in vars(result).items()))
    for case in result.conflicts:
        note(f"lobule: case {case} was changed in both places, and stays as it is here")
    if result.conflicts:
        raise typer.Exit(1)


def delete(
    case: CaseId,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    store: StoreOption = None,
) -> None:
    """Remove a case, its history and its files for good."""
    with opened(store) as cases:
        if not yes:
            found = cases.get(case)
            if not sys.stdin.isatty():
                raise InputError("deleting cannot be undone: add --yes")
            typer.confirm(f"Delete case {found.id} ({found.name}) for good?", abort=True)
        left = cases.delete(case)
    typer.echo(f"Deleted case {case}.")
    if cases.store.awaits_rewriting:
        note("There was no room to rewrite the store, so traces may stay until there is.")
    for path in left:
        note(f"{path} was linked, not copied, and is still there.")


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Keep, assess and move patients' cases.", no_args_is_help=True)
    commands = (
        add,
        add_specimen,
        remove_specimen,
        update,
        *case_attachments.COMMANDS,
        accept,
        sign,
        list_cases,
        show,
        export,
        import_cases,
        delete,
    )
    for command in commands:
        group.command(command.__name__.removesuffix("_cases").replace("_", "-"))(command)
    app.add_typer(group, name="case")
