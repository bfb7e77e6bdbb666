"""A case on the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from lobule.cases.analysis import running
from lobule.cases.attachment import Attachment
from lobule.cases.case import Case
from lobule.cases.details import clean_text, label_of
from lobule.cases.history import history
from lobule.cases.reports.blocks import Pairs
from lobule.cases.reports.document import compose, doubts, next_steps
from lobule.cases.signing import Standing
from lobule.cases.wording import figure
from lobule.cli.output import note, print_json, print_table
from lobule.core.notice import RESEARCH_USE
from lobule.core.reasons import as_flag
from lobule.core.rounding import two_places

if TYPE_CHECKING:
    from lobule.tumour.regions import Region


def _say(text: str, indent: str = "") -> None:
    typer.echo(indent + clean_text(text).replace("\n", f"\n{indent}  "))


def _say_pairs(pairs: Pairs, indent: str = "") -> None:
    for label, value in pairs:
        _say(f"{label}: {value}", indent)


def print_case_json(case: Case) -> None:
    """With one specimen, its details, assessment and signatures also stand at the top."""
    record = {**vars(case), "revision": case.revision, "analysis": running.state(case)}
    if len(case.specimens) == 1:
        names = ("reference", "details", "assessment", "signatures", "sign_off")
        record |= {name: getattr(case, name) for name in names}
        record["next_steps"] = next_steps(case, as_flag)
    print_json(record | {"notice": RESEARCH_USE})


def print_case(case: Case) -> None:
    for part in case.parts:
        if len(case.specimens) > 1:
            typer.secho(f"{part.reference}: {part.only.description}", underline=True)
        _print_specimen(part)
        typer.echo()
    typer.echo(RESEARCH_USE)


def print_offers(case: Case) -> None:
    print_table(
        ("Offered", "Value", "From", "Recorded"),
        (
            (one.name.replace("_", "-"), one.value, one.origin, case.details.get(one.name))
            for one in case.assessment.offers
        ),
    )


def _print_specimen(case: Case) -> None:
    document = compose(case, Standing.of(case), naming=as_flag)
    _say(document.reference)
    _say_pairs(document.identity)
    typer.secho(f"\n{clean_text(document.headline)}", bold=True)
    for line in (f"{document.source}. {document.standing}", *document.alerts):
        _say(line, "  ")
    _say_pairs(document.synopsis, "  ")
    for line in filter(None, (document.diagnosis, *document.summary)):
        _say(line, "  ")
    for section in (*document.opening, *document.sections):
        if not (section.lead or section.pairs or section.table or section.points):
            continue
        typer.echo()
        _say(section.title)
        for line in filter(None, (section.lead, *section.points)):
            _say(line, "  ")
        _say_pairs(section.pairs, "  ")
        if section.table:
            print_table(section.table[0], section.table[1:])
        for line in section.small_print[:2]:
            _say(line, "  ")
    if case.assessment.offers:
        typer.echo("\nValues that lobule case accept can record")
        print_offers(case)


def print_history(case: Case) -> None:
    for entry in history(case):
        action = (
            entry.action if entry.specimen is None else f"specimen {entry.specimen}, {entry.action}"
        )
        _say(f"{entry.revision}. {entry.time:%Y-%m-%d %H:%M:%S} UTC, {entry.author}: {action}")
        if entry.reason:
            _say(f"Reason: {entry.reason}", "   ")
        for label, (old, new) in entry.edits.items():
            _say(_edit_line(label, old, new), "   ")


def print_changes(case: Case, count: int) -> None:
    """Say what the last changes did, with any value that they replaced, and how the case stands."""
    details = case.patient if case.specimens[1:] else case.details
    for change in case.changes[case.revision - count :]:
        for name, (old, new) in change.edits.items():
            typer.echo(_edit_line(label_of(name, details), old, new))
    for part in case.parts:
        reference = part.reference if case.specimens[1:] else case.reference
        typer.echo(f"Case {reference}, revision {case.revision}: {part.assessment.headline}")
        for doubt in doubts(part, as_flag, with_links=False):
            note(doubt)
        if part.signatures:
            _say(Standing.of(part).words)


def _edit_line(label: str, old: str | None, new: str | None) -> str:
    return f"{label}: {new or 'removed'}" + (f" (was: {old})" if old else "")


def print_regions(regions: Sequence["Region"], slide: Attachment, json: bool) -> None:
    measures = ("id", "area_mm2", "extent_mm", "mean_probability", "score")
    verdicts = slide.verdicts | {one.id: "drawn" for one in slide.drawn}
    rows: list[dict[str, Any]] = [
        {name: getattr(one, name, None) for name in measures} | {"verdict": verdicts.get(one.id)}
        for group in (regions, slide.drawn)
        for one in group
    ]
    if json:
        print_json(rows)
        return
    print_table(
        ("Region", "Area, mm²", "Extent, mm", "Score", "Verdict"),
        (
            (
                row["id"],
                figure(row["area_mm2"]),
                figure(row["extent_mm"]),
                None if row["score"] is None else two_places(row["score"]),
                row["verdict"],
            )
            for row in rows
        ),
    )
