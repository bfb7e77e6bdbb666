"""Cases with their history and files as one ZIP archive, to move them between stores.

lobule.json                  {"format": "lobule-cases", "format_version": 2}
cases/CASE.json              one case
files/CASE/BUNDLE/NAME       its files
tables/TABLE/table.json      a kept table's record, and beside it its content
microscopes.json             the kept scales
"""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import msgspec

from lobule.cases.attachment import Attachment
from lobule.cases.case import Case, Change, ConflictError
from lobule.cases.details import read_details
from lobule.cases.differences import Version
from lobule.cases.renewal import RENEWED
from lobule.cases.store import microscopes
from lobule.cases.store.base import CHUNK_BYTES, Store, chunks_of
from lobule.cases.store.case_format import MAX_CASE_BYTES, decode, encode
from lobule.cases.store.files import LostFileError, kept_if_recorded, linked_folder
from lobule.cases.store.kept_tables import CONTENT, RECORD, KeptTable, KeptTables, read_record
from lobule.cases.store.microscopes import Microscope, Microscopes
from lobule.clinical import FORMS
from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.core.outputs import Output
from lobule.core.progress import Progress
from lobule.core.reasons import Reason, because
from lobule.core.versioned import Format

MAX_INFLATION = 200
_MANIFEST, _MICROSCOPES = "lobule.json", "microscopes.json"
_BATCH = 200  # cases without files that share one write


@dataclass(frozen=True)
class _Manifest:
    format: str
    format_version: int


_FORMAT = Format(_Manifest, [dict])  # version 2 only adds kept tables and microscopes


@dataclass(frozen=True)
class Imported:
    """What an import did, by id. A case changed in both places is in `conflicts`, and stays."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    """The kept tables that were added."""
    microscopes: list[str] = field(default_factory=list)
    """The names of those that were added."""


def write_archive(
    store: Store,
    tables: KeptTables,
    scales: Microscopes,
    path: Path,
    ids: Sequence[str] | None,
    progress: Progress,
    left_out: Callable[[Reason], None],
) -> int:
    """Without `ids`, it holds every case, kept table and microscope. Returns how many cases."""
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path.name}: an export's name must end in .zip")
    kept, known = (tables.list(), scales.list()) if ids is None else ((), ())
    ids = [*store.ids()] if ids is None else ids
    if not (ids or kept or known):
        template = "there is nothing to export from {store}"
        raise InputError(because("empty_store", template, store=store.where))
    with _writing(path) as archive:
        for done, case_id in enumerate(ids):
            progress("Exporting cases", done, len(ids))
            _write_case(archive, store, store.get(case_id), left_out)
        for table in kept:
            _write_table(archive, tables, table)
        if known:
            archive.writestr(_MICROSCOPES, microscopes.encode(known))
    return len(ids)


@contextmanager
def _writing(path: Path) -> Iterator[zipfile.ZipFile]:
    output = Output(path, "export of cases")
    with output.writing() as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest("lobule-cases", _FORMAT.version)))
        yield archive


def _add(archive: zipfile.ZipFile, name: str, file: IO[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as entry:
        shutil.copyfileobj(file, entry, CHUNK_BYTES)


def _write_case(
    archive: zipfile.ZipFile, store: Store, case: Case, left_out: Callable[[Reason], None]
) -> None:
    def with_its_files(one: Attachment) -> Attachment:
        try:
            folder = linked_folder(case.id, one)
        except LostFileError as error:
            left_out(error.reason)
            return replace(one, lost=True)
        for name in one.files.sizes:
            with (folder / name).open("rb") as file:
                _add(archive, f"files/{case.id}/{one.files.id}/{name}", file)
        return one

    for bundle in case.bundles:
        for name in bundle.sizes:
            with store.open_file(case.id, bundle.id, name) as file:
                _add(archive, f"files/{case.id}/{bundle.id}/{name}", file)
    attachments = tuple(
        one if one.link is None else with_its_files(one) for one in case.attachments
    )
    archive.writestr(
        f"cases/{case.id}.json", encode(_unlinked(replace(case, attachments=attachments)))
    )


def _write_table(archive: zipfile.ZipFile, tables: KeptTables, table: KeptTable) -> None:
    with tables.content(table.id).open("rb") as file:
        _add(archive, f"tables/{table.id}/{CONTENT}", file)
    archive.writestr(f"tables/{table.id}/{RECORD}", msgspec.json.encode(table))


def _unlinked(case: Case) -> Case:
    """An archive holds every file itself, and may not point at one on the reader's machine."""
    return replace(case, attachments=tuple(replace(one, link=None) for one in case.attachments))


def read_archive(
    store: Store, tables: KeptTables, scales: Microscopes, path: Path, progress: Progress
) -> Imported:
    try:
        with zipfile.ZipFile(existing(path)) as archive:
            _FORMAT.read(_small(archive, _MANIFEST), path.name)
            entries = archive.namelist()
            names = [n for n in entries if n.startswith("cases/") and n.endswith(".json")]
            for name in names:  # nothing is written unless all of it makes sense
                _check(archive, decode(_small(archive, name)))
            records = (n for n in entries if n.startswith("tables/") and n.endswith(RECORD))
            kept = {
                (table := read_record(_small(archive, name))): _entry(
                    archive, f"tables/{table.id}/{CONTENT}"
                )
                for name in records
            }
            brought: tuple[Microscope, ...] = ()
            if _MICROSCOPES in entries:
                brought = microscopes.decode(_small(archive, _MICROSCOPES), path.name)
            for one in brought:
                one.check()
            result = _merge(store, archive, names, progress)
            result.microscopes.extend(one.name for one in brought if scales.restore(one))
            for table, entry in kept.items():
                if table.id not in tables:
                    with archive.open(entry) as content:
                        tables.restore(table, content)
                    result.tables.append(table.id)
            return result
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
        raise InputError(f"{path.name} is damaged, or is not an export of cases") from error


def _entry(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    entry = archive.getinfo(name)
    if entry.file_size > MAX_INFLATION * entry.compress_size + CHUNK_BYTES:
        raise zipfile.BadZipFile
    return entry


def _small(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_CASE_BYTES:
        raise zipfile.BadZipFile
    return archive.read(name)


def _check(archive: zipfile.ZipFile, case: Case) -> None:
    signed = (signature for one in case.specimens for signature in one.signatures)
    versions: list[Version] = [*case.parts, *signed]
    for version in versions:
        details, assessment = version.details, version.assessment
        results = assessment.calculations.values()
        calculators = {*assessment.withheld, *(one.calculator for one in results)}
        offers = (*assessment.offers, *assessment.origins.values())
        if any(read_details({one.name: one.value}) != {one.name: one.value} for one in offers):
            raise zipfile.BadZipFile
        if read_details(details) != details or not calculators <= FORMS.keys():
            raise zipfile.BadZipFile
    for bundle in _unlinked(case).bundles:
        for name, size in bundle.sizes.items():
            if _entry(archive, f"files/{case.id}/{bundle.id}/{name}").file_size != size:
                raise zipfile.BadZipFile


def _continues(later: Case, earlier: Case) -> bool:
    def by_people(case: Case) -> list[Change]:
        """Each store renews its own copy of a case."""
        return [change for change in case.changes if change.action != RENEWED]

    history = by_people(earlier)
    return by_people(later)[: len(history)] == history


def _merge(
    store: Store, archive: zipfile.ZipFile, names: list[str], progress: Progress
) -> Imported:
    result, waiting = Imported(), []
    for done, name in enumerate(names):
        progress("Importing cases", done, len(names))
        case = _unlinked(decode(_small(archive, name)))
        ours = store.find(case.id)
        if ours is None:
            result.added.append(case.id)
            if case.bundles:
                _bring_in(store, archive, case, None)
            else:
                waiting.append(case)
        elif _continues(ours, case):
            result.unchanged.append(case.id)
        elif _continues(case, ours):
            _bring_in(store, archive, case, ours)
            result.updated.append(case.id)
        else:
            result.conflicts.append(case.id)
        if waiting and (len(waiting) == _BATCH or done == len(names) - 1):
            store.insert(waiting)
            waiting.clear()
    return result


def _bring_in(store: Store, archive: zipfile.ZipFile, case: Case, ours: Case | None) -> None:
    if ours:  # a slide that the export lacks may still be here
        here = {one.files.id: one for one in ours.attachments}
        attachments = (
            replace(one, link=our.link, lost=our.lost)
            if one.lost and (our := here.get(one.files.id))
            else one
            for one in case.attachments
        )
        case = replace(case, attachments=tuple(attachments))
    held = ours.bundles if ours else []
    fresh = [bundle for bundle in case.bundles if bundle not in held]
    with kept_if_recorded(store, case.id, held + fresh):
        for bundle in fresh:
            store.drop_files(case.id, bundle.id)  # what an import that was killed left behind
            for name in bundle.sizes:
                with archive.open(f"files/{case.id}/{bundle.id}/{name}") as entry:
                    store.put_file(case.id, bundle.id, name, chunks_of(entry))
        if ours is None:
            store.insert([case])
        elif not store.replace(case, ours.revision):
            raise ConflictError(f"case {case.id} was changed during the import: import again")
