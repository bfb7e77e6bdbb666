"""What a report says of a specimen's attachments: one table, and more on those that matter."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from lobule.cases.analysis.findings import LISTED_REGIONS
from lobule.cases.attachment import (
    STAINS,
    Attachment,
    ClassAnswer,
    Finding,
    RegionSummary,
    SlideMeasures,
)
from lobule.cases.case import Case
from lobule.cases.reports.blocks import Picture, Section
from lobule.cases.specimen import Assessment
from lobule.cases.wording import (
    caveats_of,
    describe_finding,
    figure,
    headline_of,
    is_overruled,
    percent,
    remarks_beside,
    sentence,
    wording_of,
)
from lobule.core.answers import Answer
from lobule.core.reasons import Naming
from lobule.core.rounding import two_places

_FEW = 2
"""So many analysed slides are all shown in full."""
_MAX_DOUBTFUL = 2


def slides_that_matter(case: Case) -> list[Attachment]:
    """The largest tumour, suspicious margins, overruled slides, and sources of accepted values."""
    slides = [one for one in case.attachments if one.is_tissue]
    if case.assessment.is_of_release_2:
        return slides
    if not is_brief(case):
        return [one for one in slides if one.is_analysed]
    suspicious = sorted(filter(_is_suspicious, slides), key=_weight, reverse=True)
    doubtful = [
        one for one in suspicious if one.role == "margin" or is_overruled(one, case.assessment)
    ]
    chosen = {one.number for one in suspicious[:1] + doubtful[:_MAX_DOUBTFUL]}
    sources = {origin.slide for origin in case.assessment.origins.values()}
    return [one for one in slides if one.number in chosen or one.number in sources]


def is_brief(case: Case) -> bool:
    """Whether it has too many slides to give each its page."""
    count = sum(one.is_tissue and one.is_analysed for one in case.attachments)
    return count > _FEW and not case.assessment.is_of_release_2


def _is_suspicious(one: Attachment) -> bool:
    return one.finding is not None and one.finding.signal is Answer.SUSPICIOUS


def _weight(one: Attachment) -> tuple[float, bool]:
    tissue = one.finding and one.finding.tissue
    return (tissue and tissue.tumour_area_mm2) or 0, one.is_reviewed


def sections(case: Case, pictures: Mapping[str, Picture], naming: Naming) -> Iterator[Section]:
    assessment, shown = case.assessment, slides_that_matter(case)
    slides = [one for one in case.attachments if one.is_tissue]
    if slides and not assessment.is_of_release_2:
        yield _table(slides, assessment, naming)
    said: set[str] = set()
    for one in (one for one in case.attachments if one in shown or not one.is_tissue):
        found = [_attachment(one, one.finding, assessment, naming)] if one.finding else []
        for section in found + [_measures(one, name, pictures) for name in one.measures]:
            if one.is_tissue and is_brief(case):
                fresh = tuple(text for text in section.small_print if text not in said)
                said.update(fresh)
                # The table of slides has the remarks.
                yield replace(section, table=(), points=(), small_print=fresh, is_brief=True)
            else:
                yield section


def _table(slides: list[Attachment], assessment: Assessment, naming: Naming) -> Section:
    def finding(one: Attachment) -> str:
        found = f"{sentence(describe_finding(one))}."
        return " ".join([found, *remarks_beside(one, assessment, naming)])

    columns = {
        "Slide": [str(one.number) for one in slides],
        "Name": [one.name for one in slides],
        "Block": [one.block or "" for one in slides],
        "Stain": [STAINS[one.stain] for one in slides],
        "Role": [one.role or "" for one in slides],
        "The model's output, not a diagnosis": [finding(one) for one in slides],
    }
    filled = [(heading, *cells) for heading, cells in columns.items() if any(cells)]
    return Section("Slides", table=tuple(zip(*filled, strict=True)), is_brief=True)


def _title(one: Attachment) -> str:
    return f"{one.label}: {one.name}" if one.name else one.label


def _attachment(
    one: Attachment, finding: Finding, assessment: Assessment, naming: Naming
) -> Section:
    whose = "The model's output, not a diagnosis" if one.is_analysed else "Not analysed"
    if assessment.is_of_release_2 and (one.is_flagged_on_review or one.drawn):
        whose = "The model's output as the pathologist reviewed it"
    if is_overruled(one, assessment):
        whose = "The model's output, which the pathologist's conclusion overrules"
    section = Section(
        _title(one),
        f"{whose}: {describe_finding(one)}",
        one.label,
        small_print=(f"{sentence(finding.why.words(naming))}.",) if finding.why else (),
    )
    if finding.tissue:
        section = _with_measurements(section, finding.tissue, finding.signal)
        return _with_classes(section, finding.classes) if finding.classes else section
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
            f"{region.id}: {region.predicted}" if region.predicted else str(region.id),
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


def _with_classes(section: Section, classes: ClassAnswer) -> Section:
    pairs = (
        (f"Class: {name}", f"{percent(chance)}, and leads on {figure(classes.areas_mm2[name])} mm²")
        for name, chance in classes.probabilities.items()
    )
    return replace(section, pairs=(*section.pairs, *pairs))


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
        _title(one) if one.is_immunostain else f"{one.label}: {name}",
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
