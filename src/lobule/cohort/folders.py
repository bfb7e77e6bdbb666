"""Giving each slide a folder of its own, before any is analysed, so that timing plays no part."""

import hashlib
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from lobule.cohort.summary import PAGE_FILE, SUMMARY_FILE
from lobule.core.errors import InputError
from lobule.results.analysis import Analysis
from lobule.results.folder import Layout, folder_key
from lobule.results.provenance import SlideRecord
from lobule.slides.fingerprint import is_complete
from lobule.slides.slide import printable

_ABANDONED_AFTER_S = 3600

Checksums = Callable[[list[int]], Sequence[str | None]]
"""The content checksums of the slides at these places. None for one that does not open."""


def assign_folders(
    analysis: type[Analysis], slides: Sequence[Path], out: Path, checksums: Checksums
) -> list[Path]:
    """A slide keeps the folder of its earlier result, found by its path or else by its content.

    A new slide gets its file's stem or, if that is taken, the stem and a checksum of its path.
    """
    stems = [_stem(slide) for slide in slides]
    existing, layout = sorted(out.iterdir()), analysis.result_type.layout
    earlier = _earlier_results(layout, existing, set(stems))
    by_path = {(record.path, stem): folder for stem, folder, record in reversed(earlier)}
    folders = [by_path.pop((_where(s), stem), None) for s, stem in zip(slides, stems, strict=True)]
    claimed = set(folders)

    left_behind = defaultdict(list)
    for stem, folder, record in earlier:
        # Samples cannot tell two slides apart, so they claim no folder whose slide is still there.
        if folder not in claimed and (is_complete(record.hashed) or not Path(record.path).exists()):
            left_behind[stem, record.sha256].append(folder)
    movable = {stem for stem, _ in left_behind}
    maybe_moved = [n for n, stem in enumerate(stems) if folders[n] is None and stem in movable]
    for place, checksum in zip(maybe_moved, checksums(maybe_moved), strict=True):
        if checksum and (found := left_behind[stems[place], checksum]):
            folders[place] = found.pop(0)

    spelled = {folder_key(entry): entry for entry in existing}
    taken = {SUMMARY_FILE, PAGE_FILE, *analysis.cohort_folders}
    taken |= {folder_key(folder) for folder in folders if folder}

    def first_free(slide: Path, stem: str) -> Path:
        folder, attempt = out / stem, 0
        while (name := folder_key(folder)) in taken or (
            name in spelled and (spelled[name].name != folder.name or _is_occupied(layout, folder))
        ):
            folder, attempt = spare_folder(slide, out, attempt), attempt + 1
        taken.add(name)
        return folder

    return [
        folder or first_free(slide, stem)
        for folder, slide, stem in zip(folders, slides, stems, strict=True)
    ]


def spare_folder(slide: Path, out: Path, attempt: int = 0) -> Path:
    checksum = hashlib.sha256(os.fsencode(slide.resolve()) + b"\0" * attempt).hexdigest()
    return out / f"{_stem(slide)}-{checksum[:8]}"


def folders_for(slide: Path, first: Path) -> Iterator[Path]:
    """Where a slide's result goes if a changed file, or another run's result, is in the way."""
    yield first
    spares = (spare_folder(slide, first.parent, attempt) for attempt in count())
    yield from (folder for folder in spares if folder != first)


def belongs_to_another(layout: Layout, folder: Path, slide: SlideRecord) -> bool:
    """Whether another run, at work beside this one, has filled the folder in the meantime."""
    earlier = _slide_of(layout, folder)
    if earlier is None or earlier.path == slide.path:
        return False
    is_sure = is_complete(earlier.hashed) or not Path(earlier.path).exists()
    return earlier.sha256 != slide.sha256 or not is_sure


def remove_abandoned(out: Path) -> None:
    """What killed processes were writing. A fresh one may belong to a run that is still going."""
    for scratch in out.glob(".partial-" + "[0-9a-f]" * 12):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(scratch)


def _stem(slide: Path) -> str:
    stem = printable(slide.stem).strip(". ").encode()[:200].decode(errors="ignore")
    return stem or "slide"


def _where(slide: Path) -> str:
    return printable(slide.resolve())


def _earlier_results(
    layout: Layout, existing: Sequence[Path], stems: set[str]
) -> list[tuple[str, Path, SlideRecord]]:
    results = []
    for folder in existing:
        names = stems & {folder.name, re.sub(r"-[0-9a-f]{8}$", "", folder.name)}
        if (
            names
            and (slide := _slide_of(layout, folder))
            and (stem := _stem(Path(slide.file))) in names
        ):
            results.append((stem, folder, slide))
    return results


def _slide_of(layout: Layout, folder: Path) -> SlideRecord | None:
    try:
        return layout.read(folder).provenance.slide
    except (InputError, OSError):
        return None


def _is_occupied(layout: Layout, folder: Path) -> bool:
    """Only a result that lost its record is filled again. Any other folder is the user's."""
    try:
        names = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}
    except OSError:
        return True
    is_ours = layout.data_file in names and all(map(layout.owns, names))
    return bool(names) and not (is_ours and not _slide_of(layout, folder))
