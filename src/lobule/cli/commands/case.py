"""`lobule case`"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.case_options import Author, CaseId, StoreOption, with_details
from lobule.cli.output import JsonFlag, note, print_json, print_table, progress_bar
from lobule.cli.slide_options import (
    FieldNumber,
    FieldWidth,
    Mpp,
    NucleusModel,
    Objective,
    Within,
    mpp_from,
)
from lobule.core.errors import InputError, describe
from lobule.core.files import existing
from lobule.core.reasons import Reason

if TYPE_CHECKING:
    from lobule.cases.attachment import Verdict
    from lobule.cases.case import Case
    from lobule.cases.service import Cases


Block = Annotated[str | None, typer.Option(help="The slide's block, such as A3.")]
Stain = Annotated[str | None, typer.Option(help="H&E, ER, PR, Ki-67, HER2 or other.")]
Role = Annotated[str | None, typer.Option(help="Tumour, margin or node.")]

_SIGN_OFF = {
    "unsigned": "",
    "signed": "signed",
    "amended": "amended",
    "changed": "changed since signing",
}


def _open(store: str | None, author: str | None = None, create: bool = False) -> "Cases":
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


def _given(details: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in details.items() if value is not None}


def _show(case: "Case", json: bool) -> None:
    from lobule.cli.case_output import print_case, print_case_json

    (print_case_json if json else print_case)(case)


def _confirm(case: "Case", json: bool, changes: int = 1) -> None:
    """Say what the last changes did, with any value that they replaced."""
    from lobule.cli.case_output import print_case_json, print_changes

    if json:
        print_case_json(case)
    else:
        print_changes(case, changes)


@with_details
def add(
    store: StoreOption = None, author: Author = None, json: JsonFlag = False, **details: str | None
) -> None:
    """Start a case, and print its id. It needs --name or --patient-id."""
    with _open(store, author, create=True) as cases:
        case = cases.add(**_given(details))
    if json:
        _show(case, json)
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
    with _open(store, author) as cases:
        specimen = cases.add_specimen(case, **_given(details))
    if json:
        _show(specimen, json)
    else:
        typer.echo(specimen.reference)


def remove_specimen(
    case: CaseId, store: StoreOption = None, author: Author = None, json: JsonFlag = False
) -> None:
    """Remove a specimen that has no attachment, and was never signed."""
    with _open(store, author) as cases:
        _confirm(cases.remove_specimen(case), json)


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
    with _open(store, author) as cases:
        seen = cases.get(case)
        changed = cases.update(seen, revision=revision, **_given(details))
    _confirm(changed, json, int(changed.revision > seen.revision))


def attach(
    case: CaseId,
    files: Annotated[
        list[Path], typer.Argument(help="Slides, folders of them, or cytology tables.")
    ],
    block: Block = None,
    stain: Stain = None,
    role: Role = None,
    mpp: Mpp = None,
    field_width: FieldWidth = None,
    objective: Objective = None,
    field_number: FieldNumber = None,
    row: Annotated[
        str | None, typer.Option(help="This patient's id or name in a table of many.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="This patient's sheet in a workbook.")] = None,
    columns: Annotated[
        str | None, typer.Option(help="A table's columns, as for lobule classify.")
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Leave slides where they are.")] = False,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Copy files into a case. Unless given, block, stain and role are read from their names."""
    from lobule.cases.attachments.attaching import is_attached
    from lobule.cases.attachments.intake import slides_in, taking_the_scale
    from lobule.slides.finding import is_folder

    named, scale = files, (mpp, field_width, objective, field_number)
    files = [file for path in named for file in (slides_in(path) if is_folder(path) else [path])]
    scaled = taking_the_scale(files, mpp is not None) if set(scale) != {None} else []
    attached = failures = 0
    with _open(store, author) as cases:
        changed = cases.get(case)
        cases.warn_if_signed(changed)
        for file in files:
            try:
                if file not in named and is_attached(file, cases.get(changed.id)):
                    continue
                with progress_bar() as progress:
                    changed = cases.attach(
                        case,
                        file,
                        block=block,
                        stain=stain,
                        role=role,
                        mpp=mpp_from(file, *scale) if file in scaled else None,
                        row=row,
                        sheet=sheet,
                        columns=columns,
                        link=link,
                        progress=progress,
                    )
                attached += 1
            except (InputError, OSError) as error:
                if len(files) == 1:
                    raise
                failures += 1
                note(f"lobule: not attached: {describe(error)}")
    _confirm(changed, json, attached)
    if failures:
        raise typer.Exit(1 if attached else 2)


def label(
    case: CaseId,
    number: Annotated[int, typer.Argument(help="The attachment's number.")],
    block: Block = None,
    stain: Stain = None,
    role: Role = None,
    move_to: Annotated[
        int | None, typer.Option(metavar="SPECIMEN", help="The number of another specimen.")
    ] = None,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Set a slide's block, stain or role. Its results go if it then gets another analysis."""
    if {block, stain, role, move_to} == {None}:
        raise InputError("give --block, --stain, --role or --move-to")
    with _open(store, author) as cases:
        seen = cases.get(case)
        changed = cases.label(seen, number, block=block, stain=stain, role=role, specimen=move_to)
    _confirm(changed, json, int(changed.revision > seen.revision))


def relink(
    case: CaseId,
    number: Annotated[int, typer.Argument(help="The slide's number among the attachments.")],
    file: Annotated[Path, typer.Argument(help="Where it lies now.")],
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Point to a linked slide that has moved. Its results and verdicts stay."""
    with _open(store, author) as cases:
        _confirm(cases.relink(case, number, file), json)


def detach(
    case: CaseId,
    number: Annotated[int, typer.Argument(help="The attachment's number.")],
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Remove an attachment, with its copy and its finding."""
    with _open(store, author) as cases:
        _confirm(cases.detach(case, number), json)


def assess(
    case: CaseId,
    mpp: Annotated[
        float | None, typer.Option(help="Microns per pixel, for files with no scale.")
    ] = None,
    field_width: FieldWidth = None,
    objective: Objective = None,
    field_number: FieldNumber = None,
    again: Annotated[bool, typer.Option("--again", help="Repeat earlier analyses too.")] = False,
    model: Annotated[Path | None, typer.Option(help="Your own model for slides.")] = None,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Give each slide the analysis that fits its stain, then stage the case or estimate risk."""
    with _open(store, author) as cases, progress_bar() as progress:
        if (field_width, objective, field_number) != (None, None, None):
            from lobule.tissue.photograph import check_scale_settings

            check_scale_settings(mpp, field_width, objective, field_number)
            cases.scale_the_unscaled(
                case, lambda file: mpp_from(file, mpp, field_width, objective, field_number)
            )
        assessed = cases.assess(case, mpp=mpp, again=again, model=model, progress=progress)
    _show(assessed, json)


def cells(
    case: CaseId,
    number: Annotated[
        int | None, typer.Argument(help="The slide's number among the attachments. Default: all.")
    ] = None,
    within: Within = "tissue",
    model: NucleusModel = None,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Count and measure the nuclei of assessed slides, for the report."""
    with _open(store, author) as cases, progress_bar() as progress:
        latest = cases.get(case)
        if number is None:
            numbers = [
                one.number
                for one in latest.specimen(latest.only.number).attachments
                if one.is_tissue and not (one.is_read_by_eye or one.is_immunostain)
            ]
        else:
            numbers = [number]
        if not numbers:
            raise InputError(f"case {latest.reference} has no H&E slide: attach one first")
        for each in numbers:
            latest = cases.measure_cells(case, each, within=within, model=model, progress=progress)
    _show(latest, json)


def review(
    case: CaseId,
    number: Annotated[int, typer.Argument(help="The slide's number among the attachments.")],
    accept: Annotated[str, typer.Option(metavar="REGIONS", help="Such as 1,3.")] = "",
    reject: Annotated[str, typer.Option(metavar="REGIONS", help="Such as 2.")] = "",
    withdraw: Annotated[str, typer.Option(metavar="REGIONS", help="Take verdicts back.")] = "",
    threshold: Annotated[
        float | None,
        typer.Option(help="Another one makes other regions, and withdraws all verdicts."),
    ] = None,
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Accept or reject a slide's regions. With no verdict, list them."""
    from lobule.cli.case_output import print_regions

    verdicts: dict[int, Verdict | None] = {}
    asked: dict[Verdict | None, str] = {"accept": accept, "reject": reject, None: withdraw}
    for verdict, regions in asked.items():
        for region in regions.replace(",", " ").split():
            if not (region.isdecimal() and len(region) < 10) or int(region) in verdicts:
                raise InputError(f"{region[:20]!r} is not a region's number, or is named twice")
            verdicts[int(region)] = verdict
    with _open(store, author) as cases:
        seen = cases.get(case)
        if not verdicts and threshold is None:
            result = cases.slide_result(seen, number, reviewed=False)
            print_regions(result.regions, seen.attachment(number), json)
            return
        changed = cases.review(seen, number, verdicts, threshold=threshold)
    _confirm(changed, json, int(changed.revision > seen.revision))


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

    with _open(store, author) as cases:
        seen = cases.get(case)
        offers = seen.assessment.offers
        if (slide, from_specimen) != (None, None):
            facts = read_details(dict.fromkeys(names or ()))
            there = [one for one in offers if (one.slide, one.specimen) == (slide, from_specimen)]
            chosen = [one for one in there if one.name in facts or not facts]
            if len(chosen) < max(len(facts), 1):
                raise InputError("that is not offered: lobule case accept CASE lists what is")
            _confirm(cases.accept(seen, *chosen), json)
        elif names:
            _confirm(cases.accept(seen, *names), json)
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
    with _open(store, author) as cases:
        _confirm(cases.sign(case, reason=reason, revision=revision), json)


def list_cases(
    words: Annotated[list[str] | None, typer.Argument(help="The same as --search.")] = None,
    search: Annotated[
        str, typer.Option(help="Words of the case's text, outcome, stage or file names.")
    ] = "",
    limit: Annotated[int, typer.Option(help="Cases on a page.")] = 25,
    page: Annotated[int, typer.Option(help="Which page.")] = 1,
    after: Annotated[str | None, typer.Option(help="Start after an earlier page.")] = None,
    store: StoreOption = None,
    json: JsonFlag = False,
) -> None:
    """List cases, newest first."""
    from lobule.cases.store.base import MissingStoreError, Page

    try:
        with _open(store) as cases:
            found = cases.list(
                " ".join([search, *(words or ())]), limit=limit, after=after, page=page
            )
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
            ("Case", "Name", "Number", "Age", "Outcome", "Stage", "Report", "Changed"),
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

    with _open(store) as cases:
        found = cases.get(case)
        if history and not json:
            print_history(cases.get(found.id))
        else:
            _show(found, json)


def export(
    out: Annotated[Path, typer.Option(help="The archive to write, FILE.zip.")],
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[CASE]...", help="By default, all.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write cases, with history and files, to an archive. All includes tables and microscopes."""
    lost: list[object] = []
    with _open(store) as cases, progress_bar() as progress:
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
    with _open(store, create=True) as cases, progress_bar() as progress:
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
    with _open(store) as cases:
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
        attach,
        label,
        relink,
        detach,
        assess,
        cells,
        review,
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
