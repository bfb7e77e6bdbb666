"""What a command prints while it runs over slides, and afterwards."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import typer

from lobule.cli.output import note, print_json, progress_bar
from lobule.cli.progress_log import progress_log
from lobule.cohort.outcome import Cohort, Outcome
from lobule.core.notice import RESEARCH_USE
from lobule.core.progress import Progress
from lobule.slides.slide import printable


def cohort_progress() -> AbstractContextManager[Progress]:
    return progress_bar() if sys.stderr.isatty() else nullcontext(progress_log())


def finish(
    cohort: Cohort, describe: Callable[[dict[str, Any]], str], done: str, as_json: bool
) -> NoReturn:
    """`describe` words a result's record, and `done` is what befell it, such as "mapped"."""
    outcomes = cohort.outcomes
    failures = [each for each in outcomes if each.failed]
    names = Counter(each.path.name for each in outcomes)
    for text in cohort.notes:
        note(text)
    for each in sorted(outcomes, key=lambda each: each.failed):
        where = f"in {printable(each.path.parent)}, " * (names[each.path.name] > 1)
        if each.failed:
            note(f"lobule: {where}{each.record['reason']}")
        elif not as_json:
            typer.echo("\n  ".join((where + describe(each.record), *each.notes)))
    if len(failures) == len(outcomes):
        raise typer.Exit(2)
    if as_json:
        print_json([_as_json(each) for each in outcomes])
    else:
        note(f"{printable(_closing(cohort, done))} {RESEARCH_USE}")
    raise typer.Exit(1 if failures else 0)


def _as_json(outcome: Outcome) -> dict[str, Any]:
    folder = outcome.folder and printable(outcome.folder)
    notes = {"notes": outcome.notes} if outcome.remarks else {}
    carried = {"manifest": outcome.columns} if outcome.columns else {}
    return outcome.record | {"folder": folder, "skipped": outcome.skipped} | notes | carried


def _closing(cohort: Cohort, done: str) -> str:
    first, *others = outcomes = cohort.outcomes
    if not others:
        return f"Results {'were already' if first.skipped else 'are'} in {first.folder}."
    failed, skipped = sum(o.failed for o in outcomes), sum(o.skipped for o in outcomes)
    new, overview = len(outcomes) - failed - skipped, cohort.page or cohort.summary
    return f"{new:,} {done}, {skipped:,} already done, {failed:,} failed. Open {overview}."
