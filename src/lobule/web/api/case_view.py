"""One specimen of a case, with the words in which the page shows it."""

from dataclasses import dataclass, fields

from lobule.cases.attachment import STAINS, Attachment
from lobule.cases.case import Case, Change, OpenAnalysis
from lobule.cases.details import as_label, labelled, shown
from lobule.cases.reports.document import basis, doubts, next_steps, origins, outdated_values
from lobule.cases.reports.synopsis import short_label, synopsis
from lobule.cases.signing import Standing, superseded_results
from lobule.cases.specimen import Assessment, Offer, Signature, SignOff
from lobule.cases.tray import most_suspicious_first
from lobule.cases.wording import describe_finding, is_overruled, remarks_beside, was_reviewed
from lobule.core.answers import Answer
from lobule.web.queue.job_queue import JobStatus
from lobule.web.workbench import Workbench


@dataclass(frozen=True)
class SpecimenRecord:
    """A case as it is stored, with the details, attachments and signatures of one specimen."""

    id: str
    details: dict[str, str]
    assessment: Assessment
    changes: tuple[Change, ...]
    attachments: tuple[Attachment, ...]
    attached_so_far: int
    run: OpenAnalysis | None
    signatures: tuple[Signature, ...]
    format_version: int


@dataclass(frozen=True)
class SpecimenLine:
    number: int
    reference: str
    description: str
    date: str | None
    outcome: Answer
    headline: str
    sign_off: SignOff


@dataclass(frozen=True)
class FindingWords:
    label: str
    stain: str
    found: str
    why: str | None
    overruled: bool
    remarks: list[str]
    is_analysed: bool
    is_due: bool
    is_reviewed: bool
    was_signed: bool
    """Whether a signed version of any specimen has it."""


@dataclass(frozen=True)
class OfferWords:
    offer: Offer
    label: str
    value: str
    recorded: str | None


@dataclass(frozen=True)
class CaseView:
    """One specimen of a case, and the words in which to show it.

    Its `reference` stands for it in any address, in place of the case's id.
    """

    case: SpecimenRecord
    reference: str
    specimens: list[SpecimenLine]
    revision: int
    analysis: JobStatus
    sign_off: SignOff
    may_sign: bool
    standing: str
    author: str
    synopsis: tuple[tuple[str, str], ...]
    details: dict[str, tuple[str, str]]
    findings: dict[int, FindingWords]
    tray: list[int]
    """The numbers of its attachments, most suspicious first."""
    basis: tuple[str, ...]
    offers: list[OfferWords]
    origins: tuple[str, ...]
    outdated: dict[str, str]
    next_steps: tuple[str, ...]
    doubts: tuple[str, ...]


def view_of(bench: Workbench, case: Case) -> CaseView:
    """The view of a case's latest specimen, or of the one that it stands for."""
    whole = bench.cases.get(case.id) if case.is_part else case
    part = case.parts[-1]
    assessment = part.assessment
    record = SpecimenRecord(**{one.name: getattr(part, one.name) for one in fields(SpecimenRecord)})
    is_open = not part.is_signed or bool(superseded_results(part))
    versions = (signature for one in whole.specimens for signature in one.signatures)
    signed = {one.number for version in versions for one in version.attachments}
    return CaseView(
        record,
        part.reference,
        [*map(_line, whole.parts)],
        part.revision,
        bench.queue.status(part),
        part.sign_off,
        assessment.by_pathologist and is_open,
        Standing.of(part).words,
        bench.cases.author,
        synopsis(part),
        labelled(part.details),
        {one.number: _finding(one, assessment, one.number in signed) for one in part.attachments},
        [one.number for one in most_suspicious_first(part.attachments)],
        basis(part),
        [_offer(one, part) for one in assessment.offers],
        origins(assessment),
        outdated_values(assessment),
        next_steps(part),
        doubts(part),
    )


def _line(part: Case) -> SpecimenLine:
    specimen, assessment = part.only, part.assessment
    return SpecimenLine(
        specimen.number,
        part.reference,
        specimen.description,
        specimen.details.get("date"),
        assessment.outcome,
        assessment.headline,
        part.sign_off,
    )


def _finding(one: Attachment, assessment: Assessment, was_signed: bool) -> FindingWords:
    return FindingWords(
        one.label,
        STAINS[one.stain],
        describe_finding(one),
        one.finding.why.words(as_label) if one.finding and one.finding.why else None,
        is_overruled(one, assessment),
        remarks_beside(one, assessment, as_label),
        one.is_analysed,
        one.is_due(),
        was_reviewed(one),
        was_signed,
    )


def _offer(offer: Offer, part: Case) -> OfferWords:
    name, recorded = offer.name, part.details.get(offer.name)
    return OfferWords(
        offer, short_label(name), shown(name, offer.value), recorded and shown(name, recorded)
    )
