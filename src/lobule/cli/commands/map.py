"""`lobule map`."""

import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lobule.cli.output import JsonFlag, note, print_json, progress_bar
from lobule.core.notice import RESEARCH_USE

if TYPE_CHECKING:
    from lobule.cohort.outcome import Cohort, Outcome


def register(app: typer.Typer) -> None:
    app.command("map")(map_command)


def map_command(
    inputs: Annotated[
        list[Path], typer.Argument(help="Slides, pictures, folders of them, or a manifest table.")
    ],
    out: Annotated[Path, typer.Option(help="Where the results go.")] = Path("lobule-results"),
    mpp: Annotated[
        float | None,
        typer.Option(help="Microns per pixel. It overrides the files' own only if all state one."),
    ] = None,
    field_width: Annotated[
        str | None,
        typer.Option(
            metavar="LENGTH", help="A photograph's width, or its circle's, such as 0.55mm."
        ),
    ] = None,
    objective: Annotated[
        float | None, typer.Option(help="For a round view, the objective's power, such as 40.")
    ] = None,
    field_number: Annotated[
        float | None,
        typer.Option(help="With --objective, the eyepiece's field number, such as 22."),
    ] = None,
    look: Annotated[
        Literal["full", "quick"], typer.Option(help="'quick' leaves out the close look.")
    ] = "full",
    model: Annotated[
        Path | None, typer.Option(help="A model to use in place of the shipped one.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Probability from which tissue counts as tumour.")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="A picture (white to examine) or GeoJSON of the area.")
    ] = None,
    overlap: Annotated[
        float | None,
        typer.Option(help="Score windows of one tile, with this overlap, such as 0.5."),
    ] = None,
    views: Annotated[
        int | None, typer.Option(help="Flips and turns averaged per window: 1, 2, 4 or 8.")
    ] = None,
    precision: Annotated[
        Literal["auto", "full"], typer.Option(help="'full' never uses 8-bit arithmetic.")
    ] = "auto",
    workers: Annotated[
        int | None, typer.Option(help="How many cores to use. By default, all of them.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Map on this Dask scheduler's workers.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(help="Seconds without progress that stop a slide: 300 by default in a batch."),
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Map finished slides again too.")] = False,
    json: JsonFlag = False,
) -> None:
    """Map carcinoma on H&E slides. A rerun skips those that are done."""
    from lobule.cli.progress_log import progress_log
    from lobule.cohort.mapping import map_slides
    from lobule.slides.slide import printable

    with progress_bar() if sys.stderr.isatty() else nullcontext(progress_log()) as progress:
        cohort = map_slides(
            inputs,
            out,
            mpp=mpp,
            field_width=field_width,
            objective=objective,
            field_number=field_number,
            look=look,
            model=model,
            threshold=threshold,
            overlap=overlap,
            views=views,
            precision=precision,
            mask=mask,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            again=again,
            progress=progress,
        )
    outcomes = cohort.outcomes
    failures = [each for each in outcomes if each.failed]
    names = Counter(each.path.name for each in outcomes)
    for text in cohort.notes:
        note(text)
    for each in sorted(outcomes, key=lambda each: each.failed):
        where = f"in {printable(each.path.parent)}, " * (names[each.path.name] > 1)
        if each.failed:
            note(f"lobule: {where}{each.record['reason']}")
        elif not json:
            typer.echo("\n  ".join((where + describe_result(each.record), *each.notes)))
    if len(failures) == len(outcomes):
        raise typer.Exit(2)
    if json:
        print_json([_as_json(each) for each in outcomes])
    else:
        note(f"{printable(_closing(cohort))} {RESEARCH_USE}")
    raise typer.Exit(1 if failures else 0)


def _as_json(outcome: "Outcome") -> dict[str, Any]:
    from lobule.slides.slide import printable

    folder = outcome.folder and printable(outcome.folder)
    notes = {"notes": outcome.notes} if outcome.remarks else {}
    carried = {"manifest": outcome.columns} if outcome.columns else {}
    return outcome.record | {"folder": folder, "skipped": outcome.skipped} | notes | carried


def _closing(cohort: "Cohort") -> str:
    first, *others = outcomes = cohort.outcomes
    if not others:
        return f"Results {'were already' if first.skipped else 'are'} in {first.folder}."
    failed, skipped = sum(o.failed for o in outcomes), sum(o.skipped for o in outcomes)
    mapped = len(outcomes) - failed - skipped
    return f"{mapped:,} mapped, {skipped:,} already done, {failed:,} failed. Open {cohort.page}."


def describe_result(record: dict[str, Any]) -> str:
    from lobule.core.rounding import two_places

    name = record["file"] + " (synthetic)" * record["synthetic"]
    lines = [f"{name}: {record['decision'].replace('_', ' ')}: {record['reason']}"]
    if record["score"] is not None:
        looks = " and ".join(record["looks"]) + " look" + "s" * (len(record["looks"]) > 1)
        lines.append(
            f"score {two_places(record['score'])} for {record['finds']} ({looks}); "
            f"{record['tumour_area_mm2']:.2f} of {record['tissue_area_mm2']:.2f} mm² flagged, "
            f"largest extent {record['largest_extent_mm']:.1f} mm"
        )
    return "\n  ".join(filter(None, (*lines, record["unseen"])))
