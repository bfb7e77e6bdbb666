"""Running an analysis on one slide or thousands, into one folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from lobule import __version__
from lobule.cohort.folders import assign_folders, remove_abandoned
from lobule.cohort.inputs import Entry, list_entries
from lobule.cohort.job import Job, SharedWork, analyse_one, content_checksum, stated_mpp
from lobule.cohort.outcome import Cohort, Outcome, failure
from lobule.cohort.summary import Summary
from lobule.core.errors import InputError
from lobule.core.files import mode_for
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because
from lobule.inference.threads import usable_cores
from lobule.results.options import Location
from lobule.results.registry import analysis_named
from lobule.slides.precedence import is_correction

if TYPE_CHECKING:
    from lobule.cohort.local import Run

TIMEOUT_S = 300
_LONGEST_TIMEOUT_S = 7 * 86_400
_MAX_WORKERS = 1024


def run_analysis(
    name: str,
    inputs: Location | Iterable[Location] | Sequence[Entry],
    out: Location,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Cohort:
    """Run the analysis called `name` on slides, folders and manifests, as `map_slides` runs.

    The names are "map", "cells", "tiles", and any that another package registers. The `options`
    are that analysis's own.
    """
    kind, out = analysis_named(name), Path(out)
    asked = kind.options_type(**options)
    given = [inputs] if isinstance(inputs, str | os.PathLike) else [*inputs]
    paths = [Path(one) for one in given if not isinstance(one, Entry)]
    _check_run(workers, scheduler, timeout)
    listed = [one for one in given if isinstance(one, Entry)]
    entries, notes = (listed, ()) if listed else list_entries(paths)
    distinct, places = _distinct(entries)
    slides = [entry.path.absolute() for entry in distinct]
    sources = [path for path in (*paths, *slides) if os.path.exists(path)]  # noqa: PTH110
    summary = Summary(kind.result_type, out, sources, entries)

    cores = workers or usable_cores()
    threads = 1 if scheduler is not None else max(1, cores // len(slides))
    analysis = kind(asked, threads)
    analysis.check_models()
    identity = msgspec.json.encode(analysis.identity())
    shared = SharedWork(name, asked, identity, threads, again, __version__)

    # A lone slide has no others to protect, so it need not wait for a process to start.
    is_lone = len(slides) == 1 and scheduler is None and timeout is None
    with (
        nullcontext(partial(_run_here, progress))
        if is_lone
        else _workers(min(cores, len(slides)), scheduler, timeout or TIMEOUT_S, progress)
    ) as run:
        unlisted = [slide for slide, one in zip(slides, distinct, strict=True) if one.mpp is None]
        has_scale = bool(asked.mpp or asked.field_width or asked.objective)
        yields = (
            has_scale
            and len(unlisted) > 1
            and not is_correction(_stating(run, unlisted), bool(asked.mpp))
        )
        mode = mode_for(out, sources)  # the folders in it are named after the slides
        out.mkdir(mode | (mode & 0o444) >> 2, parents=True, exist_ok=True)
        remove_abandoned(out)
        analysis.before_cohort(out, slides)
        checksums = partial(_checksums, run, slides)
        folders = assign_folders(kind, slides, out.absolute(), checksums)
        jobs = [
            Job(slide, folder, shared, entry.mpp, yields)
            for slide, folder, entry in zip(slides, folders, distinct, strict=True)
        ]
        if is_lone:
            done = {0: analyse_one(jobs[0], progress, analysis)}
        else:
            done = _analyse_all(run, jobs, kind.stage, progress)
    finished = {one.path: out / one.folder.name for one in done.values() if one.folder}
    analysis.after_cohort(out, finished)
    outcomes = tuple(_as_given(done[n], one, out) for one, n in zip(entries, places, strict=True))
    return Cohort(outcomes, *summary.write(outcomes), notes)


def _check_run(workers: int | None, scheduler: Any, timeout: float | None) -> None:
    if workers is not None and not 1 <= workers <= _MAX_WORKERS:
        template = "{@workers} must be from 1 to {most:,}"
        raise InputError(because("out_of_range", template, most=_MAX_WORKERS))
    if workers is not None and scheduler is not None:
        template = "give {@workers} or {@scheduler}: a cluster has workers of its own"
        raise InputError(because("two_places_to_run", template))
    if timeout is not None and not 1 <= timeout <= _LONGEST_TIMEOUT_S:
        template = "{@timeout} must be from 1 to {most:,} seconds"
        raise InputError(because("out_of_range", template, most=_LONGEST_TIMEOUT_S))


def _distinct(entries: Sequence[Entry]) -> tuple[list[Entry], list[int]]:
    """Each file once, and every entry's place among them."""
    distinct: dict[str, tuple[int, Entry]] = {}
    places = []
    for entry in entries:
        place, first = distinct.setdefault(os.path.realpath(entry.path), (len(distinct), entry))
        if first.mpp != entry.mpp:
            raise InputError(f"{entry.path} is listed twice, with different scales")
        places.append(place)
    return [entry for _, entry in distinct.values()], places


def _workers(
    count: int, scheduler: Any, timeout: float, progress: Progress
) -> AbstractContextManager["Run"]:
    from lobule.cohort.cluster import cluster_workers
    from lobule.cohort.local import local_workers

    if scheduler is None:
        return local_workers(count, timeout)
    return cluster_workers(scheduler, timeout, progress)


def _run_here(progress: Progress, task: Any, arguments: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    return enumerate(task(argument, progress) for argument in arguments)


def _checksums(run: "Run", slides: Sequence[Path], places: list[int]) -> list[str | None]:
    answers = dict(run(content_checksum, [slides[place] for place in places]))
    return [answer if isinstance(answer, str) else None for _, answer in sorted(answers.items())]


def _stating(run: "Run", slides: Sequence[Path]) -> Iterator[float]:
    """The scale of each that opens, or 0; in growing batches, as the first often settles it."""
    start = 0
    while batch := slides[start : 2 * start + 1]:
        answers = dict(run(stated_mpp, batch))
        yield from (answer for answer in answers.values() if isinstance(answer, int | float))
        start += len(batch)


def _analyse_all(
    run: "Run", jobs: Sequence[Job], stage: str, progress: Progress
) -> dict[int, Outcome]:
    done: dict[int, Outcome] = {}
    progress(stage, 0, len(jobs))
    for place, answer in run(analyse_one, jobs):
        slide = jobs[place].slide
        if not isinstance(answer, Outcome):
            why = because(answer.why.code, "{name} {why}", name=slide.name, why=answer.why)
            answer = failure(slide, why)
        done[place] = answer
        progress(stage, len(done), len(jobs))
    return done


def _as_given(outcome: Outcome, entry: Entry, out: Path) -> Outcome:
    folder = outcome.folder and out / outcome.folder.name
    return replace(outcome, path=entry.path, folder=folder, columns=entry.columns)
