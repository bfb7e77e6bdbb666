"""A case as the blocks of a page. Every format that is read by eye shows this one structure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from lobule import __version__
from lobule.cases.analysis import running
from lobule.cases.analysis.findings import LISTED_REGIONS
from lobule.cases.analysis.measuring import headline_of, remarks_on, wording_of
from lobule.cases.assessment import describe_finding, figure, is_overruled, percent
from lobule.cases.case import (
    Assessment,
    Attachment,
    Case,
    Finding,
    Measures,
    RegionSummary,
    SlideMeasures,
)
from lobule.cases.details import FACTS, as_label, labelled
from lobule.cases.reports.synopsis import COVERED, sentence, synopsis
from lobule.cases.signing import Standing
from lobule.cases.store.files import broken_links
from lobule.clinical import FORMS
from lobule.clinical.calculation import Calculation
from lobule.core.answers import Answer
from lobule.core.notice import RESEARCH_USE
from lobule.core.reasons import Naming
from lobule.core.rounding import two_places

Pairs = tuple[tuple[str, str], ...]

SYNTHETIC = "Synthetic material: a drawn phantom, not tissue. It is no evidence of accuracy."
OUTDATED = "The regions have changed since: measure the {name} again for figures within tumour."
_TONES = {
    Answer.MALIGNANT: "#9c1c3c",
    Answer.SUSPICIOUS: "#9c1c3c",
    Answer.NOT_SUSPICIOUS: "#1d5f8a",  # not green: nothing suspicious is not an all-clear
}
_UNDECIDED_TONE = "#8a5a00"


@dataclass(frozen=True)
class Picture:
    content: bytes
    kind: Literal["jpeg", "svg"]


@dataclass(frozen=True)
class Section:
    title: str
    lead: str = ""
    picture: str | None = None  # its key among the report's pictures
    pairs: Pairs = ()
    table: tuple[tuple[str, ...], ...] = ()  # the first row is the header
    points: tuple[str, ...] = ()
    small_print: tuple[str, ...] = ()


@dataclass(frozen=True)
class Document:
    title: str
    reference: str
    identity: Pairs
    source: str
    """Whose answer the headline is."""
    headline: str
    standing: str
    tone: str
    synopsis: Pairs
    diagnosis: str
    summary: tuple[str, ...]
    alerts: tuple[str, ...]
    opening: tuple[Section, ...]
    """With all of the above, the first page."""
    sections: tuple[Section, ...]
    notice: str = RESEARCH_USE


def compose(
    case: Case, standing: Standing, pictures: Mapping[str, Picture] = {}, naming: Naming = as_label
) -> Document:
    """Lay a case out as a report. `pictures` are by attachment label and by calculator name."""
    assessment, details = case.assessment, labelled(case.details)

    def pairs(*names: str) -> Pairs:
        return tuple(details[name] for name in names if name in details)

    def filled(*sections: Section) -> tuple[Section, ...]:
        return tuple(
            replace(section, picture=section.picture if section.picture in pictures else None)
            for section in sections
            if section.lead or section.pairs or section.points or section.small_print
        )

    # Under a pathologist's conclusion, no model speaks on the first page.
    basis = Section(
        "What this rests on", points=() if assessment.by_pathologist else assessment.basis
    )
    return Document(
        title="Breast pathology report",
        reference=f"Case {case.id}, revision {case.revision}" if case.id else "Anonymous case",
        identity=pairs("name", "patient_id", "age", "sex") + _dates(case),
        source="The pathologist's conclusion"
        if assessment.by_pathologist
        else "Assessment, not a diagnosis",
        headline=assessment.headline,
        standing=standing.words,
        tone=_TONES.get(assessment.outcome, _UNDECIDED_TONE),
        synopsis=synopsis(case),
        diagnosis=case.details.get("diagnosis", ""),
        summary=tuple(
            f"Future risk (Gail), which does not rule out cancer now. {result.headline}"
            if name == "gail"
            else result.headline
            for name, result in assessment.calculations.items()
            if name not in ("stage", "grade")
        ),
        alerts=_alerts(case, standing, naming),
        opening=filled(basis, Section("What to do next", points=next_steps(case, naming))),
        sections=filled(
            Section("Clinical details", pairs=pairs("symptoms", "history", "notes")),
            *(
                section
                for one in case.attachments
                if one.finding
                for section in (
                    _attachment(one, one.finding, assessment, naming),
                    *(_measures(one, name, pictures) for name in one.measures),
                )
            ),
            *map(_calculation, assessment.calculations.values()),
            Section("Other recorded facts", pairs=pairs(*_unused_facts(assessment))),
            _provenance(case),
        ),
    )


def _dates(case: Case) -> Pairs:
    if not case.changes:
        return ()
    return (("Last changed", f"{case.changes[-1].time:%Y-%m-%d %H:%M} UTC"),)


def doubts(case: Case, naming: Naming = as_label, with_links: bool = True) -> tuple[str, ...]:
    """What a reader must know before trusting the case."""
    at_odds = case.assessment.disagreement
    return (
        *([f"The recorded facts cannot all be true: {at_odds.words(naming)}."] if at_odds else []),
        *(
            f"{one.label} has moved or changed since it was linked. Any finding is of the old file."
            for one in (broken_links(case) if with_links else ())
        ),
    )


def _alerts(case: Case, standing: Standing, naming: Naming) -> tuple[str, ...]:
    texts = (
        "A later amendment replaces this version." * standing.is_superseded,
        # A signed report says the same whenever it is printed.
        *doubts(case, naming, with_links=standing.sign_off in ("unsigned", "changed")),
        SYNTHETIC * any(one.synthetic for one in case.attachments),
        running.NOTICES[running.state(case)],
    )
    return tuple(filter(None, texts))


def next_steps(case: Case, naming: Naming = as_label) -> tuple[str, ...]:
    withheld: dict[str, list[str]] = {}
    for name, why in case.assessment.withheld.items():
        withheld.setdefault(why.words(naming), []).append(FORMS[name].title)
    return case.assessment.next_steps + tuple(
        f"{' and '.join(titles)} {'are' if titles[1:] else 'is'} not given: {why}."
        for why, titles in withheld.items()
    )


def _unused_facts(assessment: Assessment) -> list[str]:
    results = assessment.calculations.values()
    used = {field.name for result in results for field in FORMS[result.calculator].fields}
    used |= {"age", "sex", "conclusion", "predict_version", *COVERED}
    return [name for name in FACTS if name not in used]


def _attachment(
    one: Attachment, finding: Finding, assessment: Assessment, naming: Naming
) -> Section:
    whose = "The model's output, not a diagnosis" if one.is_analysed else "Not analysed"
    if one.is_flagged_on_review or one.drawn:
        whose = "The model's output as the pathologist reviewed it"
    if is_overruled(one, assessment):
        whose = "The model's output, which the pathologist's conclusion overrules"
    section = Section(
        f"{one.label}: {one.name}" if one.name else one.label,
        f"{whose}: {describe_finding(one)}",
        one.label,
        small_print=(f"{sentence(finding.why.words(naming))}.",) if finding.why else (),
    )
    if finding.tissue:
        return _with_measurements(section, finding.tissue, finding.signal)
    if not finding.aspirates:
        return section
    rows = [
        (
            call.id,
            call.words,
            "" if call.probability is None else percent(call.probability),
            call.reason or ", ".join(call.drivers),
        )
        for call in finding.aspirates
    ]
    return replace(
        section,
        table=(("Sample", "Model's call", "Probability", "Why"), *rows),
        small_print=(
            "The probability is that the sampled mass is malignant. It is not a reporting "
            "category, and cytology cannot tell in-situ from invasive carcinoma.",
        ),
    )


def _with_measurements(section: Section, tissue: SlideMeasures, signal: Answer) -> Section:
    flagged = f"Mapped{' or drawn' * bool(tissue.drawn)} as {tissue.finds}"
    if tissue.tumour_area_mm2 and signal is not Answer.SUSPICIOUS:
        flagged = "Regions too weak to be suspicious"
    measurements = {
        "Tissue examined": (tissue.tissue_area_mm2, "mm²"),
        flagged: (tissue.tumour_area_mm2, "mm²"),
        "Weaker regions, not counted as tumour": (tissue.weak_area_mm2 or None, "mm²"),
        "Largest region's extent": (tissue.largest_extent_mm or None, "mm, on this section"),
        **{
            f"Left out: {why.replace('_', ' ')}": (mm2, "mm²")
            for why, mm2 in tissue.left_out_mm2.items()
        },
    }
    pairs = [
        (label, f"{figure(n)} {unit}") for label, (n, unit) in measurements.items() if n is not None
    ]
    header = ("Region", "Area, mm²", "Extent, mm", "Mean probability", "Score", "Review")
    rows = [
        (
            str(region.id),
            figure(region.area_mm2),
            figure(region.extent_mm),
            f"{region.mean_probability:.2f}",
            "" if region.score is None else two_places(region.score),
            _standing_of(region, tissue),
        )
        for region in tissue.largest_regions
    ]
    unlisted = (
        f"The table lists {len(rows)} of {tissue.region_count:,} regions: the largest, the "
        "strongest, and every one that was accepted."
    ) * (tissue.region_count > len(rows))
    rows += [
        (str(one.id), figure(one.area_mm2), figure(one.extent_mm), "", "", "drawn")
        for one in tissue.drawn
    ]
    return replace(
        section,
        pairs=tuple(pairs),
        table=(header, *rows) if rows else (),
        points=tissue.remarks,
        small_print=(*section.small_print, *filter(None, [unlisted])),
    )


def _standing_of(region: RegionSummary, tissue: SlideMeasures) -> str:
    if region.id in tissue.verdicts:
        return "accepted"
    is_counted = tissue.weak_area_mm2 is None or not region.is_weak
    return "not reviewed" if is_counted else "weak, not counted"


def _measures(one: Attachment, name: str, pictures: Mapping[str, Picture]) -> Section:
    measures, wording, picture = one.measures[name], wording_of(name), f"{one.label} {name}"
    header = ("Region", wording.title, *(column.label for column in wording.region_quantities))
    rows = [
        (
            str(region.id),
            f"{sum(region.counts.values()):,}",
            *(
                column.in_words(region.figures[column.name])
                if column.name in region.figures
                else ""
                for column in wording.region_quantities
            ),
        )
        for region in measures.regions[:LISTED_REGIONS]
    ]
    small_print = ["" if measures.why else wording.caveats]
    if picture in pictures:
        small_print.append(wording.picture_key)
    if (count := len(measures.regions)) > len(rows):
        small_print.append(f"The table lists the {len(rows)} largest of {count:,} regions.")
    return Section(
        f"{one.label}: {name}",
        f"The model's output, not a diagnosis: {headline_of(name, measures)}",
        picture,
        pairs=tuple(
            (quantity.label, quantity.in_words(value))
            for quantity, value in wording.known(measures.figures)
        ),
        table=(header, *rows) if len(rows) > 1 else (),
        points=caveats_of(name, measures),
        small_print=tuple(filter(None, small_print)),
    )


def caveats_of(name: str, measures: Measures) -> tuple[str, ...]:
    """What a report says beside an analysis's figures."""
    outdated = [OUTDATED.format(name=name)] if measures.is_outdated else []
    return (*outdated, *remarks_on(measures))


def _calculation(result: Calculation) -> Section:
    def listed(heading: str, values: Mapping[str, str]) -> str:
        text = "; ".join(f"{label}: {value}" for label, value in values.items())
        return text and f"{heading}. {text}."

    small_print = (
        " ".join(result.steps),
        " ".join(result.notes),
        listed("Given", result.inputs),
        listed("Assumed", result.assumed),
        f"Source. {result.source}",
    )
    return Section(
        result.title,
        result.headline,
        result.calculator,
        table=result.table,
        small_print=tuple(filter(None, small_print)),
    )


def _provenance(case: Case) -> Section:
    lines = []
    for one in case.attachments:
        if (finding := one.finding) and finding.model:
            settings: list[tuple[str, float]] = list(finding.settings.items())
            settings += [("threshold", finding.tissue.threshold)] if finding.tissue else []
            parts = (
                f"{one.label}: model {finding.model}",
                f"model SHA-256 {finding.model_sha256}",
                *(
                    f"model {name}, SHA-256 {sha256}"
                    for name, sha256 in finding.other_models.items()
                ),
                one.sha256 and f"input checksum {one.sha256}",
                ", ".join(f"{name} {value:.4g}" for name, value in settings),
                f"analysed with Lobule {finding.lobule_version}",
            )
            lines.append("; ".join(filter(None, parts)) + ".")
        for name, made in one.measures.items():
            model = f"model {made.model}; model SHA-256 {made.model_sha256}; " if made.model else ""
            lines.append(f"{one.label}, {name}: {model}measured with Lobule {made.lobule_version}.")
    return Section("Models and versions", small_print=(*lines, f"Written by Lobule {__version__}."))
