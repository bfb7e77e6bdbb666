"""Finding the slides in folders. What cannot be read is found too, so that it can be reported."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lobule.core.errors import InputError
from lobule.slides.formats import HEADER_BYTES, SUFFIXES, is_dicom, is_tiff
from lobule.slides.readers.parts import named_in

LeaveOut = Callable[[Collection[str]], Collection[str]]
"""Of the names of a folder's files, those that are no inputs."""

# A slide of one of these formats keeps its pixels in a folder that is named after it.
_DATA_FOLDERS = {".mrxs": "{}", ".vsi": "_{}_", ".dzi": "{}_files"}


def find_slides(inputs: Iterable[Path | str], leave_out: LeaveOut = lambda _: ()) -> list[Path]:
    """The named files and the slides below the named folders, each slide once."""
    slides: dict[object, Path] = {}
    for path in map(Path, inputs):
        found = list(_slides_below(path, leave_out)) if is_folder(path) else [path]
        if not found:
            raise InputError(f"{path} holds no slides or pictures")
        for file in found:
            real = Path(os.path.realpath(file))
            series = _dicom_series(file)
            slides.setdefault((real.parent, series) if series else real, file)
    return list(slides.values())


def _dicom_series(file: Path) -> str | None:
    if file.suffix.lower() != ".dcm" and file.suffix.lower() in SUFFIXES:
        return None
    from lobule.slides.readers.dicom import series_of

    return series_of(file)


def is_folder(path: Path) -> bool:
    """Whether a path is a folder that may hold slides. A Zarr slide is a folder, but holds none."""
    return os.path.isdir(path) and path.suffix.lower() != ".zarr"  # noqa: PTH112  it never raises


def walk(folder: Path, leave_out: LeaveOut) -> Iterator[tuple[Path, list[str] | None]]:
    """Each folder once, with the names of its files, or with None if it cannot be listed.

    Hidden files and folders are left out, as are those in which a slide keeps its pixels.
    """
    seen: set[str] = set()
    unlisted: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unlisted.append, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        here, left_out = Path(parent), leave_out(names)
        names += [name for name in folders if name.lower().endswith(".zarr")]
        owned = {*names, *filter(None, (_data_folder(here, name) for name in names))}
        folders[:] = sorted(n for n in set(folders) - owned if not n.startswith((".", "__MACOSX")))
        yield here, sorted(name for name in names if name[0] != "." and name not in left_out)
    yield from ((Path(error.filename), None) for error in unlisted)


def _data_folder(folder: Path, name: str) -> str | None:
    stem, dot, suffix = name.rpartition(".")
    pattern = _DATA_FOLDERS.get(dot + suffix.lower())
    # A patient's folder may have the name of their MIRAX slide, and hold others.
    if pattern == "{}" and not os.path.exists(folder / stem / "Slidedat.ini"):  # noqa: PTH110
        return None
    return pattern and pattern.format(stem)


def _slides_below(folder: Path, leave_out: LeaveOut) -> Iterator[Path]:
    for here, names in walk(folder, leave_out):
        if names is None:
            yield here
            continue
        files, parts = [here / name for name in names], set()
        for index in (file for file in files if file.suffix.lower() in (".vms", ".vmu")):
            with suppress(InputError, OSError):  # opening it will say so
                parts.update(named_in(index))
        yield from (file for file in files if file not in parts and _may_be_slide(file))


def _may_be_slide(file: Path) -> bool:
    if file.suffix.lower() in SUFFIXES:
        return True
    if file.name.upper() == "DICOMDIR":
        return False
    try:
        if not file.is_file():
            return not file.exists()  # a dead link may have led to a folder of slides
        with file.open("rb") as opened:
            header = opened.read(HEADER_BYTES)
    except OSError:
        return not file.suffix
    return is_tiff(header) or is_dicom(header)
