"""A result's folder. It counts as finished when, and only when, it holds `result.json`."""

import hashlib
import io
import os
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from lobule.core.errors import InputError
from lobule.slides.opening import RESULT_FILE
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.provenance import Provenance

RESULT_VERSION = 1
_MAP_FILE = "map.npz"
_THUMBNAIL_FILE = "thumbnail.jpg"
_MAP_ARRAYS = ("values", "status", "x_edges", "y_edges")

encode = msgspec.json.encode
as_plain = msgspec.to_builtins


@dataclass(frozen=True)
class _Versioned:
    format_version: int


@dataclass(frozen=True)
class StoredResult:
    """The parts of `result.json` that do not follow from the map."""

    reason: str
    threshold: float
    dropped_regions: tuple[int, ...]
    provenance: Provenance
    files: dict[str, str]
    """The SHA-256 of each of the folder's other files."""


def write_result(
    folder: Path,
    record: Mapping[str, Any],
    cells: ProbabilityMap,
    thumbnail: Image.Image,
    exports: Mapping[str, bytes],
) -> None:
    arrays, picture = io.BytesIO(), io.BytesIO()
    np.savez_compressed(arrays, **{name: getattr(cells, name) for name in _MAP_ARRAYS})
    thumbnail.save(picture, "JPEG", quality=90)
    files = {**exports, _MAP_FILE: arrays.getvalue(), _THUMBNAIL_FILE: picture.getvalue()}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files[RESULT_FILE] = msgspec.json.format(encode({**record, "files": digests})) + b"\n"

    # An existing folder may hold the user's own files, so it is filled and never replaced.
    exists = folder.is_dir()
    scratch = (folder if exists else folder.parent) / f".partial-{secrets.token_hex(6)}"
    try:
        scratch.mkdir(parents=True)
        for name, content in files.items():
            with (scratch / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if exists:
            (folder / RESULT_FILE).unlink(missing_ok=True)
            for name in files:
                (scratch / name).replace(folder / name)
        else:
            scratch.rename(folder)
    except OSError as error:
        error.filename = str(folder)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def read_record(folder: Path) -> StoredResult:
    path = folder / RESULT_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no finished result of lobule map")
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).format_version > RESULT_VERSION:
            raise InputError(f"{path} was written by a newer Lobule: upgrade to open it")
        return msgspec.json.decode(content, type=StoredResult)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a result of lobule map: {error}") from error


def read_result(folder: Path) -> tuple[StoredResult, ProbabilityMap, Image.Image]:
    stored = read_record(folder)

    def unchanged(name: str) -> io.BytesIO:
        content = (folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != stored.files.get(name):
            raise InputError(f"{folder / name} is damaged, or belongs to another result")
        return io.BytesIO(content)

    slide = stored.provenance.slide
    with np.load(unchanged(_MAP_FILE), allow_pickle=False) as arrays:
        named = {name: arrays[name] for name in _MAP_ARRAYS}
    cells = ProbabilityMap(**named, mpp_x=slide.mpp_x, mpp_y=slide.mpp_y)
    return stored, cells, Image.open(unchanged(_THUMBNAIL_FILE), formats=["JPEG"]).convert("RGB")
