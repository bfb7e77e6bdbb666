"""Keeping cases: the verbs behind `lobule case`, the web page and the desktop window."""

import getpass
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lobule.cases import archive, signing
from lobule.cases.analysis import findings, measuring, running
from lobule.cases.assessment import assess, describe_finding
from lobule.cases.attachments.attaching import brought_in, found_again
from lobule.cases.attachments.intake import Source, examined
from lobule.cases.case import (
    ID_PATTERN,
    Attachment,
    AttachmentKind,
    Case,
    Change,
    ConflictError,
    NotFoundError,
    OpenAnalysis,
    Verdict,
    Within,
    new_id,
    now,
)
from lobule.cases.changes import Edit, applied, change, check_untouched, with_attachment
from lobule.cases.details import clean_text, one_line, read_details
from lobule.cases.renewal import renew_all
from lobule.cases.store import files
from lobule.cases.store.address import open_store, place_beside
from lobule.cases.store.base import Page, Store
from lobule.cases.store.kept_tables import KeptTables
from lobule.cases.store.locks import clear_scratch
from lobule.cases.store.microscopes import Microscopes
from lobule.clinical.fields import FieldError
from lobule.core.errors import InputError, LobuleError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because

if TYPE_CHECKING:
    from lobule.results.layers import Detections
    from lobule.tumour.result import SlideResult

MAX_PAGE = 1000
MAX_SEARCH = 200


def open_cases(
    store: str | os.PathLike[str] | None = None, author: str | None = None, *, create: bool = True
) -> "Cases":
    """Open a store of cases: a SQLite file or folder, or a MongoDB address.

    `store` defaults to LOBULE_STORE, then the user's data folder; `author` to the login name.

    Without `create`, a store that does not exist is an error.
    """
    clear_scratch()
    cases = Cases(open_store(store, create), author or os.environ.get("LOBULE_AUTHOR") or _login())
    files.settle_abandoned(cases.store)
    cases.tables.sweep()
    renew_all(cases.store)
    return cases


def _warn(reason: Reason) -> None:
    warnings.warn(str(reason), stacklevel=2)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def _id(case: Case | str) -> str:
    text = case.id if isinstance(case, Case) else case.strip().upper()
    if not re.match(ID_PATTERN, text):
        raise NotFoundError("that is not a case's id, which looks like 7K3M9-QXA2B: list the cases")
    return text


def _as_name(author: str) -> str:
    return one_line(author)[:200]


def _seen(case: Case | str, revision: int | None) -> int | None:
    return case.revision if revision is None and isinstance(case, Case) else revision


class Cases:
    """The cases of one store, and all that can be done to them.

    Safe to share between threads. A case is named by its id, or by a `Case` read earlier.
    """

    def __init__(self, store: Store, author: str) -> None:
        self.store, self.author = store, _as_name(author)
        self.tables = KeptTables(place_beside(store, "tables"))
        self.microscopes = Microscopes(place_beside(store, "microscopes.json"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def add(self, /, **details: object) -> Case:
        case = self._new(details)
        self.store.insert([case])
        return case

    def add_with(
        self,
        source: Source,
        details: Mapping[str, object],
        *,
        name: str | None = None,
        mpp: float | None = None,
        link: bool = False,
    ) -> Case:
        """Add a case and attach a file in one step, so that a failure leaves no empty case."""
        case = self._new(details)
        with (
            examined(source, name, mpp) as material,
            brought_in(self.store, case.id, material, link, silent) as edit,
        ):
            case = applied(edit(case), self.author)
            self.store.insert([case])
        return case

    def _new(self, details: Mapping[str, object]) -> Case:
        stated = {name: value for name, value in read_details(details).items() if value is not None}
        _require_identity(stated)
        added = Change(now(), self.author, "added", {k: (None, v) for k, v in stated.items()})
        return Case(new_id(), stated, assess(stated, ()), (added,))

    def get(self, case: Case | str) -> Case:
        return self.store.get(_id(case))

    def list(
        self, search: str = "", *, limit: int = 25, after: str | None = None, page: int = 1
    ) -> Page:
        if not (1 <= limit <= MAX_PAGE and 1 <= page <= 10**9 and len(search) <= MAX_SEARCH):
            raise InputError(
                f"a page counts from 1 and holds 1 to {MAX_PAGE:,} cases; "
                f"a search has {MAX_SEARCH} characters at most"
            )
        after = after and clean_text(after)
        return self.store.page(clean_text(search), after, limit, (page - 1) * limit)

    def update(
        self, case: Case | str, /, *, revision: int | None = None, **details: object
    ) -> Case:
        """Set details; a blank clears one.

        Given a `Case` or a `revision`, it raises `ConflictError` if one of those that it would
        change was changed since. Either way, the history keeps the value that was replaced.
        """
        wanted = read_details(details)

        def edit(latest: Case) -> Edit | None:
            old = latest.details
            edits = {
                name: (old.get(name), new) for name, new in wanted.items() if old.get(name) != new
            }
            check_untouched(latest, _seen(case, revision), edits)
            merged = {name: value for name, value in (old | wanted).items() if value is not None}
            _require_identity(merged)
            return Edit(replace(latest, details=merged), "updated", edits) if edits else None

        return change(self.store, _id(case), self.author, edit)

    def attach(
        self,
        case: Case | str,
        source: Source,
        *,
        name: str | None = None,
        mpp: float | None = None,
        row: str | None = None,
        sheet: str | None = None,
        columns: str | None = None,
        link: bool = False,
        progress: Progress = silent,
    ) -> Case:
        """Copy a slide, picture or cytology table into the case, as its last attachment.

        `source` may also be one aspirate's scores. `row` and `sheet` pick this patient from a table
        of many, and `columns` is as for `read_table`. With `link`, a slide stays where it is, and
        deleting the case leaves it there.
        """
        case_id = self.get(case).id
        with (
            examined(source, name, mpp, row, sheet, columns) as material,
            brought_in(self.store, case_id, material, link, progress) as edit,
        ):
            return change(self.store, case_id, self.author, edit)

    def detach(self, case: Case | str, number: int) -> Case:
        """Remove an attachment, with its copy and its finding."""

        def edit(latest: Case) -> Edit:
            gone = latest.attachment(number)
            kept = tuple(one for one in latest.attachments if one is not gone)
            return Edit(
                replace(latest, attachments=kept), "detached", {gone.label: (gone.name, None)}
            )

        return change(self.store, _id(case), self.author, edit)

    def relink(
        self, case: Case | str, number: int, path: str | os.PathLike[str], *, link: bool = True
    ) -> Case:
        """Point a linked slide that has moved to its new place, or without `link` copy it in.

        Its content must be the same. Its results and verdicts stay.
        """
        latest = self.get(case)
        with found_again(
            self.store, latest.id, latest.attachment(number), Path(path), link
        ) as edit:
            return change(self.store, latest.id, self.author, edit)

    @contextmanager
    def local_path(self, case: Case | str, number: int) -> Iterator[Path]:
        """An attachment's file, to open while the block runs. MongoDB's is fetched first."""
        attachment = self.get(case).attachment(number)
        with files.folder_of(self.store, _id(case), attachment) as folder:
            yield folder / next(iter(attachment.files.sizes))

    def assess(
        self,
        case: Case | str,
        *,
        mpp: float | None = None,
        again: bool = False,
        model: Any = None,
        ready: "SlideResult | None" = None,
        progress: Progress = silent,
    ) -> Case:
        """Analyse the attachments that have no result yet. Each finding is saved as it is made.

        `mpp` is for those whose files state no scale, and `model` for slides and pictures.
        `again` repeats earlier analyses too, except those that a review or a count rests on.
        `ready` is a result that is kept, and not made again, for the file and scale that it is of.
        """
        if ready:
            ready.provenance.model.require_decision("a case")
        latest = self.get(case)
        waiting = [one for one in latest.attachments if _is_due(one, again)]
        if not waiting and latest.run is None:
            return latest
        if any(one.kind != AttachmentKind.CYTOLOGY for one in waiting):
            model = findings.checked_model(model, mpp)
        record = partial(change, self.store, latest.id, self.author)
        with running.started() as run:
            record(partial(_start, run))
            try:
                for one in waiting:
                    progress(one.label, 0, 1)
                    with findings.analysed(
                        self.store, latest.id, one, mpp, model, progress, ready
                    ) as done:
                        kept = record(partial(_keep_finding, one, done))
                    for name, old in done.measures.items() if done in kept.attachments else ():
                        options: dict[str, Any] = old.options
                        self.measure(kept, one.number, name, progress=progress, **options)
            except BaseException:
                with suppress(LobuleError):
                    record(partial(_end, run, "analysis stopped"))
                raise
            return record(partial(_end, run, "assessed"))

    def slide_result(
        self, case: Case | str, number: int, *, reviewed: bool = True
    ) -> "SlideResult":
        """A slide's map. If `reviewed`, its regions and its decision follow the review."""
        case = case if isinstance(case, Case) else self.get(case)
        return findings.stored_result(self.store, case.id, case.attachment(number), reviewed)

    def measure(
        self,
        case: Case | str,
        number: int,
        analysis: str,
        *,
        within: Within = "tissue",
        progress: Progress = silent,
        **options: Any,
    ) -> Case:
        """Run a registered analysis, such as "cells", on a slide or picture that has been assessed.

        The `options` are that analysis's own. Tumour is the slide's, as it was reviewed.
        """
        latest = self.get(case)
        one = latest.attachment(number)
        return measuring.measure(
            self.store, latest.id, one, self.author, analysis, within, options, progress
        )

    def detections(self, case: Case | str, number: int, analysis: str) -> "Detections":
        """Each object that `measure` found with that analysis."""
        case = case if isinstance(case, Case) else self.get(case)
        one, mapped = case.attachment(number), self.slide_result(case, number, reviewed=False)
        return measuring.stored_layers(self.store, case.id, one, analysis, mapped)[0]

    def measure_cells(
        self,
        case: Case | str,
        number: int,
        *,
        within: Within = "tissue",
        model: Path | str | None = None,
        progress: Progress = silent,
    ) -> Case:
        """Find and measure the nuclei of a slide or picture that has been assessed."""
        return self.measure(case, number, "cells", within=within, progress=progress, model=model)

    def cells(self, case: Case | str, number: int) -> "Detections":
        """Each nucleus that `measure_cells` found."""
        return self.detections(case, number, "cells")

    def review(
        self,
        case: Case | str,
        number: int,
        verdicts: Mapping[int, Verdict | None],
        *,
        threshold: float | None = None,
        draw: Sequence[Sequence[float]] | None = None,
        revision: int | None = None,
    ) -> Case:
        """Accept or reject regions by id; None withdraws a verdict. The measurements follow.

        Another `threshold` makes other regions, so it withdraws all earlier verdicts. `draw` adds
        a region that was missed, by its corners in level-0 pixels; rejecting it erases it.
        """
        from lobule.cases.analysis.review import reviewed

        seen = _seen(case, revision)
        edit = partial(reviewed, self.store, number, verdicts, threshold, draw, seen)
        return change(self.store, _id(case), self.author, edit)

    def rescale(self, case: Case | str, number: int, mpp: float) -> Case:
        """Set a slide's microns per pixel, and drop what was found and judged at another scale."""
        from lobule.cases.analysis.review import rescaled

        return change(self.store, _id(case), self.author, partial(rescaled, number, mpp))

    def scale_the_unscaled(self, case: Case | str, mpp_of: Callable[[Path], float | None]) -> None:
        """Give its own scale to each slide or picture that is not analysed, and states none."""
        from lobule.slides.opening import usable_scale

        for one in self.get(case).attachments:
            if one.kind != AttachmentKind.CYTOLOGY and not one.is_analysed:
                with self.local_path(case, one.number) as path:
                    mpp = None if usable_scale(path) else mpp_of(path)
                if mpp:
                    self.rescale(case, one.number, mpp)

    def sign(
        self,
        case: Case | str,
        *,
        reason: str = "",
        revision: int | None = None,
        author: str | None = None,
    ) -> Case:
        """Freeze what the case says now, with who and when. A later signature is an amendment.

        Given a `Case` or a `revision`, it raises `ConflictError` if anything has changed since.
        """
        signer = self.author if author is None else _as_name(author)
        edit = partial(signing.signed, author=signer, reason=reason, seen=_seen(case, revision))
        return change(self.store, _id(case), signer, edit)

    def delete(self, case: Case | str) -> tuple[Path, ...]:
        """Remove the case, its history and its copies. Returns the linked files, which stay."""
        attachments: tuple[Attachment, ...] = ()
        with suppress(InputError):  # a damaged case can still be deleted
            attachments = self.get(case).attachments
        self.store.delete(_id(case))
        return tuple(Path(one.link, next(iter(one.files.sizes))) for one in attachments if one.link)

    def export(
        self,
        path: str | os.PathLike[str],
        cases: Iterable[Case | str] | None = None,
        progress: Progress = silent,
        left_out: Callable[[Reason], None] = _warn,
    ) -> int:
        """Write these cases, with history and files, as a ZIP archive.

        Without `cases` it holds all, with the kept tables and microscopes.
        `left_out` is told of each linked slide that has moved. Its case is exported without it.
        """
        if Path(path).suffix.lower() != ".zip":
            raise InputError(f"{Path(path).name}: an export's name must end in .zip")
        ids = [*(self.store.ids() if cases is None else dict.fromkeys(map(_id, cases)))]
        tables, scales = (
            (self.tables.list(), self.microscopes.list()) if cases is None else ((), ())
        )
        if not (ids or tables or scales):
            template = "there is nothing to export from {store}"
            raise InputError(because("empty_store", template, store=self.store.where))
        with archive.writing(Path(path)) as export:
            for done, case_id in enumerate(ids):
                progress("Exporting cases", done, len(ids))
                archive.write_case(export, self.store, self.store.get(case_id), left_out)
            for table in tables:
                archive.write_table(export, self.tables, table)
            if scales:
                archive.write_microscopes(export, scales)
        return len(ids)

    def import_(
        self, path: str | os.PathLike[str], progress: Progress = silent
    ) -> archive.Imported:
        imported = archive.read_archive(
            self.store, self.tables, self.microscopes, Path(path), progress
        )
        renew_all(self.store)
        return imported


def _is_due(one: Attachment, again: bool) -> bool:
    is_built_on = one.is_reviewed or any(m.within == "tumour" for m in one.measures.values())
    return not one.is_analysed or (again and not is_built_on)


def _require_identity(details: Mapping[str, str]) -> None:
    if "name" not in details and "patient_id" not in details:
        raise FieldError("name", "a case needs a name or a patient number")


def _start(run: OpenAnalysis, case: Case) -> Edit:
    if running.state(case) == "running":
        raise ConflictError(f"case {case.id} is already being analysed")
    action = "analysis started again after an interruption" if case.run else "analysis started"
    return Edit(replace(case, run=run), action)


def _keep_finding(before: Attachment, after: Attachment, case: Case) -> Edit | None:
    """Unless the attachment was removed, or reviewed, while it was being analysed."""
    if before not in case.attachments:
        return None
    edits = {
        after.label: (describe_finding(before) if before.finding else None, describe_finding(after))
    }
    return Edit(with_attachment(case, after), "analysed", dict(edits))


def _end(run: OpenAnalysis, action: str, case: Case) -> Edit | None:
    return Edit(replace(case, run=None), action) if case.run == run else None
