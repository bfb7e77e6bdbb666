"""From findings and facts to an outcome, and what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lobule.cases.attachment import H_AND_E, Attachment
from lobule.cases.case import Case
from lobule.cases.details import TEXTS, facts_for, shown
from lobule.cases.follow_on import FollowOn, disagreement, has_had_cancer
from lobule.cases.offers import offered_to
from lobule.cases.specimen import Assessment, Specimen
from lobule.cases.wording import CANCER, describe_finding
from lobule.clinical.conclusion import evidence_of_carcinoma
from lobule.clinical.specimen import NEEDLE_SAMPLES
from lobule.core.answers import Answer

_CONCLUDED = {
    "benign": Answer.NOT_SUSPICIOUS,
    "atypical": Answer.CANNOT_ASSESS,
    "suspicious": Answer.SUSPICIOUS,
    "in-situ": Answer.MALIGNANT,
    "malignant": Answer.MALIGNANT,
    "insufficient": Answer.CANNOT_ASSESS,
}
_HEADLINES = {
    Answer.NOT_ASSESSED: "Not assessed yet",
    Answer.NOT_SUSPICIOUS: "Nothing suspicious in what was examined",
    Answer.DISAGREE: "The findings disagree",
    Answer.CANNOT_ASSESS: "Cannot assess",
}


def reassessed(case: Case) -> Case:
    """The whole case with each specimen assessed anew, in order, as one may draw on another."""
    done: list[Specimen] = []
    for part in case.parts:
        specimen, details = part.only, part.details
        others = (one.details for one in case.specimens if one is not specimen)
        offers = offered_to(details, part.attachments, done)
        origins = {
            name: one for name, one in specimen.accepted.items() if details.get(name) == one.value
        }
        outdated = tuple(name for name, one in origins.items() if one not in offers)
        assessment = replace(
            assess(details, part.attachments, any(map(has_had_cancer, others))),
            offers=tuple(
                one for one in offers if one.name in outdated or details.get(one.name) != one.value
            ),
            origins=origins,
            outdated=outdated,
        )
        done.append(replace(specimen, assessment=assessment))
    return replace(case, specimens=tuple(done))


def assess(
    details: Mapping[str, str],
    attachments: Sequence[Attachment],
    has_cancer_elsewhere: bool = False,
) -> Assessment:
    """One specimen, from its own and its patient's details."""
    tumour = bool(evidence_of_carcinoma(details))
    found = _weigh(attachments, tumour)
    conclusion = details.get("conclusion")
    outcome = _CONCLUDED[conclusion] if conclusion else found
    basis = [_as_basis(one) for one in attachments]
    if tumour and outcome is not Answer.MALIGNANT:
        basis.append("A tumour's size, grade or spread is recorded.")
    opposite = Answer.NOT_SUSPICIOUS if outcome in CANCER else Answer.SUSPICIOUS
    if conclusion and found in (opposite, Answer.DISAGREE):
        basis.append("The pathologist's conclusion outranks the findings that differ from it.")
    follow_on, extent = FollowOn(details), None
    at_odds = disagreement(details) if details.keys() - TEXTS.keys() else None
    if outcome in CANCER:
        follow_on.stage_and_prognosis(at_odds)
        is_sized = "size_mm" in facts_for(details.get("specimen")) and conclusion != "in-situ"
        if is_sized and "size_mm" not in details:
            extent = _largest_extent_mm(attachments)
    elif outcome == Answer.NOT_SUSPICIOUS:
        follow_on.response(at_odds)
        follow_on.future_risk(has_cancer_elsewhere)
    return Assessment(
        outcome,
        shown("conclusion", conclusion) if conclusion else _headline(outcome, attachments),
        by_pathologist=bool(conclusion),
        basis=tuple(basis),
        next_steps=_next_steps(outcome, details, attachments, extent),
        calculations=follow_on.calculations,
        withheld=follow_on.withheld,
        offered_extent_mm=extent,
        disagreement=at_odds,
    )


def _headline(outcome: Answer, attachments: Sequence[Attachment]) -> str:
    if outcome is not Answer.SUSPICIOUS:
        return _HEADLINES[outcome]
    flagged = [one.finding for one in attachments if one.finding and one.finding.signal is outcome]
    finds = dict.fromkeys(one.tissue.finds if one.tissue else "carcinoma" for one in flagged)
    return f"Suspicious for {' and '.join(finds) or 'carcinoma'}"


def _as_basis(one: Attachment) -> str:
    tissue = one.finding and one.finding.tissue
    source = ", by the model" if one.is_analysed else ""
    return (
        f"{one.label}{source}: {describe_finding(one)}. {(tissue and tissue.unseen) or ''}".strip()
    )


def _bears_on_outcome(one: Attachment) -> bool:
    """An immunostain is scored, and says nothing of whether there is a cancer."""
    return one.stain == H_AND_E


def _signal(one: Attachment) -> Answer | None:
    if one.is_read_by_eye:
        return Answer.CANNOT_ASSESS
    return one.finding.signal if one.finding else None


def _weigh(attachments: Sequence[Attachment], tumour_recorded: bool) -> Answer:
    """A clear margin, or a clear slide beside a suspicious one, is usual. Other clashes are not."""
    weighed = [one for one in attachments if _bears_on_outcome(one)]
    slides = [one for one in weighed if one.is_tissue]
    calls = {call.decision for one in weighed if one.finding for call in one.finding.aspirates}
    is_flagged = Answer.SUSPICIOUS in map(_signal, slides)
    is_missed = not is_flagged and any(
        _signal(one) is Answer.NOT_SUSPICIOUS and one.role != "margin" for one in slides
    )
    if tumour_recorded or is_flagged or Answer.MALIGNANT in calls:
        return Answer.DISAGREE if is_missed or Answer.BENIGN in calls else Answer.SUSPICIOUS
    signals = set(map(_signal, weighed))
    if not signals or None in signals:
        return Answer.NOT_ASSESSED
    return Answer.NOT_SUSPICIOUS if signals == {Answer.NOT_SUSPICIOUS} else Answer.CANNOT_ASSESS


def _largest_extent_mm(attachments: Sequence[Attachment]) -> float | None:
    extents = [
        round(one.finding.tissue.largest_extent_mm or 0, 1)
        for one in attachments
        if one.finding and one.finding.tissue and one.finding.signal == Answer.SUSPICIOUS
    ]
    return max(extents, default=0) or None


def _next_steps(
    outcome: Answer,
    details: Mapping[str, str],
    attachments: Sequence[Attachment],
    extent_mm: float | None,
) -> tuple[str, ...]:
    concluded = "conclusion" in details
    steps = {
        "Attach a slide, a picture or cytology, or record the pathologist's conclusion.": (
            outcome == Answer.NOT_ASSESSED and not attachments
        ),
        "Assess the case, to analyse what is attached.": any(one.is_waiting for one in attachments),
        "No stage or risk is given until a pathologist has reviewed every finding and recorded a "
        "conclusion. A sample may have missed the lesion.": outcome == Answer.DISAGREE,
        "This is not a benign result. A pathologist should review the material, and decide "
        "whether a new sample is needed.": outcome == Answer.CANNOT_ASSESS,
        "A needle sample is not staged: the size and the nodes belong to the excision.": (
            details.get("specimen") in NEEDLE_SAMPLES and details.keys() & {"size_mm", "t", "nodes"}
        ),
        "A pathologist should review the findings and record a conclusion.": (
            not concluded and outcome in (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS)
        ),
        "Nothing that is attached is searched for carcinoma: record a conclusion.": (
            outcome == Answer.NOT_ASSESSED
            and attachments
            and not any(map(_bears_on_outcome, attachments))
        ),
        f"The largest region on a slide spans {extent_mm} mm. One section can understate or "
        "overstate a tumour: measure it, and record its size.": extent_mm,
        "This does not rule out cancer: only the sampled material was examined. Symptoms and "
        "imaging findings need their own work-up.": outcome == Answer.NOT_SUSPICIOUS,
    }
    for one in attachments:
        if one.finding and one.finding.needs_scale:
            steps[f"{one.label} has no scale: assess again with its microns per pixel."] = True
        elif one.finding and one.finding.why and one.finding.why.code == "immunostain":
            steps[f"{one.label} looks like an immunostain: set its stain."] = True
        elif one.finding and one.finding.signal is Answer.NO_DECISION:
            steps[f"{one.label} was not searched for tumour: review it by eye."] = not concluded
        elif one.finding and one.finding.signal in (Answer.CANNOT_ASSESS, Answer.INDETERMINATE):
            steps[f"{one.label} gave no answer: review it by eye, or replace it."] = not concluded
    return tuple(text for text, applies in steps.items() if applies)
