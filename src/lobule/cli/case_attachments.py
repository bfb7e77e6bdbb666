"""The commands of `lobule case` that attach, analyse and review slides."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.case_options import Author, CaseId, StoreOption
from lobule.cli.case_session import confirm, opened, show_case
from lobule.cli.output import JsonFlag, note, progress_bar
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

if TYPE_CHECKING:
    from lobule.cases.attachment import Verdict


Block = Annotated[str | None, typer.Option(help="The slide's block, such as A3.")]
Stain = Annotated[str | None, typer.Option(help="H&E, ER, PR, Ki-67, HER2 or other.")]
Role = Annotated[str | None, typer.Option(help="Tumour, margin or node.")]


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
    with opened(store, author) as cases:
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
    confirm(changed, json, attached)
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
    with opened(store, author) as cases:
        seen = cases.get(case)
        changed = cases.label(seen, number, block=block, stain=stain, role=role, specimen=move_to)
    confirm(changed, json, int(changed.revision > seen.revision))


def relink(
    case: CaseId,
    number: Annotated[int, typer.Argument(help="The slide's number among the attachments.")],
    file: Annotated[Path, typer.Argument(help="Where it lies now.")],
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Point to a linked slide that has moved. Its results and verdicts stay."""
    with opened(store, author) as cases:
        confirm(cases.relink(case, number, file), json)


def detach(
    case: CaseId,
    number: Annotated[int, typer.Argument(help="The attachment's number.")],
    store: StoreOption = None,
    author: Author = None,
    json: JsonFlag = False,
) -> None:
    """Remove an attachment, with its copy and its finding."""
    with opened(store, author) as cases:
        confirm(cases.detach(case, number), json)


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
    with opened(store, author) as cases, progress_bar() as progress:
        if (field_width, objective, field_number) != (None, None, None):
            from lobule.tissue.photograph import check_scale_settings

            check_scale_settings(mpp, field_width, objective, field_number)
            cases.scale_the_unscaled(
                case, lambda file: mpp_from(file, mpp, field_width, objective, field_number)
            )
        assessed = cases.assess(case, mpp=mpp, again=again, model=model, progress=progress)
    show_case(assessed, json)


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
    with opened(store, author) as cases, progress_bar() as progress:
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
    show_case(latest, json)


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
    with opened(store, author) as cases:
        seen = cases.get(case)
        if not verdicts and threshold is None:
            result = cases.slide_result(seen, number, reviewed=False)
            print_regions(result.regions, seen.attachment(number), json)
            return
        changed = cases.review(seen, number, verdicts, threshold=threshold)
    confirm(changed, json, int(changed.revision > seen.revision))


COMMANDS = (attach, label, relink, detach, assess, cells, review)
