"""Mapping several slides into one folder, where a bad one costs only itself."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lobule.core.errors import InputError, LobuleError, describe
from lobule.core.files import write_whole
from lobule.core.spreadsheet import csv_text
from lobule.slides.opening import RESULT_FILE
from lobule.slides.slide import printable
from lobule.tumour.decision import Decision
from lobule.tumour.provenance import SlideRecord
from lobule.tumour.result import MEASUREMENTS, SlideResult
from lobule.tumour.storage import read_record

SUMMARY_FILE = "summary.csv"
SUMMARY_COLUMNS = ("file", "decision", "reason", *MEASUREMENTS, "synthetic", "folder", "path")


@dataclass(frozen=True)
class Outcome:
    """`record` is the slide's `result.json` or, if it failed, as much of one as there can be."""

    path: Path
    record: dict[str, Any]
    folder: Path | None = None

    @property
    def failed(self) -> bool:
        return self.folder is None


def map_slides(
    slides: Iterable[Path], out: Path, analyse: Callable[[Path], SlideResult]
) -> Iterator[Outcome]:
    """Save each result as soon as it is made, and the summary at the end."""
    out.mkdir(parents=True, exist_ok=True)
    outcomes: list[Outcome] = []
    taken = {SUMMARY_FILE}
    for path in slides:
        try:
            result = analyse(path)
            folder = result.save(result_folder(out, result.provenance.slide, taken))
            taken.add(folder.name.casefold())
            outcomes.append(Outcome(path, result.record(), folder))
        except (LobuleError, OSError) as error:
            outcomes.append(failure(path, describe(error)))
        yield outcomes[-1]
    # A run that made nothing leaves an earlier run's summary alone.
    if not all(each.failed for each in outcomes) or not (out / SUMMARY_FILE).exists():
        write_summary(out, outcomes)


def failure(path: Path, message: str) -> Outcome:
    message = printable(message)
    record = {
        "file": printable(path.name),
        "decision": Decision.CANNOT_ASSESS.value,
        "reason": message,
        "error": message,
    }
    return Outcome(path, record)


def result_folder(out: Path, slide: SlideRecord, taken: set[str]) -> Path:
    """The file's stem, lengthened by its checksum if another slide has that folder."""
    stem = Path(slide.file).stem.strip(". ")[:200] or "slide"
    name, copies = stem, 0
    while name.casefold() in taken or not _is_free(out / name, slide):
        copies += 1
        name = f"{stem}-{slide.sha256[:8]}" + f"-{copies}" * (copies > 1)
    return out / name


def write_summary(out: Path, outcomes: Iterable[Outcome]) -> None:
    records = (
        each.record
        | {"folder": each.folder and each.folder.name, "path": printable(each.path.absolute())}
        for each in outcomes
    )
    rows = ([record.get(column) for column in SUMMARY_COLUMNS] for record in records)
    write_whole(out / SUMMARY_FILE, csv_text(SUMMARY_COLUMNS, rows))


def _is_free(folder: Path, slide: SlideRecord) -> bool:
    """Whether the folder is new, or holds no result but one of this slide."""
    if not (folder / RESULT_FILE).exists():
        # A MIRAX slide keeps its data in a folder of its own name.
        return not folder.is_file() and not (folder / "Slidedat.ini").exists()
    try:
        earlier = read_record(folder).provenance.slide
    except InputError:
        return False
    return earlier.sha256 == slide.sha256 or earlier.path == slide.path
