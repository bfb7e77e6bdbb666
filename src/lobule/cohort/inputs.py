"""The slides of a cohort, from files, folders and manifests."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from lobule.core.errors import InputError
from lobule.datasets.manifest import is_table, read_manifest
from lobule.results.registry import result_files
from lobule.slides.finding import find_slides

MAX_SLIDES = 100_000


@dataclass(frozen=True)
class Entry:
    """One row of the summary. `mpp` and `columns` come from a manifest."""

    path: Path
    mpp: float | None = None
    columns: dict[str, str | None] = field(default_factory=dict)


def list_entries(inputs: Iterable[Path]) -> tuple[list[Entry], tuple[str, ...]]:
    """The entries in the order given, and what the user should know of how they were read."""
    entries: list[Entry] = []
    notes: tuple[str, ...] = ()
    for are_manifests, paths in groupby(inputs, is_table):
        if not are_manifests:
            entries += map(Entry, find_slides(paths, result_files))
            continue
        for path in paths:
            listed, remarks = _listed(path)
            entries += listed
            notes += remarks
    if not 0 < len(entries) <= MAX_SLIDES:
        raise InputError(f"a run takes 1 to {MAX_SLIDES:,} slides, and these are {len(entries):,}")
    return entries, notes


def _listed(path: Path) -> tuple[list[Entry], tuple[str, ...]]:
    manifest = read_manifest(path)
    if len(manifest.files) > MAX_SLIDES:
        raise InputError(f"{path.name} has over {MAX_SLIDES:,} rows: split it")
    rows = manifest.sheet.cells.iter_rows(named=True)
    entries = []
    for file, mpp, row in zip(manifest.files, manifest.scales, rows, strict=True):
        del row[manifest.file_column]
        entries += [Entry(slide, mpp, row) for slide in _slides(path.parent, file)]
    return entries, manifest.sheet.notes


def _slides(folder: Path, written: str) -> list[Path]:
    """A path that leads to no slide is kept, so that it fails in its own row."""
    path = folder / written
    with suppress(InputError, OSError, RuntimeError):
        path = folder / Path(written).expanduser()
        return find_slides([path], result_files)
    return [path]
