"""A specimen's report, laid out as blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from lobule import __version__
from lobule.cases.analysis import running
from lobule.cases.attachment import (
    NUCLEAR_MARKERS,
    Attachment,
)
from lobule.cases.case import Case
from lobule.cases.details import FACTS, as_label, labelled, shown
from lobule.cases.reports import slides
from lobule.cases.reports.blocks import Document, Pairs, Picture, Section
from lobule.cases.reports.synopsis import COVERED, short_label, synopsis
from lobule.cases.signing import Standing, superseded_results
from lobule.cases.specimen import Assessment
from lobule.cases.store.files import broken_links
from lobule.cases.tray import tally
from lobule.clinical import FORMS
from lobule.clinical.calculation import Calculation
from lobule.core.answers import Answer
from lobule.core.reasons import Naming

SYNTHETIC = "Synthetic material: a drawn phantom, not tissue. It is no evidence of accuracy."
_TONES = {
    Answer.MALIGNANT: "#9c1c3c",
    Answer.SUSPICIOUS: "#9c1c3c",
    Answer.NOT_SUSPICIOUS: "#1d5f8a",  # not green: nothing suspicious is not an all-clear
}
_UNDECIDED_TONE = "#8a5a00"
_INPUT = "\0"  # stands for the checksums of the inputs, which differ among slides that share a line


def compose(
    case: Case, standing: Standing, pictures: Mapping[str, Picture] = {}, naming: Naming = as_label
) -> Document:
    """Lay one specimen out as a report. `pictures` are by slide's label and calculator's name."""
    assessment, details = case.assessment, labelled(case.details)

    def pairs(*names: str) -> Pairs:
        return tuple(details[name] for name in names if name in details)

    def filled(*sections: Section) -> tuple[Section, ...]:
        return tuple(
            replace(section, picture=section.picture if section.picture in pictures else None)
            for section in sections
            if section.lead
            or section.pairs
            or section.table
            or section.points
            or section.small_print
        )

    return Document(
        title="Breast pathology report",
        reference=_reference(case),
        identity=pairs("name", "patient_id", "age", "sex", "date") + _dates(case),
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
            if name not in ("stage", "grade", "rcb")
        ),
        alerts=_alerts(case, standing, naming),
        opening=filled(
            Section("Values that the pathologist accepted", points=origins(assessment)),
            Section("What this rests on", points=basis(case)),
            Section("What to do next", points=next_steps(case, naming)),
        ),
        sections=filled(
            Section("Clinical details", pairs=pairs("symptoms", "history", "notes")),
            *slides.sections(case, pictures, naming),
            *(_calculation(one, slides.is_brief(case)) for one in assessment.calculations.values()),
            Section("Other recorded facts", pairs=pairs(*_unused_facts(assessment))),
            _provenance(case),
        ),
    )


def _reference(case: Case) -> str:
    if not case.id:
        return "Anonymous case"
    # The first specimen's report reads the same whether or not another has followed it.
    specimen = "" if case.only.number == 1 else f", specimen {case.only.number}"
    return f"Case {case.id}{specimen}, revision {case.revision}"


def basis(case: Case) -> tuple[str, ...]:
    """What the outcome rests on. Many slides are only counted here, as they are listed below."""
    if case.assessment.by_pathologist:  # then no model speaks on the first page
        return ()
    if not slides.is_brief(case):
        return case.assessment.basis
    tissue = [one for one in case.attachments if one.is_tissue]
    labels = tuple(f"{one.label}{mark}" for one in tissue for mark in ",:")
    others = (line for line in case.assessment.basis if not line.startswith(labels))
    return (f"{len(tissue)} slides, by the model and any review: {tally(tissue)}.", *others)


def origins(assessment: Assessment) -> tuple[str, ...]:
    """Where each value that was accepted came from."""
    by_origin: dict[str, list[str]] = {}
    for name in (name for name in FACTS if name in assessment.origins):
        by_origin.setdefault(assessment.origins[name].origin, []).append(short_label(name))
    return tuple(f"{', '.join(labels)}: {origin}." for origin, labels in by_origin.items())


def outdated_values(assessment: Assessment) -> dict[str, str]:
    """A sentence for each accepted value that its source no longer gives."""
    sentences = {}
    for name in assessment.outdated:
        offer = assessment.origins[name]
        source = "The review of its slides" if offer.slide else f"Specimen {offer.specimen}"
        if offer.slide and name in NUCLEAR_MARKERS:
            source = f"Slide {offer.slide}"
        sentences[name] = (
            f"{short_label(name)} ({shown(name, offer.value)}) is out of date. "
            f"{source} has changed since it was accepted."
        )
    return sentences


def _dates(case: Case) -> Pairs:
    if not case.changes:
        return ()
    return (("Last changed", f"{case.changes[-1].time:%Y-%m-%d %H:%M} UTC"),)


def doubts(case: Case, naming: Naming = as_label, with_links: bool = True) -> tuple[str, ...]:
    """What a reader must know before trusting the case."""
    at_odds = case.assessment.disagreement
    return (
        *outdated_values(case.assessment).values(),
        *(
            f"It was signed with “{then}”. By this release's rules, {title} is "
            f"{f'“{now}”' if now else 'not given'}. Sign an amendment to take that up."
            for title, (then, now) in superseded_results(case).items()
        ),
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


def _calculation(result: Calculation, is_brief: bool) -> Section:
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
        is_brief=is_brief,
    )


def _provenance(case: Case) -> Section:
    """Slides that were analysed alike share a line."""
    alike: dict[tuple[str, str, int], list[Attachment]] = {}
    for one in case.attachments:
        apart = one.number if case.assessment.is_of_release_2 else 0
        for what, how in _methods(one):
            alike.setdefault((what, how, apart), []).append(one)
    lines = []
    for (what, how, _), group in alike.items():
        which = f"Attachments {', '.join(str(one.number) for one in group)}"
        checksums = ", ".join(one.sha256 for one in group if one.sha256)
        checksums = checksums and f"input checksum{'s' if group[1:] else ''} {checksums}; "
        lines.append(
            f"{which if group[1:] else group[0].label}{what}: {how.replace(_INPUT, checksums)}."
        )
    lines.append(f"Written by Lobule {__version__}.")
    return Section("Models and versions", small_print=tuple(lines), is_brief=slides.is_brief(case))


def _methods(one: Attachment) -> Iterator[tuple[str, str]]:
    """Each analysis of an attachment, and how it was made."""
    if (finding := one.finding) and finding.model:
        settings: list[tuple[str, float]] = list(finding.settings.items())
        settings += [("threshold", finding.tissue.threshold)] if finding.tissue else []
        others = (
            f"model {name}, SHA-256 {sha256}; " for name, sha256 in finding.other_models.items()
        )
        models = f"model {finding.model}; model SHA-256 {finding.model_sha256}; {''.join(others)}"
        stated = ", ".join(f"{name} {value:.4g}" for name, value in settings)
        version = f"analysed with Lobule {finding.lobule_version}"
        yield "", f"{models}{_INPUT}{stated and f'{stated}; '}{version}"
    for name, made in one.measures.items():
        model = f"model {made.model}; model SHA-256 {made.model_sha256}; " if made.model else ""
        checksum = "" if one.finding else _INPUT
        yield f", {name}", f"{model}{checksum}measured with Lobule {made.lobule_version}"
