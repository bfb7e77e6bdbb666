"""From findings and facts to an outcome, and what to do next."""

from collections.abc import Mapping, Sequence

from lobule.cases.case import Assessment, Attachment, Kind, Outcome, Signal
from lobule.cases.details import shown
from lobule.cases.follow_on import FollowOn, records_a_tumour

_CONCLUDED = {
    "benign": Outcome.NOT_SUSPICIOUS,
    "atypical": Outcome.CANNOT_ASSESS,
    "suspicious": Outcome.SUSPICIOUS,
    "in-situ": Outcome.MALIGNANT,
    "malignant": Outcome.MALIGNANT,
    "insufficient": Outcome.CANNOT_ASSESS,
}
_HEADLINES = {
    Outcome.NOT_ASSESSED: "Not assessed yet",
    Outcome.SUSPICIOUS: "Suspicious for carcinoma",
    Outcome.NOT_SUSPICIOUS: "Nothing suspicious in what was examined",
    Outcome.DISAGREE: "The findings disagree",
    Outcome.CANNOT_ASSESS: "Cannot assess",
}
_CANCER = (Outcome.SUSPICIOUS, Outcome.MALIGNANT)


def assess(details: Mapping[str, str], attachments: Sequence[Attachment]) -> Assessment:
    tumour = records_a_tumour(details)
    found = _weigh(attachments, tumour)
    conclusion = details.get("conclusion")
    outcome = _CONCLUDED[conclusion] if conclusion else found
    basis = [f"{one.label}: {describe_finding(one)}." for one in attachments]
    if tumour:
        basis.append("A tumour's size, grade or spread is recorded.")
    opposite = Outcome.NOT_SUSPICIOUS if outcome in _CANCER else Outcome.SUSPICIOUS
    if conclusion and found in (opposite, Outcome.DISAGREE):
        basis.append("The pathologist's conclusion outranks the findings that differ from it.")
    follow_on, extent = FollowOn(details), None
    if outcome in _CANCER:
        follow_on.stage_and_prognosis()
        if "size_mm" not in details and conclusion != "in-situ":
            extent = _largest_extent_mm(attachments)
    elif outcome == Outcome.NOT_SUSPICIOUS:
        follow_on.future_risk()
    return Assessment(
        outcome,
        shown("conclusion", conclusion)[1] if conclusion else _HEADLINES[outcome],
        by_pathologist=bool(conclusion),
        basis=tuple(basis),
        next_steps=_next_steps(outcome, details, attachments, extent),
        calculations=follow_on.calculations,
        withheld=follow_on.withheld,
        offered_extent_mm=extent,
    )


def _signals(attachments: Sequence[Attachment]) -> set[Signal | None]:
    return {one.finding.signal if one.finding else None for one in attachments}


def _weigh(attachments: Sequence[Attachment], tumour_recorded: bool) -> Outcome:
    """A clear slide beside a suspicious one is usual, as blocks differ. Other clashes are not."""
    tissue = _signals([one for one in attachments if one.kind != Kind.CYTOLOGY])
    calls = {call.decision for one in attachments if one.finding for call in one.finding.aspirates}
    suspicious = tumour_recorded or Signal.SUSPICIOUS in tissue or "malignant" in calls
    clear = "benign" in calls or (
        Signal.NOT_SUSPICIOUS in tissue and Signal.SUSPICIOUS not in tissue
    )
    if suspicious:
        return Outcome.DISAGREE if clear else Outcome.SUSPICIOUS
    signals = _signals(attachments)
    if not signals or None in signals:
        return Outcome.NOT_ASSESSED
    return Outcome.NOT_SUSPICIOUS if signals == {Signal.NOT_SUSPICIOUS} else Outcome.CANNOT_ASSESS


def describe_finding(attachment: Attachment) -> str:
    finding = attachment.finding
    if finding is None:
        return "not analysed yet"
    if finding.aspirates:
        return "; ".join(
            call.decision.replace("_", " ")
            + (
                ""
                if call.probability is None
                else f", probability of malignancy {percent(call.probability)}"
            )
            for call in finding.aspirates
        )
    text, tissue = finding.signal.replace("_", " "), finding.tissue
    if tissue and tissue.tumour_area_mm2 and finding.signal == Signal.SUSPICIOUS:
        text += f", {figure(tissue.tumour_area_mm2)} mm² mapped as invasive carcinoma"
    if tissue and (rejected := list(tissue.verdicts.values()).count("reject")):
        text += f" ({rejected} rejected by the pathologist)"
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
        if one.finding and one.finding.tissue and one.finding.signal == Signal.SUSPICIOUS
    ]
    return max(extents, default=0) or None


def _next_steps(
    outcome: Outcome,
    details: Mapping[str, str],
    attachments: Sequence[Attachment],
    extent_mm: float | None,
) -> tuple[str, ...]:
    concluded = "conclusion" in details
    steps = {
        "Attach a slide, a picture or cytology, or record the pathologist's conclusion.": (
            outcome == Outcome.NOT_ASSESSED and not attachments
        ),
        "Assess the case, to analyse what is attached.": None in _signals(attachments),
        "No stage or risk is given until a pathologist has reviewed every finding and recorded a "
        "conclusion. A sample may have missed the lesion.": outcome == Outcome.DISAGREE,
        "This is not a benign result. A pathologist should review the material, and decide "
        "whether a new sample is needed.": outcome == Outcome.CANNOT_ASSESS,
        "A pathologist should review the findings and record a conclusion.": (
            not concluded and outcome in (Outcome.SUSPICIOUS, Outcome.NOT_SUSPICIOUS)
        ),
        f"The largest region on a slide spans {extent_mm} mm. One section can understate or "
        "overstate a tumour: measure it, and record its size.": extent_mm,
        "This does not rule out cancer: only the sampled material was examined. Symptoms and "
        "imaging findings need their own work-up.": outcome == Outcome.NOT_SUSPICIOUS,
    }
    for one in attachments:
        if one.finding and one.finding.needs_scale:
            steps[f"{one.label} has no scale: assess again with its microns per pixel."] = True
        elif one.finding and one.finding.signal in (Signal.CANNOT_ASSESS, Signal.INDETERMINATE):
            steps[f"{one.label} gave no answer: review it by eye, or replace it."] = not concluded
    return tuple(text for text, applies in steps.items() if applies)
