"""Slides: opening one, finding one again, its pictures and its scale."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, Query, Request, Response

from lobule.cases.attachment import STAINS, AttachmentKind
from lobule.cases.attachments.intake import names_a_table
from lobule.cases.case import Case, ConflictError, NotFoundError
from lobule.cases.store.base import position_of
from lobule.cases.store.microscopes import FieldShape, KnownScale, Microscope, drawn_scale
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.web.api.attachments import Link, with_upload
from lobule.web.slide_folder import FolderEntry, linked_case, title_of
from lobule.web.transfers import FILE_BODY, MAX_SLIDE_BYTES, FileName, undo_if_cancelled
from lobule.web.viewer import tiles
from lobule.web.workbench import Bench, Editing

router = APIRouter(tags=["Slides"])

SLIDE = "/cases/{case_id}/slides/{number}"
_CASES_AT_ONCE = 100


@dataclass(frozen=True)
class SlideLine:
    case: str
    number: int
    name: str
    patient: str
    synthetic: bool
    signal: Answer | None
    unseen: str | None
    needs_scale: bool
    position: str
    stain: str
    is_due: bool


@dataclass(frozen=True, kw_only=True)
class NewScale(KnownScale):
    """A slide's scale, in one of the ways that `lobule map` takes it.

    Or a `length`, such as "100 um", that spans `length_px`. `microscope` keeps it by name, in
    place of any of that name. Or `kept` names a microscope whose scale it takes.
    """

    length: str | None = None
    length_px: float = 0
    microscope: str | None = None
    kept: str | None = None

    def known(self) -> KnownScale:
        given = KnownScale(**{name: getattr(self, name) for name in vars(KnownScale())})
        if (given == KnownScale()) == (self.length is None):
            raise InputError("give the scale, in one way")
        return given if self.length is None else drawn_scale(self.length, self.length_px)


def _line(case: Case, number: int) -> SlideLine:
    one = case.attachment(number)
    needs_scale = bool(one.finding and one.finding.needs_scale)
    signal = one.finding.signal if one.finding and not needs_scale else None
    unseen = one.finding.tissue.unseen if one.finding and one.finding.tissue else None
    position = position_of(case.changes[0].time, case.id)
    return SlideLine(
        case.id,
        number,
        one.name,
        case.title,
        one.synthetic,
        signal,
        unseen,
        needs_scale,
        position,
        STAINS[one.stain],
        one.is_due(),
    )


@router.get(SLIDE + "/tiles/{level}/{column}_{row}.jpg", response_class=Response)
async def get_tile(
    bench: Bench, case_id: str, number: int, level: int, column: int, row: int
) -> Response:
    """A JPEG tile, numbered as in Deep Zoom, with no overlap."""
    jpeg = await bench.slides.picture(case_id, number, tiles.tile, level, column, row)
    return Response(jpeg, media_type="image/jpeg")


@router.get(SLIDE + "/close-ups/{x}_{y}_{side}.jpg", response_class=Response)
async def get_close_up(
    bench: Bench, case_id: str, number: int, x: int, y: int, side: int
) -> Response:
    """A square of the slide as a small JPEG, such as a region's `close_up`."""
    jpeg = await bench.slides.picture(case_id, number, tiles.close_up, x, y, side)
    return Response(jpeg, media_type="image/jpeg")


@router.get("/slides")
def list_slides(
    bench: Bench, limit: Annotated[int, Query(ge=1, le=1000)] = 24, after: str | None = None
) -> list[SlideLine]:
    """Slides, newest case first, in whole cases up to `limit`. Go on `after` a `position`."""
    lines: list[SlideLine] = []
    while True:
        page = bench.cases.list(limit=_CASES_AT_ONCE, after=after)
        for summary in (one for one in page.cases if one.attachments):
            if case := bench.cases.store.find(summary.id):
                slides = (a for a in case.attachments if a.kind != AttachmentKind.CYTOLOGY)
                lines += [_line(case, one.number) for one in slides]
            if len(lines) >= limit:
                return lines
        if not (after := page.next):
            return lines


@router.post("/slides", status_code=201, max_body_size=MAX_SLIDE_BYTES, openapi_extra=FILE_BODY)
async def upload_slide(
    bench: Bench, request: Request, name: FileName, mpp: float | None = None
) -> SlideLine:
    """Upload a slide or picture into a new case, which is named after the file."""
    if names_a_table(name):
        template = "{name} is no slide or picture. A table of cytology belongs under Cytology"
        raise InputError(because("not_a_slide", template, name=name))
    add = partial(bench.cases.add_with, details={"patient_id": title_of(name)}, name=name, mpp=mpp)
    case = await with_upload(bench, request, name, "", add)
    await undo_if_cancelled(request, partial(bench.cases.delete, case))
    return _line(case, 1)


@router.get("/folder")
def list_folder(bench: Bench, path: str = "", tables: bool = False) -> list[FolderEntry]:
    """The slides, or the `tables`, in the slide folder or in a folder within it."""
    return bench.require_folder().entries(path, tables)


@router.post("/folder/open")
def open_from_folder(bench: Bench, link: Link) -> SlideLine:
    """Link a slide of the slide folder to a new case, or find the one that it has."""
    path = bench.safe_file(bench.require_folder(), link.path)
    with bench.making_once:
        return _line(*linked_case(bench.cases, path))


@router.get(SLIDE)
async def get_slide(bench: Bench, case_id: str, number: int) -> tiles.SlideImage:
    """A slide's size, scale and tiling."""
    given = (await anyio.to_thread.run_sync(bench.cases.get, case_id)).attachment(number).mpp
    image = await bench.slides.image(case_id, number)
    return replace(image, mpp=(given, given)) if given else image


@router.put(SLIDE + "/link")
def relink_slide(bench: Bench, case_id: str, number: int, link: Link) -> SlideLine:
    """Point a slide that has moved to its place in the slide folder. Its verdicts stay."""
    path = bench.safe_file(bench.require_folder(), link.path)
    return _line(bench.cases.relink(case_id, number, path), number)


@router.post(SLIDE + "/file", max_body_size=MAX_SLIDE_BYTES, openapi_extra=FILE_BODY)
async def upload_moved_slide(
    bench: Bench, request: Request, case_id: str, number: int, name: FileName
) -> SlideLine:
    """Copy a slide that has moved into its case. Its verdicts stay."""
    case = await anyio.to_thread.run_sync(bench.cases.get, case_id)
    copy_in = partial(bench.cases.relink, case, number, link=False)
    return _line(await with_upload(bench, request, name, case.id, copy_in), number)


@router.put(SLIDE + "/scale", status_code=204)
async def set_scale(
    bench: Bench, cases: Editing, case_id: str, number: int, scale: NewScale
) -> None:
    """Set the scale. Results and verdicts at another scale are dropped.

    A kept field's width gives 409 for a view of another shape, such as one with no circle.
    """
    side_px = max((await bench.slides.image(case_id, number)).bounds[2:])
    kept = bench.cases.microscopes.find(scale.kept) if scale.kept else None
    if scale.kept and not (kept and kept.fits(side_px)):
        raise NotFoundError("no microscope of that name is kept for pictures of this size")
    known, viewed = kept.scale if kept else scale.known(), await bench.slides.view(case_id, number)
    shape = await bench.decoders.run(FieldShape.of, viewed.path) if known.field_width else None
    if kept and shape and (doubt := kept.doubt_about(shape)):
        raise ConflictError(doubt)
    mpp = await bench.decoders.run(known.mpp_of, viewed.path)

    def record() -> None:
        case = cases.rescale(case_id, number, mpp)
        if scale.microscope:
            bench.cases.microscopes.keep(scale.microscope, known, side_px, shape)
        if bench.queue.status(case).is_active:  # it may be at the old scale
            bench.queue.start(case)

    await anyio.to_thread.run_sync(record)


@router.get("/microscopes")
def list_microscopes(
    bench: Bench, side_px: int | None = None, name: str | None = None
) -> list[Microscope]:
    """The kept scales; or those that hold for a longer side of `side_px`; or the one of `name`."""
    if name:
        return [*filter(None, [bench.cases.microscopes.find(name)])]
    return [one for one in bench.cases.microscopes.list() if not side_px or one.fits(side_px)]


@router.delete("/microscopes", status_code=204)
def forget_microscope(bench: Bench, name: str) -> None:
    """Forget a kept scale. Slides that were given it keep it."""
    bench.cases.microscopes.forget(name)
