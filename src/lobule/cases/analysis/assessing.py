"""Giving each attachment that is due the analysis that fits it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lobule import __version__
from lobule.cases.analysis import findings, measuring, running
from lobule.cases.attachment import Attachment, Finding
from lobule.cases.case import Case, ConflictError, OpenAnalysis, now
from lobule.cases.changes import Edit, Editor, with_attachment
from lobule.cases.store.files import folder_of
from lobule.cases.wording import describe_finding
from lobule.core.answers import Answer
from lobule.core.errors import InputError, LobuleError
from lobule.core.progress import Progress

if TYPE_CHECKING:
    from lobule.results.analysis import Analysis
    from lobule.tumour.result import SlideResult


@dataclass(frozen=True)
class Request:
    """The options of `Cases.assess`."""

    mpp: float | None
    again: bool
    model: Any
    ready: "SlideResult | None"
    progress: Progress


def due(case: Case, again: bool) -> list[Attachment]:
    """Of several specimens, one that is signed is left as it is unless it was asked for alone."""
    parts = case.parts
    open_parts = [part for part in parts if len(parts) == 1 or not part.is_signed]
    return [one for part in open_parts for one in part.attachments if one.is_due(again)]


def assess(editor: Editor, case: Case, request: Request) -> Case:
    """Each finding is saved as it is made. Returns the whole case."""
    waiting = due(case, request.again)
    if not waiting and case.run is None:
        return editor.store.get(case.id)
    if request.mpp is not None:
        from lobule.slides.scale import given_scale

        given_scale(request.mpp)
    needs_map = any(one.is_tissue and not one.is_immunostain for one in waiting)
    mapping = findings.mapping(request.model) if needs_map else None
    record = partial(editor.change, case.id)
    with running.started() as run:
        record(partial(_start, run))
        try:
            for one in waiting:
                request.progress(one.label, 0, 1)
                with _analysed(editor, case.id, one, request, mapping) as done:
                    kept = record(partial(_keep, one, done))
                for name, old in done.measures.items() if done in kept.attachments else ():
                    if old.is_outdated:
                        latest = editor.store.get(case.id).attachment(one.number)
                        measuring.measure(
                            editor, case.id, latest, name, "tissue", old.options, request.progress
                        )
        except BaseException:
            with suppress(LobuleError):
                record(partial(_end, run, "analysis stopped"))
            raise
        return record(partial(_end, run, "assessed"))


@contextmanager
def _analysed(
    editor: Editor, case_id: str, one: Attachment, request: Request, mapping: "Analysis | None"
) -> Iterator[Attachment]:
    """The attachment with its new result, whose files stay if the block records it."""
    from lobule.slides.scale import ScaleError

    store, progress = editor.store, request.progress
    try:
        with folder_of(store, case_id, one) as folder:
            path = folder / next(iter(one.files.sizes))
            one = _scaled(one, path, request.mpp)
            if not one.is_tissue:
                keeping = findings.classified(one, path)
            elif one.is_immunostain:
                keeping = measuring.scored(store, case_id, one, path, progress)
            else:
                assert mapping
                result = findings.map_of(one, path, mapping, progress, request.ready)
                keeping = findings.with_map(store, case_id, one, result)
    except InputError as error:
        if one.is_analysed:  # a second attempt that fails must not cost the first result
            raise
        why, needs_scale = error.reason, isinstance(error, ScaleError)
        yield replace(
            one, finding=Finding(Answer.CANNOT_ASSESS, now(), __version__, why, needs_scale)
        )
        return
    with keeping as done:
        yield done


def _scaled(one: Attachment, path: Path, mpp: float | None) -> Attachment:
    """With the scale that was given for files that state none."""
    from lobule.slides.opening import open_slide

    if mpp is None or not one.is_tissue or (one.mpp is not None and one.is_analysed):
        return one
    with open_slide(path) as slide:
        return replace(one, mpp=mpp) if slide.scale is None else one


def _start(run: OpenAnalysis, case: Case) -> Edit:
    if running.state(case) == "running":
        raise ConflictError(f"case {case.id} is already being analysed")
    action = "analysis started again after an interruption" if case.run else "analysis started"
    return Edit(replace(case, run=run), action)


def _keep(before: Attachment, after: Attachment, case: Case) -> Edit | None:
    """Unless the attachment was removed, reviewed or given another stain while it was analysed."""
    latest = next((one for one in case.attachments if one.number == before.number), None)
    if latest is None or latest.is_read_by_eye:
        return None
    # These do not bear on the result, and are often set while a folder's slides are analysed.
    labels: dict[str, Any] = {name: getattr(latest, name) for name in ("block", "role", "specimen")}
    if replace(before, **labels) != latest:
        return None
    old = None if before.is_waiting else describe_finding(before)
    edits = {after.label: (old, describe_finding(after))}
    return Edit(with_attachment(case, replace(after, **labels)), "analysed", dict(edits))


def _end(run: OpenAnalysis, action: str, case: Case) -> Edit | None:
    return Edit(replace(case, run=None), action) if case.run == run else None
