"""Writing the folder of one slide's result, whatever the analysis."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

import msgspec

from lobule.core.files import file_sha256, mode_for
from lobule.core.outputs import Output
from lobule.tumour.provenance import SlideRecord
from lobule.tumour.result_files import ResultKind

Content = bytes | Iterable[bytes] | Callable[[Path], object]
"""A file's bytes, whole or in pieces, or a function that fills the empty file at a path."""
_COMPARED_BYTES = 1 << 20


class Origin(Protocol):
    @property
    def lobule_version(self) -> str: ...
    @property
    def slide(self) -> SlideRecord: ...


class Stored(Protocol):
    """What the record of every kind of result holds."""

    @property
    def provenance(self) -> Origin: ...
    @property
    def files(self) -> Mapping[str, str]:
        """The SHA-256 of each of the folder's other files."""


def write_result(
    folder: Path,
    kind: ResultKind,
    read: Callable[[Path], Stored],
    record: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
    contents: Mapping[str, Content] | Iterable[tuple[str, Content]],
    slide: Path,
) -> None:
    """Nothing in `folder` changes until every new file has been written.

    Only an earlier result's unchanged files are replaced; `read` gives that result's record.
    Files may come one by one, with a function that gives the record once they are written.
    """
    # An existing folder may hold the user's own files, so it is filled and never replaced.
    exists = folder.is_dir()
    scratch = (folder if exists else folder.parent) / f".partial-{secrets.token_hex(6)}"
    try:
        scratch.mkdir(parents=True)
        mode = mode_for(folder / kind.record_file, [slide] if slide.exists() else [])
        files = contents.items() if isinstance(contents, Mapping) else contents
        digests = {name: _write(scratch / name, each, mode) for name, each in files}
        record = record() if callable(record) else record
        text = msgspec.json.format(msgspec.json.encode({**record, "files": digests})) + b"\n"
        _write(scratch / kind.record_file, text, mode)
        if exists:
            for name in (kind.record_file, *_replaceable(folder, scratch, kind, read)):
                (folder / name).unlink(missing_ok=True)
            for name in (*digests, kind.record_file):
                (scratch / name).replace(folder / name)
        else:
            scratch.rename(folder)
    except OSError as error:
        error.filename = str(folder)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write(path: Path, content: Content, mode: int) -> str:
    path.touch(mode)
    if callable(content):
        content(path)
    else:
        with path.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return file_sha256(path)


def _replaceable(
    folder: Path, new: Path, kind: ResultKind, read: Callable[[Path], Stored]
) -> list[str]:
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

    earlier = read(folder).files if holds_more(kind.record_file) else {}
    names = {*(file.name for file in new.iterdir()), *filter(kind.owns, earlier)}
    outdated = sorted(names - {kind.record_file})
    for name in filter(holds_more, outdated):
        Output(folder / name, "result", recorded_sha256=earlier.get(name))
    return outdated
