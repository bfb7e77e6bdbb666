"""The folder of one slide's result: which files are its own, and reading and writing it."""

import hashlib
import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from lobule.core.errors import InputError, MissingFileError
from lobule.core.files import file_sha256, mode_for
from lobule.core.outputs import Output
from lobule.core.reasons import because
from lobule.core.versioned import Format
from lobule.results.provenance import Provenance

Content = bytes | Iterable[bytes] | Callable[[Path], object]
"""A file's bytes, whole or in pieces, or a function that fills the empty file at a path."""

OVERLAY_FILE = "overlay.png"
_COMPARED_BYTES = 1 << 20


class Stored(Protocol):
    """What the record of every result holds."""

    @property
    def provenance(self) -> Provenance[Any]: ...

    @property
    def files(self) -> Mapping[str, str]:
        """The SHA-256 of each of the folder's other files."""


StoredT = TypeVar("StoredT", bound=Stored)


@dataclass(frozen=True)
class StoredRecord:
    """A record that is read for its provenance and its files alone."""

    provenance: Provenance[Any]
    files: dict[str, str]


@dataclass(frozen=True)
class Layout(Generic[StoredT]):
    """The files of one analysis's result, in a folder that may also hold the user's own."""

    analysis: str
    format: Format[StoredT]
    record_file: str
    """A folder counts as finished when, and only when, it holds this."""
    data_file: str
    """A file that every such result has, and no folder of a user's is likely to."""
    others: str
    """A pattern for the names of the rest, but for the overlay."""
    editable: tuple[str, ...] = ()
    """Files that a user may change, without the slide being analysed again."""

    def owns(self, name: str) -> bool:
        is_fixed = name in (self.record_file, self.data_file, OVERLAY_FILE)
        return is_fixed or bool(re.fullmatch(self.others, name))

    def is_among(self, names: Collection[str]) -> bool:
        """Whether a folder with these files holds such a result, even one that lost a file."""
        return len({self.record_file, self.data_file, OVERLAY_FILE}.intersection(names)) >= 2

    def read(self, folder: Path) -> StoredT:
        """The record of a finished result, brought up to today's format."""
        path = folder / self.record_file
        if not path.is_file():
            template = "{folder} holds no finished result of lobule {analysis}"
            values = {"folder": str(folder), "analysis": self.analysis}
            raise MissingFileError(because("missing_file", template, **values))
        return self.format.read(path.read_bytes(), str(path))


def unchanged(folder: Path, name: str, stored: Stored) -> Path:
    """One of a result's files, which must be the one that its record names."""
    path = folder / name
    if not path.is_file() or file_sha256(path) != stored.files.get(name):
        raise InputError(f"{path} is missing or damaged, or belongs to another result")
    return path


def folder_key(folder: Path) -> str:
    """Some file systems ignore letter case and how accents are coded, and results get copied."""
    return unicodedata.normalize("NFD", folder.name).casefold()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs from filling a folder between a check of it and a save."""
    from filelock import FileLock

    name = hashlib.sha256(os.fsencode(folder_key(folder))).hexdigest()[:12]
    lock = folder.with_name(f".lock-{name}")
    with FileLock(lock):
        try:
            yield
        finally:
            # Safe while it is held: a waiter that locks a deleted file tries again.
            with suppress(OSError):
                lock.unlink()


def write_result(
    folder: Path,
    layout: Layout[Any],
    record: Callable[[], Mapping[str, Any]],
    files: Iterable[tuple[str, Content]],
    slide: Path,
) -> None:
    """Write all files under a hidden name, and only then move them into `folder`.

    Only an earlier result's unchanged files are replaced. `record` is called once the files are
    written. No more people can read them than can read `slide`.
    """
    # An existing folder may hold the user's own files, so it is filled and never replaced.
    exists = folder.is_dir()
    scratch = (folder if exists else folder.parent) / f".partial-{secrets.token_hex(6)}"
    try:
        scratch.mkdir(parents=True)
        mode = mode_for(folder / layout.record_file, [slide] if slide.exists() else [])
        digests = {name: write_file(scratch / name, content, mode) for name, content in files}
        text = msgspec.json.format(msgspec.json.encode({**record(), "files": digests})) + b"\n"
        write_file(scratch / layout.record_file, text, mode)
        if exists:
            for name in (layout.record_file, *_replaceable(folder, scratch, layout)):
                (folder / name).unlink(missing_ok=True)
            for name in (*digests, layout.record_file):
                (scratch / name).replace(folder / name)
        else:
            scratch.rename(folder)
    except OSError as error:
        error.filename = str(folder)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_file(path: Path, content: Content, mode: int = 0o600) -> str:
    """Create a file with this content, and return its SHA-256."""
    path.touch(mode)
    if callable(content):
        content(path)
    else:
        with path.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return file_sha256(path)


def _replaceable(folder: Path, new: Path, layout: Layout[Any]) -> list[str]:
    """The earlier result's files. Any other file that is in the way stops the save."""

    def holds_more(name: str) -> bool:
        """Replacing a copy of the new file, even one that was cut short, loses nothing."""
        if not (folder / name).is_file():
            return (folder / name).exists()
        if not (new / name).exists():
            return (folder / name).stat().st_size > 0
        with (folder / name).open("rb") as old, (new / name).open("rb") as fresh:
            pieces = iter(lambda: old.read(_COMPARED_BYTES), b"")
            return any(piece != fresh.read(len(piece)) for piece in pieces)

    earlier = layout.read(folder).files if holds_more(layout.record_file) else {}
    names = {*(file.name for file in new.iterdir()), *filter(layout.owns, earlier)}
    outdated = sorted(names - {layout.record_file})
    for name in filter(holds_more, outdated):
        Output(folder / name, "result", recorded_sha256=earlier.get(name))
    return outdated
