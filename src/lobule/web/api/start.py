"""What the page needs first, and the demo."""

from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Response

from lobule import __version__
from lobule.core.errors import InputError
from lobule.core.notice import RESEARCH_USE
from lobule.slides.formats import SUFFIXES
from lobule.tables.formats.grid import MAX_BYTES
from lobule.web.examples import example_case, example_table
from lobule.web.queue.job_queue import JobStatus, Queued
from lobule.web.transfers import MAX_SLIDE_BYTES
from lobule.web.workbench import Bench

router = APIRouter(tags=["Workbench"])


@dataclass(frozen=True)
class About:
    version: str
    notice: str
    folder: str | None
    max_slide_bytes: int
    max_table_bytes: int
    slide_suffixes: list[str]


@dataclass(frozen=True)
class DemoCase:
    case: str
    slide: int
    table: str


@dataclass(frozen=True)
class Activity:
    """What the queue is doing.

    `ended` counts the analyses that have ended since the server started.
    """

    queue: list[Queued]
    ended: int
    learning: JobStatus
    revision: int | None = None
    analysis: JobStatus | None = None


@router.get("/activity")
def activity(bench: Bench, case: str | None = None) -> Activity:
    """The analyses that run, wait or have failed; and how `case` stands, if it exists."""
    ended, queue, learning = bench.queue.ended, bench.queue.queued(), bench.learner.status
    if case:
        with suppress(InputError):
            found = bench.cases.get(case)
            return Activity(queue, ended, learning, found.revision, bench.queue.status(found))
    return Activity(queue, ended, learning)


@router.get("/ping", status_code=204)
async def ping() -> Response:
    """Check the address and the token."""
    return Response(status_code=204)


@router.get("/about")
async def about(bench: Bench) -> About:
    """The version, the slide folder's name and the limits on uploads."""
    folder = (bench.folder.root.name or "/") if bench.folder else None
    return About(__version__, RESEARCH_USE, folder, MAX_SLIDE_BYTES, MAX_BYTES, sorted(SUFFIXES))


@router.post("/demo")
def add_demo(bench: Bench) -> DemoCase:
    """Add a made-up case with a synthetic slide, and a made-up table. Start the analysis."""
    with bench.making_once:
        case, table = example_case(bench.cases), example_table(bench.tables)
    if any(one.is_due() for one in case.attachments):
        bench.queue.start(case)
    return DemoCase(
        case.id, next(one.number for one in case.attachments if one.synthetic), table.id
    )
