"""From findings and facts to an outcome, and what to do next."""

from collections.abc import Mapping, Sequence

from lobule.cases.case import Assessment, Attachment, AttachmentKind
from lobule.cases.details import TEXTS, shown
from lobule.cases.follow_on import FollowOn, disagreement, records_a_tumour
from lobule.core.answers import Answer
from lobule.core.rounding import two_places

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
_CANCER = (Answer.SUSPICIOUS, Answer.MALIGNANT)


def assess(details: Mapping[str, str], attachments: Sequence[Attachment]) -> Assessment:
    tumour = records_a_tumour(details)
    found = _weigh(attachments, tumour)
    conclusion = details.get("conclusion")
    outcome = _CONCLUDED[conclusion] if conclusion else found
    basis = [_as_basis(one) for one in attachments]
    if tumour and outcome is not Answer.MALIGNANT:
        basis.append("A tumour's size, grade or spread is recorded.")
    opposite = Answer.NOT_SUSPICIOUS if outcome in _CANCER else Answer.SUSPICIOUS
    if conclusion and found in (opposite, Answer.DISAGREE):
        basis.append("The pathologist's conclusion outranks the findings that differ from it.")
    follow_on, extent = FollowOn(details), None
    at_odds = disagreement(details) if details.keys() - TEXTS.keys() else None
    if outcome in _CANCER:
        follow_on.stage_and_prognosis(at_odds)
        if "size_mm" not in details and conclusion != "in-situ":
            extent = _largest_extent_mm(attachments)
    elif outcome == Answer.NOT_SUSPICIOUS:
        follow_on.future_risk()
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
    source = f", {source_of(one)}" * one.is_analysed
    return (
        f"{one.label}{source}: {describe_finding(one)}. {(tissue and tissue.unseen) or ''}".strip()
    )


def source_of(one: Attachment) -> str:
    if one.is_flagged_on_review:
        return "on review, and not by the model"
    return "by the model" + " and on review" * bool(one.drawn)


def is_overruled(attachment: Attachment, assessment: Assessment) -> bool:
    """Whether a model's finding says other than the pathologist's conclusion."""
    agreeing = Answer.SUSPICIOUS if assessment.outcome in _CANCER else assessment.outcome
    signal = attachment.finding and attachment.finding.signal
    is_an_answer = signal in (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS)
    return assessment.by_pathologist and is_an_answer and signal is not agreeing


def _signals(attachments: Sequence[Attachment]) -> set[Answer | None]:
    return {one.finding.signal if one.finding else None for one in attachments}


def _weigh(attachments: Sequence[Attachment], tumour_recorded: bool) -> Answer:
    """A clear slide beside a suspicious one is usual, as blocks differ. Other clashes are not."""
    tissue = _signals([one for one in attachments if one.kind != AttachmentKind.CYTOLOGY])
    calls = {call.decision for one in attachments if one.finding for call in one.finding.aspirates}
    suspicious = tumour_recorded or Answer.SUSPICIOUS in tissue or Answer.MALIGNANT in calls
    clear = Answer.BENIGN in calls or (
        Answer.NOT_SUSPICIOUS in tissue and Answer.SUSPICIOUS not in tissue
    )
    if suspicious:
        return Answer.DISAGREE if clear else Answer.SUSPICIOUS
    signals = _signals(attachments)
    if not signals or None in signals:
        return Answer.NOT_ASSESSED
    return Answer.NOT_SUSPICIOUS if signals == {Answer.NOT_SUSPICIOUS} else Answer.CANNOT_ASSESS


def describe_finding(attachment: Attachment) -> str:
    finding = attachment.finding
    if finding is None:
        return "not analysed yet"
    if finding.aspirates:
        return "; ".join(
            call.words
            + (
                ""
                if call.probability is None
                else f", probability of malignancy {percent(call.probability)}"
            )
            for call in finding.aspirates
        )
    text, tissue = finding.signal.replace("_", " "), finding.tissue
    if tissue and tissue.tumour_area_mm2 and finding.signal == Answer.SUSPICIOUS:
        how = "mapped or drawn" if tissue.drawn else "mapped"
        text += f", {figure(tissue.tumour_area_mm2)} mm² {how} as {tissue.finds}"
    if tissue and tissue.score is not None:
        whose = "the model's " * attachment.is_flagged_on_review
        text += f", {whose}score {two_places(tissue.score)}"
    if attachment.is_flagged_on_review and (
        count := [*attachment.verdicts.values()].count("accept")
    ):
        text += f" ({count} accepted by the pathologist)"
    if tissue and (rejected := list(tissue.verdicts.values()).count("reject")):
        text += f" ({rejected} rejected by the pathologist)"
    if tissue and tissue.drawn:
        text += f" ({len(tissue.drawn)} drawn by the pathologist)"
    return text


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model can claim."""
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.1%}"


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
        "Assess the case, to analyse what is attached.": None in _signals(attachments),
        "No stage or risk is given until a pathologist has reviewed every finding and recorded a "
        "conclusion. A sample may have missed the lesion.": outcome == Answer.DISAGREE,
        "This is not a benign result. A pathologist should review the material, and decide "
        "whether a new sample is needed.": outcome == Answer.CANNOT_ASSESS,
        "The conclusion is benign, yet a tumour's size, grade or spread is recorded: check both.": (
            details.get("conclusion") == "benign" and records_a_tumour(details)
        ),
        "A pathologist should review the findings and record a conclusion.": (
            not concluded and outcome in (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS)
        ),
        f"The largest region on a slide spans {extent_mm} mm. One section can understate or "
        "overstate a tumour: measure it, and record its size.": extent_mm,
        "This does not rule out cancer: only the sampled material was examined. Symptoms and "
        "imaging findings need their own work-up.": outcome == Answer.NOT_SUSPICIOUS,
    }
    for one in attachments:
        if one.finding and one.finding.needs_scale:
            steps[f"{one.label} has no scale: assess again with its microns per pixel."] = True
        elif one.finding and one.finding.signal in (Answer.CANNOT_ASSESS, Answer.INDETERMINATE):
            steps[f"{one.label} gave no answer: review it by eye, or replace it."] = not concluded
    return tuple(text for text, applies in steps.items() if applies)
