"""Cases: their details, attachments, analysis and report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import anyio.to_thread
from fastapi import APIRouter, Request, Response

from lobule.cases.analysis.measuring import headline_of, wording_of
from lobule.cases.assessment import describe_finding, is_overruled, source_of
from lobule.cases.case import Attachment, Case, Change, SignOff
from lobule.cases.details import FACT_GROUPS, TEXTS, as_label, label_of, labelled, shown_as_edited
from lobule.cases.reporting import MEDIA_TYPES, SUFFIXES, render_report
from lobule.cases.reports.document import doubts, next_steps
from lobule.cases.reports.synopsis import synopsis
from lobule.cases.signing import Standing
from lobule.cases.store.base import Page
from lobule.cases.store.locks import scratch_folder
from lobule.clinical.fields import FieldError
from lobule.web.api.cytology import Columns
from lobule.web.api.forms import Input, Values, as_input
from lobule.web.queue.job_queue import JobStatus
from lobule.web.slide_folder import SlideFolder
from lobule.web.transfers import (
    FILE_BODY,
    MAX_SLIDE_BYTES,
    FileName,
    download,
    receive_file,
    safe_name,
    undo_if_cancelled,
)
from lobule.web.workbench import Bench, Workbench

router = APIRouter(prefix="/cases", tags=["Cases"])

_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)


@dataclass(frozen=True)
class FindingWords:
    label: str
    whose: str
    found: str
    why: str | None
    overruled: bool
    measured: list[str]
    """A sentence for each further analysis of a slide."""


@dataclass(frozen=True)
class CaseView:
    """A case as it is stored, and the words in which to show it."""

    case: Case
    revision: int
    analysis: JobStatus
    sign_off: SignOff
    standing: str
    author: str
    synopsis: tuple[tuple[str, str], ...]
    details: dict[str, tuple[str, str]]
    findings: dict[int, FindingWords]
    next_steps: tuple[str, ...]
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Link:
    path: str


@dataclass(frozen=True)
class Signing:
    revision: int | None = None
    author: str | None = None
    reason: str = ""


def view_of(bench: Workbench, case: Case) -> CaseView:
    return CaseView(
        case,
        case.revision,
        bench.queue.status(case),
        case.sign_off,
        Standing.of(case).words,
        bench.cases.author,
        synopsis(case),
        labelled(case.details),
        {one.number: _in_words(one, case) for one in case.attachments},
        next_steps(case),
        doubts(case),
    )


def _in_words(one: Attachment, case: Case) -> FindingWords:
    why = one.finding.why.words(as_label) if one.finding and one.finding.why else None
    measured = [
        f"{wording_of(name).title}: {headline_of(name, measures)}."
        for name, measures in one.measures.items()
    ]
    return FindingWords(
        one.label,
        source_of(one),
        describe_finding(one),
        why,
        is_overruled(one, case.assessment),
        measured,
    )


async def with_upload(
    bench: Workbench, request: Request, name: str, case_id: str, use: Callable[[Path], Case]
) -> Case:
    with scratch_folder(case_id) as scratch:
        await receive_file(request, scratch / safe_name(name))
        return await anyio.to_thread.run_sync(
            lambda: use(bench.safe_file(SlideFolder(scratch), safe_name(name)))
        )


@router.get("")
def list_cases(bench: Bench, search: str = "", limit: int = 25, after: str | None = None) -> Page:
    """Cases, newest first. Pass a page's `next` as `after` for the one that follows."""
    return bench.cases.list(search, limit=limit, after=after)


@router.get("/form")
async def case_form() -> dict[str, list[Input]]:
    """All that a case can record, in groups."""
    facts = {title: [*map(as_input, fields)] for title, fields in FACT_GROUPS.items()}
    return {"Text": [*map(as_input, TEXTS.values())], **facts}


@router.post("", status_code=201)
def add_case(bench: Bench, details: Values) -> CaseView:
    """Add a case. It needs a `name` or a `patient_id`."""
    return view_of(bench, bench.cases.add(**details))


@router.get("/{case_id}")
def get_case(bench: Bench, case_id: str) -> CaseView:
    """A case with its assessment."""
    return view_of(bench, bench.cases.get(case_id))


@router.patch("/{case_id}")
def update_case(
    bench: Bench, case_id: str, details: Values, revision: int | None = None
) -> CaseView:
    """Set details; a blank clears one. With `revision`, overwriting newer edits gives 409."""
    if "revision" in details:
        raise FieldError("revision", "revision belongs in the address, as ?revision=N")
    return view_of(bench, bench.cases.update(case_id, revision=revision, **details))


@router.delete("/{case_id}", status_code=204)
async def delete_case(bench: Bench, case_id: str) -> None:
    """Delete a case with its uploads, results and verdicts. Linked slides stay where they are."""
    await anyio.to_thread.run_sync(bench.queue.cancel, case_id.strip().upper())
    await bench.let_go_of(case_id)
    await anyio.to_thread.run_sync(bench.cases.delete, case_id)
    await bench.let_go_of(case_id)


@router.get("/{case_id}/history")
def case_history(bench: Bench, case_id: str) -> list[Change]:
    """Every change, newest first, with details under their labels and values with their units."""
    case = bench.cases.get(case_id)

    def in_words(change: Change) -> Change:
        edits = {
            label_of(name, case.details): (shown_as_edited(name, old), shown_as_edited(name, new))
            for name, (old, new) in change.edits.items()
        }
        return replace(change, edits=edits)

    return [*map(in_words, reversed(case.changes))]


@router.post("/{case_id}/signatures", status_code=201)
def sign_case(bench: Bench, case_id: str, signing: Signing) -> CaseView:
    """Sign a case, or an amendment. With `revision`, any newer edit gives 409."""
    return view_of(bench, bench.cases.sign(case_id, **vars(signing)))


@router.post(
    "/{case_id}/attachments",
    status_code=201,
    max_body_size=MAX_SLIDE_BYTES,
    openapi_extra=FILE_BODY,
)
async def attach_file(
    bench: Bench,
    request: Request,
    case_id: str,
    name: FileName,
    mpp: float | None = None,
    row: str | None = None,
    sheet: str | None = None,
    columns: Columns = None,
) -> CaseView:
    """Upload a slide, picture or table. `row` and `sheet` pick a patient from a table of many."""
    case = await anyio.to_thread.run_sync(bench.cases.get, case_id)
    attach = partial(
        bench.cases.attach, case.id, name=name, mpp=mpp, row=row, sheet=sheet, columns=columns
    )
    case = await with_upload(bench, request, name, case.id, attach)
    await undo_if_cancelled(request, partial(bench.cases.detach, case, case.attached_so_far))
    return view_of(bench, case)


@router.post("/{case_id}/attachments/link", status_code=201)
def link_slide(bench: Bench, case_id: str, link: Link) -> CaseView:
    """Attach a slide from the slide folder, without copying it."""
    path = bench.safe_file(bench.require_folder(), link.path)
    return view_of(bench, bench.cases.attach(case_id, path, link=True))


@router.post("/{case_id}/attachments/scores", status_code=201)
def attach_scores(bench: Bench, case_id: str, scores: Values) -> CaseView:
    """Attach one aspirate's scores."""
    return view_of(bench, bench.cases.attach(case_id, scores))


@router.delete("/{case_id}/attachments/{number}")
async def detach(bench: Bench, case_id: str, number: int) -> CaseView:
    """Remove an attachment, with its copy and its results."""
    await bench.let_go_of(case_id)
    case = await anyio.to_thread.run_sync(bench.cases.detach, case_id, number)
    await bench.let_go_of(case_id)
    return view_of(bench, case)


@router.post("/{case_id}/analysis", status_code=202)
def start_analysis(bench: Bench, case_id: str, again: bool = False) -> JobStatus:
    """Analyse, in the background, what has no result yet. `again` repeats what has no verdicts."""
    return bench.queue.start(bench.cases.get(case_id), again)


@router.get("/{case_id}/analysis")
def get_analysis(bench: Bench, case_id: str) -> JobStatus:
    """An analysis's progress. It is over when its state is neither waiting nor running."""
    return bench.queue.status(bench.cases.get(case_id))


@router.delete("/{case_id}/analysis")
def cancel_analysis(bench: Bench, case_id: str) -> JobStatus:
    """Cancel an analysis."""
    bench.queue.cancel(case_id.strip().upper())
    return get_analysis(bench, case_id)


@router.get("/{case_id}/report")
def get_report(
    bench: Bench,
    case_id: str,
    format: Literal["pdf", "html", "fhir"] = "pdf",
    anonymous: bool = False,
    signed: int | None = None,
) -> Response:
    """A case's report. An anonymous one leaves out who the patient is; `signed` counts from 1."""
    case = bench.cases.get(case_id)
    content = render_report(bench.cases, case, format, anonymous=anonymous, signed=signed)
    version = f"-signed-{signed}" if signed else ""
    name = f"report-{'anonymous' if anonymous else case.id}{version}{SUFFIXES[format]}"
    response = download(content, name, MEDIA_TYPES[format])
    if format == "html":
        disposition = response.headers["Content-Disposition"].replace("attachment", "inline", 1)
        response.headers["Content-Disposition"] = disposition
        response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response
