"""Cases: their specimens, details, analysis, signatures and reports."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import anyio.to_thread
from fastapi import APIRouter, Response

from lobule.cases.analysis.assessing import due
from lobule.cases.case import named_by
from lobule.cases.details import FACT_GROUPS, TEXTS, facts_for
from lobule.cases.history import Entry, history
from lobule.cases.reporting import MEDIA_TYPES, SUFFIXES, render_report
from lobule.cases.specimen import Offer
from lobule.cases.store.base import Page
from lobule.clinical.fields import FieldError
from lobule.clinical.specimen import SPECIMEN
from lobule.web.api.case_view import CaseView, view_of
from lobule.web.api.forms import Input, Values, as_input
from lobule.web.queue.job_queue import JobStatus
from lobule.web.repeats import Once
from lobule.web.transfers import download, inline_page
from lobule.web.workbench import Bench, Editing

router = APIRouter(prefix="/cases", tags=["Cases"])


@dataclass(frozen=True)
class Signing:
    revision: int | None = None
    author: str | None = None
    reason: str = ""


@router.get("")
def list_cases(
    bench: Bench,
    search: str = "",
    unsigned: bool = False,
    limit: int = 25,
    after: str | None = None,
) -> Page:
    """Cases, newest first. Pass a page's `next` as `after` for the one that follows.

    `unsigned` keeps those that await a signature.
    """
    return bench.cases.list(search, unsigned=unsigned, limit=limit, after=after)


@router.get("/form")
async def case_form() -> dict[str, list[Input]]:
    """All that a case can record, in groups."""
    facts = {title: [*map(as_input, fields)] for title, fields in FACT_GROUPS.items()}
    return {"Text": [*map(as_input, TEXTS.values())], **facts}


@router.get("/form/kinds")
async def facts_by_kind() -> dict[str, dict[str, str]]:
    """For each kind of specimen, the labels of the facts that it is asked for, by their names."""
    return {
        kind: {name: field.label for name, field in facts_for(kind or None).items()}
        for kind in ("", *(choice.word for choice in SPECIMEN.choices))
    }


@router.post("", status_code=201)
def add_case(bench: Bench, cases: Editing, details: Values, once: Once = None) -> CaseView:
    """Add a case. It needs a `name` or a `patient_id`."""
    added, is_repeat = bench.repeats.once(once, "case", partial(cases.add, **details))
    # The user may have corrected the form before sending it again.
    return update_case(bench, cases, added, details) if is_repeat else get_case(bench, added)


@router.get("/{case_id}")
def get_case(bench: Bench, case_id: str, slide: int | None = None) -> CaseView:
    """A case with its latest specimen, or the one that is named, or the one that has `slide`."""
    case = bench.cases.get(case_id)
    return view_of(bench, case if slide is None else case.specimen(case.attachment(slide).specimen))


@router.patch("/{case_id}")
def update_case(
    bench: Bench, cases: Editing, case_id: str, details: Values, revision: int | None = None
) -> CaseView:
    """Set details; a blank clears one. With `revision`, overwriting newer edits gives 409."""
    if "revision" in details:
        raise FieldError("revision", "revision belongs in the address, as ?revision=N")
    return view_of(bench, cases.update(case_id, revision=revision, **details))


@router.delete("/{case_id}", status_code=204)
async def delete_case(bench: Bench, case_id: str) -> None:
    """Delete a case with its uploads, results and verdicts. Linked slides stay where they are."""
    await anyio.to_thread.run_sync(bench.queue.cancel, named_by(case_id)[0])
    await bench.let_go_of(case_id)
    await anyio.to_thread.run_sync(bench.cases.delete, case_id)
    await bench.let_go_of(case_id)


@router.post("/{case_id}/specimens", status_code=201)
def add_specimen(
    bench: Bench, cases: Editing, case_id: str, details: Values, once: Once = None
) -> CaseView:
    """Add a specimen. Its `reference`, such as 7K3M9-QXA2B-2, then names it in place of the id."""
    add = partial(cases.add_specimen, case_id, **details)
    added, is_repeat = bench.repeats.once(once, ("specimen", case_id), add)
    return update_case(bench, cases, added, details) if is_repeat else get_case(bench, added)


@router.delete("/{case_id}/specimens/{number}")
def remove_specimen(bench: Bench, case_id: str, number: int) -> CaseView:
    """Remove a specimen that has no attachment, and was never signed."""
    return view_of(bench, bench.cases.remove_specimen(bench.cases.get(case_id).specimen(number)))


@router.post("/{case_id}/accepted", status_code=201)
def accept_offers(
    bench: Bench, cases: Editing, case_id: str, offers: list[Offer | str]
) -> CaseView:
    """Make facts of offered values: each as `assessment.offers` has it, or by name, as "ki67"."""
    return view_of(bench, cases.accept(case_id, *offers))


@router.get("/{case_id}/history")
def case_history(bench: Bench, case_id: str) -> list[Entry]:
    """Every change, newest first, with details under their labels and values with their units."""
    return history(bench.cases.get(named_by(case_id)[0]))[::-1]


@router.post("/{case_id}/signatures", status_code=201)
def sign_case(bench: Bench, case_id: str, signing: Signing) -> CaseView:
    """Sign a specimen, or with a `reason` amend it. With `revision`, any newer edit gives 409."""
    return view_of(bench, bench.cases.sign(case_id, **vars(signing)))


@router.post("/{case_id}/analysis", status_code=202)
def start_analysis(bench: Bench, cases: Editing, case_id: str, again: bool = False) -> JobStatus:
    """Analyse, in the background, what has no result yet. `again` repeats what has no verdicts."""
    case = cases.get(case_id)
    if changing := [one for one in due(case, again) if again or one.is_waiting]:
        cases.warn_if_signed(case.specimen(changing[0].specimen))
    return bench.queue.start(case, again)


@router.get("/{case_id}/analysis")
def get_analysis(bench: Bench, case_id: str) -> JobStatus:
    """An analysis's progress. It is over when its state is neither waiting nor running."""
    return bench.queue.status(bench.cases.get(case_id))


@router.delete("/{case_id}/analysis")
def cancel_analysis(bench: Bench, case_id: str) -> JobStatus:
    """Cancel an analysis."""
    bench.queue.cancel(named_by(case_id)[0])
    return get_analysis(bench, case_id)


@router.get("/{case_id}/report")
def get_report(
    bench: Bench,
    case_id: str,
    format: Literal["pdf", "html", "fhir"] = "pdf",
    anonymous: bool = False,
    signed: int | None = None,
) -> Response:
    """A specimen's report. An anonymous one does not name the patient; `signed` counts from 1."""
    case = bench.cases.get(case_id)
    content = render_report(bench.cases, case, format, anonymous=anonymous, signed=signed)
    version = f"-signed-{signed}" if signed else ""
    name = f"report-{'anonymous' if anonymous else case.reference}{version}{SUFFIXES[format]}"
    if format == "html":
        return inline_page(content, name)
    return download(content, name, MEDIA_TYPES[format])
