"""Telling slides apart by content.

Reading all of a large slide takes longer than mapping it, so a result holds a checksum of
samples. That proves nothing alone: it counts only beside a stamp, which shows that the file
system has seen no write to the file since.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lobule.core.files import file_sha256, write_whole

WHOLE_FILE_BYTES = 32 << 20
_END_BYTES = 1 << 20
_SAMPLES = 256
_SAMPLE_BYTES = 16 << 10
_EVERY_BYTE = "every byte"


@dataclass(frozen=True)
class Fingerprint:
    sha256: str
    covers: str
    size_bytes: int


def fingerprint(files: Sequence[Path]) -> Fingerprint:
    """The checksum of a slide's files, which only samples the large ones.

    For one file of up to 32 MiB, its plain SHA-256. Names and dates play no part.
    """
    sizes = [file.stat().st_size for file in files]
    covers = _EVERY_BYTE
    if max(sizes) > WHOLE_FILE_BYTES:
        covers = f"the length, first and last MiB and {_SAMPLES} evenly spaced 16 KiB samples"
    if len(files) > 1:
        covers += f" of each of {len(files)} files"
    return Fingerprint(_joined(list(map(_sampled, files, sizes))), covers, sum(sizes))


def is_complete(covers: str) -> bool:
    """Whether a fingerprint with this `covers` is of every byte."""
    return covers.startswith(_EVERY_BYTE)


def stamp(files: Sequence[Path]) -> str | None:
    """A checksum of the sizes, times and inodes of the files that a fingerprint only samples.

    Any write, copy or replacement changes it. It is None if no file is that large.
    """
    marks = sorted(
        (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
        for s in map(Path.stat, files)
        if s.st_size > WHOLE_FILE_BYTES
    )
    return hashlib.sha256(repr(marks).encode()).hexdigest() if marks else None


def whole_sha256(files: Sequence[Path]) -> str:
    """The checksum of every byte. A large file is read again only when its stamp has changed."""
    return _joined([_whole(file) for file in files])


def has_checksum(files: Sequence[Path], sha256: str) -> bool:
    """Whether the files are those that had this checksum.

    `sha256` is of every byte or, in a case of format version 1, of samples.
    """
    return sha256 == fingerprint(files).sha256 or sha256 == whole_sha256(files)


def _joined(digests: list[str]) -> str:
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()


def _sampled(path: Path, size: int) -> str:
    if size <= WHOLE_FILE_BYTES:
        return file_sha256(path)
    spans = [(size * n // _SAMPLES, _SAMPLE_BYTES) for n in range(_SAMPLES)]
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start, length in ((0, _END_BYTES), *spans, (size - _END_BYTES, _END_BYTES)):
            file.seek(start)
            digest.update(file.read(length))
    return digest.hexdigest()


def _whole(path: Path) -> str:
    if (before := stamp([path])) is None:
        return file_sha256(path)
    import platformdirs

    name = hashlib.sha256(before.encode() + bytes(path.resolve())).hexdigest()
    known = platformdirs.user_cache_path("lobule", appauthor=False) / "checksums" / name
    with suppress(OSError):
        return known.read_text()
    sha256 = file_sha256(path)
    if stamp([path]) == before:
        with suppress(OSError):
            write_whole(known, sha256)
    return sha256
