"""A case on the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from lobule.cases.analysis import running
from lobule.cases.assessment import figure
from lobule.cases.case import Attachment, Case
from lobule.cases.details import clean_text, label_of
from lobule.cases.reports.document import Pairs, compose, next_steps
from lobule.cases.signing import Standing
from lobule.cli.output import print_json, print_table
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
    state = running.state(case)
    derived = {"revision": case.revision, "sign_off": case.sign_off, "analysis": state}
    print_json(
        {**vars(case), **derived, "next_steps": next_steps(case, as_flag), "notice": RESEARCH_USE}
    )


def print_case(case: Case) -> None:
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
        if not (section.lead or section.pairs or section.points):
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
    typer.echo(f"\n{RESEARCH_USE}")


def print_history(case: Case) -> None:
    for revision, change in enumerate(case.changes, 1):
        _say(f"{revision}. {change.time:%Y-%m-%d %H:%M:%S} UTC, {change.author}: {change.action}")
        for name, (old, new) in change.edits.items():
            _say(edit_line(case, name, old, new), "   ")


def edit_line(case: Case, name: str, old: str | None, new: str | None) -> str:
    return f"{label_of(name, case.details)}: {new or 'removed'}" + (f" (was: {old})" if old else "")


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
