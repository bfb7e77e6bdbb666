"""Telling slides apart by content, in a time that does not grow with their size."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lobule.core.files import file_sha256

WHOLE_FILE_BYTES = 32 << 20
_END_BYTES = 1 << 20
_SAMPLES = 256
_SAMPLE_BYTES = 16 << 10


@dataclass(frozen=True)
class Fingerprint:
    sha256: str
    covers: str
    size_bytes: int


def fingerprint(files: Sequence[Path]) -> Fingerprint:
    """For one file of up to 32 MiB, its plain SHA-256. Names and dates play no part."""
    sizes = [file.stat().st_size for file in files]
    digests = sorted(_digest(file, size) for file, size in zip(files, sizes, strict=True))
    covers = "every byte"
    if max(sizes) > WHOLE_FILE_BYTES:
        covers = f"the length, first and last MiB and {_SAMPLES} evenly spaced 16 KiB samples"
    if len(files) == 1:
        return Fingerprint(digests[0], covers, sizes[0])
    joined = hashlib.sha256("".join(digests).encode()).hexdigest()
    return Fingerprint(joined, f"{covers} of each of {len(files)} files", sum(sizes))


def _digest(path: Path, size: int) -> str:
    if size <= WHOLE_FILE_BYTES:
        return file_sha256(path)
    spans = [(size * n // _SAMPLES, _SAMPLE_BYTES) for n in range(_SAMPLES)]
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start, length in ((0, _END_BYTES), *spans, (size - _END_BYTES, _END_BYTES)):
            file.seek(start)
            digest.update(file.read(length))
    return digest.hexdigest()
