"""Which DICOM files make up one slide. OpenSlide finds them too, but does not say."""

import re
from pathlib import Path

_HEADER_BYTES = 32_768
# Series Instance UID (0020,000E). One that only refers to another series ends its group.
_SERIES = re.compile(rb"\x20\x00\x0e\x00UI..([0-9.]+)\x00?\x20\x00", re.DOTALL)


def series_of(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
    except OSError:
        return None
    found = _SERIES.search(header) if header[128:132] == b"DICM" else None
    return found[1] if found else None


def series_files(path: Path) -> tuple[Path, ...]:
    if (series := series_of(path)) is None:
        return (path,)
    return tuple(f for f in sorted(path.parent.iterdir()) if f.is_file() and series_of(f) == series)
