"""What was found on an attachment, in words. A model's answer always comes before a reviewer's."""

import re
from typing import TYPE_CHECKING

from lobule.cases.attachment import Attachment, Finding, Measures, SlideMeasures
from lobule.cases.specimen import Assessment
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import Naming, because
from lobule.core.rounding import two_places
from lobule.results.figures import Wording

if TYPE_CHECKING:
    from lobule.results.analysis import Analysis

CANCER = (Answer.SUSPICIOUS, Answer.MALIGNANT)


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model can claim."""
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.1%}"


def sentence(text: str) -> str:
    """With a capital, unless a small letter has a meaning there, as in pT2 and pCR."""
    return text if re.match("(c|y?p)[A-Z]", text) else text[:1].upper() + text[1:]


def analysis_for_cases(name: str) -> "type[Analysis]":
    """The registered analysis of that name, if a case can hold its figures."""
    from lobule.results.registry import analysis_named

    if (analysis := analysis_named(name)).result_type.wording is None:
        template = "a case cannot hold the results of {name}"
        raise InputError(because("not_for_cases", template, name=name))
    return analysis


def wording_of(name: str) -> Wording:
    wording = analysis_for_cases(name).result_type.wording
    assert wording
    return wording


def headline_of(name: str, measures: Measures) -> str:
    """The main figure in words, or why there is none."""
    if measures.why:
        return f"cannot assess: {measures.why}"
    return analysis_for_cases(name).result_type.headline(measures.figures)


def remarks_on(measures: Measures) -> tuple[str, ...]:
    """What stands beside the figures, wherever they are shown."""
    if measures.within == "tumour":
        return ("These figures are of the mapped tumour alone.", *measures.notes)
    return measures.notes


def caveats_of(name: str, measures: Measures) -> tuple[str, ...]:
    """What a report says beside an analysis's figures."""
    outdated = (
        f"The regions have changed since: measure the {name} again for figures within tumour."
    )
    return (*([outdated] if measures.is_outdated else []), *remarks_on(measures))


def describe_finding(one: Attachment) -> str:
    if not (one.finding and (classes := one.finding.classes)):
        return _describe_answer(one)
    named = f"most probable class: {classes.predicted}"
    if one.finding.signal is Answer.NO_DECISION:
        return f"not searched for tumour; {named}"
    # Of two classes, the decision has said which it is.
    return (
        f"{_describe_answer(one)}; {named}"
        if len(classes.probabilities) > 2
        else _describe_answer(one)
    )


def _describe_answer(one: Attachment) -> str:
    finding = one.finding
    if one.role == "node":
        return "not analysed, as no model knows lymph nodes"
    if one.is_read_by_eye:
        return "not analysed, as no model knows this stain"
    if finding is None:
        scores = [headline_of(name, measures) for name, measures in one.measures.items()]
        return "; ".join(scores) if one.is_analysed else "not analysed yet"
    if finding.aspirates:
        return "; ".join(
            call.words
            if call.probability is None
            else f"{call.words}, probability of malignancy {percent(call.probability)}"
            for call in finding.aspirates
        )
    if finding.tissue is None:
        return _words(finding.signal)
    if finding.unreviewed and was_reviewed(one):
        first = finding.unreviewed
        score = "" if first.score is None else f", score {two_places(first.score)}"
        tissue, steps = finding.tissue, _review_steps(finding.tissue, with_accepted=True)
        if tissue.threshold != first.threshold:
            steps.insert(0, f"threshold {tissue.threshold:.3g} in place of {first.threshold:.3g}")
        reviewed = _answer(finding, tissue)
        return f"{_words(first.signal)}{score}; on review, {reviewed} ({', '.join(steps)})"
    text, tissue = _answer(finding, finding.tissue), finding.tissue
    if tissue.score is not None:
        whose = "the model's " if one.is_flagged_on_review else ""
        text += f", {whose}score {two_places(tissue.score)}"
    steps = _review_steps(tissue, with_accepted=one.is_flagged_on_review)
    return text + "".join(f" ({step} by the pathologist)" for step in steps)


def remarks_beside(one: Attachment, assessment: Assessment, naming: Naming) -> list[str]:
    """The sentences that go with `describe_finding` in a list of slides."""
    finding, remarks = one.finding, []
    if finding and finding.why and finding.signal is Answer.CANNOT_ASSESS:
        remarks.append(f"{sentence(finding.why.words(naming))}.")
    if is_overruled(one, assessment):
        remarks.append("The pathologist's conclusion overrules this.")
    if finding and finding.tissue:
        remarks += finding.tissue.remarks
    for name, measures in one.measures.items():
        if not one.is_immunostain:
            remarks.append(f"{wording_of(name).title}: {headline_of(name, measures)}.")
        remarks += caveats_of(name, measures)
    return remarks


def was_reviewed(one: Attachment) -> bool:
    """Whether a slide has a verdict, a drawn region, or another threshold than its model's."""
    finding = one.finding
    if finding and finding.tissue and finding.unreviewed:
        return one.is_reviewed or finding.tissue.threshold != finding.unreviewed.threshold
    return one.is_reviewed


def is_overruled(one: Attachment, assessment: Assessment) -> bool:
    """Whether a finding says other than the pathologist's conclusion.

    A clear slide never does, as a specimen with a cancer has blocks without any.
    """
    agreeing = Answer.SUSPICIOUS if assessment.outcome in CANCER else assessment.outcome
    signal = one.finding and one.finding.signal
    if one.is_tissue and signal is Answer.NOT_SUSPICIOUS and not assessment.is_of_release_2:
        return False
    is_an_answer = signal in (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS)
    return assessment.by_pathologist and is_an_answer and signal is not agreeing


def _words(answer: Answer) -> str:
    return answer.replace("_", " ")


def _answer(finding: Finding, tissue: SlideMeasures) -> str:
    if not (tissue.tumour_area_mm2 and finding.signal is Answer.SUSPICIOUS):
        return _words(finding.signal)
    how = "mapped or drawn" if tissue.drawn else "mapped"
    return f"suspicious, {figure(tissue.tumour_area_mm2)} mm² {how} as {tissue.finds}"


def _review_steps(tissue: SlideMeasures, with_accepted: bool) -> list[str]:
    verdicts = list(tissue.verdicts.values())
    counts = {
        "accepted": verdicts.count("accept") if with_accepted else 0,
        "rejected": verdicts.count("reject"),
        "drawn": len(tissue.drawn),
    }
    return [f"{count} {verdict}" for verdict, count in counts.items() if count]
