"""Keeping cases: the verbs behind `lobule case`, the web page and the desktop window."""

import getpass
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lobule.cases import archive, recording, signing
from lobule.cases.analysis import assessing, findings, measuring
from lobule.cases.attachment import Attachment, Verdict, Within
from lobule.cases.attachments import attaching
from lobule.cases.attachments.intake import Source, examined
from lobule.cases.attachments.labels import labels_in_name, read_labels, relabelled
from lobule.cases.case import Case, named_by
from lobule.cases.changes import Edit, Editor, applied
from lobule.cases.details import clean_text, one_line, read_details
from lobule.cases.renewal import renew_all
from lobule.cases.specimen import Offer
from lobule.cases.store import files
from lobule.cases.store.address import open_store, place_beside
from lobule.cases.store.base import Page, Store
from lobule.cases.store.kept_tables import KeptTables
from lobule.cases.store.locks import clear_scratch
from lobule.cases.store.microscopes import Microscopes
from lobule.cases.store.models import KeptModels
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason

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
    return named_by(case)[0]


def _number(case: Case | str) -> int | None:
    return named_by(case)[1]


def _as_named(case: Case | str, whole: Case) -> Case:
    """The specimen that `case` names, or else the whole case."""
    return whole if (number := _number(case)) is None else whole.specimen(number)


def _as_name(author: str) -> str:
    return one_line(author)[:200]


def _seen(case: Case | str, revision: int | None) -> int | None:
    return case.revision if revision is None and isinstance(case, Case) else revision


class Cases:
    """The cases of one store, and all that can be done to them.

    Safe to share between threads. A case is named by its id, or by a `Case` read earlier. One of
    its specimens is named as in "7K3M9-QXA2B-2", or by `case.specimen(2)`, and is then what comes
    back. A case with only one specimen stands for that one.
    """

    def __init__(self, store: Store, author: str) -> None:
        self.store, self.author = store, _as_name(author)
        self.tables = KeptTables(place_beside(store, "tables"))
        self.microscopes = Microscopes(place_beside(store, "microscopes.json"))
        self.models = KeptModels(place_beside(store, "models"))
        self._warn: Callable[[Reason], None] = _warn

    def warning(self, warn: Callable[[Reason], None]) -> Self:
        """The same cases, where `warn` is told before a signed specimen changes.

        It stops the change by raising. Without it, Python's own warning is given.
        """
        same = copy(self)
        same._warn = warn
        return same

    def warn_if_signed(self, case: Case | str) -> None:
        """Give the warning now, ahead of a change to this specimen that takes long."""
        latest = self.get(case)
        self._editor.warn_of([latest.only.number], latest)

    @property
    def _editor(self) -> Editor:
        return Editor(self.store, self.author, self._warn)

    def _change(self, case: Case | str, edit: Callable[[Case], Edit | None]) -> Case:
        return _as_named(case, self._editor.change(_id(case), edit))

    def _change_attachment(
        self, case: Case | str, number: int, edit: Callable[[Case], Edit | None]
    ) -> Case:
        """A specimen that is named must be the attachment's own."""
        self.get(case).attachment(number)
        return self._change(case, edit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def add(self, /, **details: object) -> Case:
        """Start a case, with its first specimen."""
        case = recording.new_case(details, self.author)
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
        case = recording.new_case(details, self.author)
        with (
            examined(source, name, mpp) as material,
            attaching.brought_in(self.store, case, material, {}, link, silent) as edit,
        ):
            case = applied(case, edit(case), self.author)
            self.store.insert([case])
        return case

    def add_specimen(self, case: Case | str, /, **details: object) -> Case:
        """Add a specimen to a case, such as the excision after a core. Returns that specimen."""
        edit = partial(recording.with_new_specimen, read_details(details))
        return self._editor.change(_id(case), edit).parts[-1]

    def remove_specimen(self, case: Case | str) -> Case:
        """Remove a specimen that has no attachment, and was never signed. Returns the case."""
        return self._editor.change(_id(case), partial(recording.without_specimen, _number(case)))

    def get(self, case: Case | str) -> Case:
        return _as_named(case, self.store.get(_id(case)))

    def list(
        self,
        search: str = "",
        *,
        unsigned: bool = False,
        limit: int = 25,
        after: str | None = None,
        page: int = 1,
    ) -> Page:
        """Cases, newest first. `unsigned` keeps those with a specimen that awaits a signature."""
        if not (1 <= limit <= MAX_PAGE and 1 <= page <= 10**9 and len(search) <= MAX_SEARCH):
            raise InputError(
                f"a page counts from 1 and holds 1 to {MAX_PAGE:,} cases; "
                f"a search has {MAX_SEARCH} characters at most"
            )
        after = after and clean_text(after)
        return self.store.page(clean_text(search), after, limit, (page - 1) * limit, unsigned)

    def update(
        self, case: Case | str, /, *, revision: int | None = None, **details: object
    ) -> Case:
        """Set details; a blank clears one.

        Given a `Case` or a `revision`, it raises `ConflictError` if one of those that it would
        change was changed since. Either way, the history keeps the value that was replaced.
        """
        wanted, seen = read_details(details), _seen(case, revision)
        return self._change(case, partial(recording.updated, _number(case), wanted, seen))

    def accept(self, case: Case | str, *offers: Offer | str) -> Case:
        """Make facts of these of `assessment.offers`, each given itself or by name, as "ki67"."""
        return self._change(case, partial(recording.with_accepted, _number(case), offers))

    def attach(
        self,
        case: Case | str,
        source: Source,
        *,
        name: str | None = None,
        block: str | None = None,
        stain: str | None = None,
        role: str | None = None,
        mpp: float | None = None,
        row: str | None = None,
        sheet: str | None = None,
        columns: str | None = None,
        link: bool = False,
        progress: Progress = silent,
    ) -> Case:
        """Copy a slide, picture or cytology table into the case, as its last attachment.

        `source` may also be one aspirate's scores, or a folder of slides. A slide's `block`,
        `stain` and `role` are read from its name, unless they are given. `row` and `sheet` pick
        this patient from a table of many, and `columns` is as for `read_table`. With `link`, a
        slide stays where it is, and deleting the case leaves it there.
        """
        part, given = recording.chosen(self.get(case), None), read_labels(block, stain, role)
        self.warn_if_signed(part)
        quiet = self.warning(lambda _: None) if part.is_signed else self
        for one, own_name, own_mpp in attaching.each_in(source, name, mpp, self.get(part.id)):
            with examined(one, own_name, own_mpp, row, sheet, columns) as material:
                labels = {**(labels_in_name(material.name) if material.is_tissue else {}), **given}
                with attaching.brought_in(
                    self.store, part, material, labels, link, progress
                ) as edit:
                    quiet._change(case, edit)
        return self.get(case)

    def label(
        self,
        case: Case | str,
        number: int,
        *,
        block: str | None = None,
        stain: str | None = None,
        role: str | None = None,
        specimen: int | None = None,
    ) -> Case:
        """Set a slide's block, stain or role, or move an attachment to another `specimen`.

        Its results and verdicts go if it now gets another analysis, or none.
        """
        edit = partial(relabelled, number, read_labels(block, stain, role), specimen)
        return self._change_attachment(case, number, edit)

    def detach(self, case: Case | str, number: int) -> Case:
        """Remove an attachment, with its copy and its finding."""
        return self._change_attachment(case, number, partial(attaching.detached, number))

    def relink(
        self, case: Case | str, number: int, path: str | os.PathLike[str], *, link: bool = True
    ) -> Case:
        """Point a linked slide that has moved to its new place, or without `link` copy it in.

        Its content must be the same. Its results and verdicts stay.
        """
        latest = self.get(case)
        with attaching.found_again(
            self.store, latest.id, latest.attachment(number), Path(path), link
        ) as edit:
            return self._change(case, edit)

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
        """Give each attachment that has no result yet the analysis that fits its stain.

        Of several specimens it takes all that are not signed, unless one is named.
        `mpp` is for files that state no scale, and `model` is for the map of tumour on H&E:
        by default the one that was chosen in the workbench, or else the shipped one.
        `again` repeats earlier analyses too, except those that a review or a count rests on.
        `ready` is a result that is kept, and not made again, for the file and scale that it is of.
        """
        request = assessing.Request(mpp, again, model or self.models.in_use(), ready, progress)
        return _as_named(case, assessing.assess(self._editor, self.get(case), request))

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
        one = self.get(case).attachment(number)
        whole = measuring.measure(self._editor, _id(case), one, analysis, within, options, progress)
        return _as_named(case, whole)

    def detections(self, case: Case | str, number: int, analysis: str) -> "Detections":
        """Each object that `measure` found with that analysis."""
        from lobule.cases.analysis.scoring import as_reviewed

        case = case if isinstance(case, Case) else self.get(case)
        one = case.attachment(number)
        found, _ = measuring.stored_layers(self.store, case.id, one, analysis)
        return as_reviewed(found, one.measures[analysis])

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
        return self._change_attachment(case, number, edit)

    def rescore(
        self,
        case: Case | str,
        number: int,
        *,
        positive_from: float | None = None,
        count: Sequence[tuple[float, float]] | None = None,
        leave_out: Sequence[tuple[float, float]] | None = None,
        erase: int | None = None,
        revision: int | None = None,
    ) -> Case:
        """Move an immunostain's limit of positivity, or outline what to count or to leave out.

        An outline is its corners in level-0 pixels, and `erase` is the number of one, from 1.
        The figures and the offered value follow, without running the network again.
        """
        from lobule.cases.analysis.scoring import ScoreChange, rescored

        change = ScoreChange(
            positive_from=positive_from, count=count, leave_out=leave_out, erase=erase
        )
        edit = partial(rescored, self.store, number, change, _seen(case, revision))
        return self._change_attachment(case, number, edit)

    def rescale(self, case: Case | str, number: int, mpp: float) -> Case:
        """Set a slide's microns per pixel, and drop what was found and judged at another scale."""
        from lobule.cases.analysis.review import rescaled

        return self._change_attachment(case, number, partial(rescaled, number, mpp))

    def scale_the_unscaled(self, case: Case | str, mpp_of: Callable[[Path], float | None]) -> None:
        """Give its own scale to each slide or picture that is not analysed, and states none."""
        from lobule.slides.opening import usable_scale

        for one in assessing.due(self.get(case), again=False):
            if one.is_tissue:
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
        """Freeze what a specimen says now. A later signature is an amendment, with its `reason`.

        Given a `Case` or a `revision`, it raises `ConflictError` if anything has changed since.
        """
        signer = self.author if author is None else _as_name(author)
        seen = _seen(case, revision)
        edit = partial(signing.signed, self.store, _number(case), signer, reason, seen)
        return _as_named(case, replace(self._editor, author=signer).change(_id(case), edit))

    def delete(self, case: Case | str) -> tuple[Path, ...]:
        """Remove the case, its history and its copies. Returns the linked files, which stay."""
        if _number(case) is not None:
            raise InputError(f"that names one specimen: the whole case is {_id(case)}")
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
        ids = None if cases is None else [*dict.fromkeys(map(_id, cases))]
        kept = (self.store, self.tables, self.microscopes)
        return archive.write_archive(*kept, Path(path), ids, progress, left_out)

    def import_(
        self, path: str | os.PathLike[str], progress: Progress = silent
    ) -> archive.Imported:
        imported = archive.read_archive(
            self.store, self.tables, self.microscopes, Path(path), progress
        )
        renew_all(self.store)
        return imported
