"""A specimen's slides, pictures and cytology: attaching, labelling and removing them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio.to_thread
from fastapi import APIRouter, Request

from lobule.cases.attachments.attaching import is_attached
from lobule.cases.attachments.labels import ROLE, STAIN
from lobule.cases.case import Case
from lobule.cases.details import as_label
from lobule.cases.store.locks import scratch_folder
from lobule.core.errors import InputError, describe
from lobule.web.api.case_view import CaseView, view_of
from lobule.web.api.cytology import Columns
from lobule.web.api.forms import Input, Values, as_input
from lobule.web.repeats import Once
from lobule.web.slide_folder import SlideFolder
from lobule.web.transfers import (
    FILE_BODY,
    MAX_SLIDE_BYTES,
    FileName,
    receive_file,
    safe_name,
    undo_if_cancelled,
)
from lobule.web.workbench import Bench, Editing, Workbench

router = APIRouter(prefix="/cases", tags=["Cases"])


@dataclass(frozen=True)
class Link:
    path: str


@dataclass(frozen=True)
class Labels:
    """Null leaves one as it is, and a blank clears it."""

    block: str | None = None
    stain: str | None = None
    role: str | None = None
    specimen: int | None = None


@dataclass(frozen=True)
class AttachedFolder:
    attached: int
    left_out: list[str]
    """Why, for each slide that could not be attached."""


async def with_upload(
    bench: Workbench, request: Request, name: str, case_id: str, use: Callable[[Path], Case]
) -> Case:
    with scratch_folder(case_id) as scratch:
        await receive_file(request, scratch / safe_name(name))
        return await anyio.to_thread.run_sync(
            lambda: use(bench.safe_file(SlideFolder(scratch), safe_name(name)))
        )


@router.get("/form/labels")
async def labels_form() -> list[Input]:
    """What a slide's label can say."""
    return [Input("block", "Block", "text", help="Such as A3."), as_input(STAIN), as_input(ROLE)]


@router.post(
    "/{case_id}/attachments",
    status_code=201,
    max_body_size=MAX_SLIDE_BYTES,
    openapi_extra=FILE_BODY,
)
async def attach_file(
    bench: Bench,
    cases: Editing,
    request: Request,
    case_id: str,
    name: FileName,
    block: str | None = None,
    stain: str | None = None,
    role: str | None = None,
    mpp: float | None = None,
    row: str | None = None,
    sheet: str | None = None,
    columns: Columns = None,
) -> CaseView:
    """Upload a slide, picture or table. `row` and `sheet` pick a patient from a table of many."""
    case = await anyio.to_thread.run_sync(bench.cases.get, case_id)
    attach = partial(
        cases.attach,
        case,
        name=name,
        block=block,
        stain=stain,
        role=role,
        mpp=mpp,
        row=row,
        sheet=sheet,
        columns=columns,
    )
    case = await with_upload(bench, request, name, case.id, attach)
    await undo_if_cancelled(request, partial(cases.detach, case, case.attached_so_far))
    return view_of(bench, case)


@router.post("/{case_id}/attachments/link", status_code=201)
def link_slide(bench: Bench, cases: Editing, case_id: str, link: Link) -> CaseView:
    """Attach a slide from the slide folder, without copying it."""
    path = bench.safe_file(bench.require_folder(), link.path)
    return view_of(bench, cases.attach(case_id, path, link=True))


@router.post("/{case_id}/attachments/folder", status_code=201)
def link_folder(bench: Bench, cases: Editing, case_id: str, link: Link) -> AttachedFolder:
    """Attach, without copying, each slide in and below a folder that the case does not have yet."""
    part, folder = cases.get(case_id), bench.require_folder()
    cases.warn_if_signed(part)
    attached, left_out = 0, []
    for name in folder.slides_below(link.path):
        try:
            path = bench.safe_file(folder, name)
            if not is_attached(path, cases.get(part.id)):
                cases.attach(part, path, link=True)
                attached += 1
        except (InputError, OSError) as error:
            left_out.append(describe(error, as_label))
    return AttachedFolder(attached, left_out)


@router.patch("/{case_id}/attachments/{number}")
def label_attachment(
    bench: Bench, cases: Editing, case_id: str, number: int, labels: Labels
) -> CaseView:
    """Set a slide's block, stain or role, or move an attachment to another specimen."""
    case = cases.label(case_id, number, **vars(labels))
    return view_of(bench, case if case.is_part else case.specimen(case.attachment(number).specimen))


@router.post("/{case_id}/attachments/scores", status_code=201)
def attach_scores(
    bench: Bench, cases: Editing, case_id: str, scores: Values, once: Once = None
) -> CaseView:
    """Attach one aspirate's scores."""
    kind = (case_id, hash(frozenset(scores.items())))
    reference, _ = bench.repeats.once(once, kind, partial(cases.attach, case_id, scores))
    return view_of(bench, cases.get(reference))


@router.delete("/{case_id}/attachments/{number}")
async def detach(bench: Bench, cases: Editing, case_id: str, number: int) -> CaseView:
    """Remove an attachment, with its copy and its results."""
    await bench.let_go_of(case_id)
    case = await anyio.to_thread.run_sync(cases.detach, case_id, number)
    await bench.let_go_of(case_id)
    return view_of(bench, case)
