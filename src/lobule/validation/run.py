"""What a run of `lobule map` decided, read from its summary."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from lobule.cohort.summary import SUMMARY_FILE, columns_of
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.core.spreadsheet import FORMULA_START, csv_text
from lobule.datasets.manifest import forward, without_suffix
from lobule.tables.header import name_key
from lobule.tables.sheet import Sheet, read_sheet
from lobule.tumour.class_map import class_columns
from lobule.tumour.provenance import MapProvenance
from lobule.tumour.result import SlideResult
from lobule.validation.recognition import has_decisions

_ANSWERS = (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS, Answer.CANNOT_ASSESS)


@dataclass(frozen=True, eq=False)
class Run:
    """A run's summary. Each array and list has an entry for each of its rows."""

    summary: Path
    sheet: Sheet

    def __len__(self) -> int:
        return self.sheet.cells.height

    @property
    def name(self) -> str:
        own = self.summary.name == SUMMARY_FILE
        return self.summary.resolve().parent.name if own else self.summary.stem

    @property
    def carried(self) -> list[str]:
        """The columns that came from a manifest, or were added."""
        own = columns_of(SlideResult, class_columns(self.classes) if self.classes else ())
        return [name for name in self.sheet.cells.columns if name not in own]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The model's classes, where the summary has a probability and an area for each."""
        headings = self.sheet.cells.columns
        names = (
            one.removeprefix("probability_") for one in headings if one.startswith("probability_")
        )
        return tuple(name for name in names if f"area_{name}_mm2" in headings)

    @property
    def probabilities(self) -> np.ndarray:
        """By row and class."""
        return self.sheet.numbers(*(f"probability_{name}" for name in self.classes)).to_numpy()

    @property
    def has_decision(self) -> bool:
        return Answer.NO_DECISION not in self.column("decision")

    def column(self, name: str) -> list[str | None]:
        if not (found := self.sheet.find(name)):
            return [None] * len(self)
        return as_typed(self.sheet.cells[found]).to_list()

    @cached_property
    def files(self) -> list[str]:
        named = zip(self.column("file"), self.sheet.lines, strict=True)
        return [name or f"{self.summary.name}, line {line}" for name, line in named]

    @cached_property
    def paths(self) -> list[str]:
        return [forward(p or f) for p, f in zip(self.column("path"), self.files, strict=True)]

    @cached_property
    def folders(self) -> list[Path | None]:
        beside = self.summary.parent
        return [beside / Path(name).name if name else None for name in self.column("folder")]

    @cached_property
    def decisions(self) -> np.ndarray:
        known = {name_key(answer): answer.value for answer in _ANSWERS}
        written = self.column("decision")
        read = {text: known.get(name_key(text or "")) for text in dict.fromkeys(written)}
        for text in (text for text in read if not read[text]):
            where = self._where(written.index(text))
            raise InputError(f"{where}: '{text or ''}' is no decision of lobule map")
        return np.array([read[text] for text in written])

    @cached_property
    def scores(self) -> np.ndarray:
        """NaN where a slide was not assessed."""
        assessed = self.decisions != Answer.CANNOT_ASSESS
        if self.sheet.find("score"):
            scores = self._numbers("score")
        else:  # a summary of format 1, whose results give their scores
            scores = np.array([one and SlideResult.load(one).score for one in self.folders], float)
        if len(faulty := np.flatnonzero(assessed & ~((scores >= 0) & (scores <= 1)))):
            raise InputError(f"{self._where(faulty[0])}: the score is not a number from 0 to 1")
        return np.where(assessed, scores, np.nan)

    @property
    def has_region(self) -> np.ndarray:
        """Whether each slide has a region. Without one, no operating point makes it suspicious."""
        if not self.sheet.find("tumour_area_mm2"):
            return np.ones(len(self), bool)
        weak = self._numbers("weak_area_mm2") if self.sheet.find("weak_area_mm2") else 0
        return self._numbers("tumour_area_mm2") + np.nan_to_num(weak) != 0

    @cached_property
    def provenance(self) -> MapProvenance | None:
        """The provenance of the first result beside the summary. A run has one model."""
        for folder in filter(None, self.folders):
            with suppress(InputError):
                return SlideResult.layout.read(folder).provenance
        return None

    def take(self, rows: Sequence[int] | np.ndarray) -> "Run":
        cells, lines = self.sheet.cells[np.asarray(rows)], self.sheet.lines[np.asarray(rows)]
        return replace(self, sheet=replace(self.sheet, cells=cells, lines=lines))

    def as_csv(self, rows: np.ndarray) -> str:
        return csv_text(self.sheet.cells.columns, self.sheet.cells.filter(rows).iter_rows())

    def rows_named(self, name: str) -> list[int]:
        """The rows whose path ends in `name`, in any letter case, with or without its suffix."""
        key = forward(name).casefold().removeprefix("./")
        found = self._by_name.get(key.rpartition("/")[2], ())
        return [row for row, path in found if f"/{path}".endswith(f"/{key.lstrip('/')}")]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[int, str]]]:
        index = defaultdict(list)
        for row, path in enumerate(map(str.casefold, self.paths)):
            for spelling in {path, without_suffix(path)}:
                index[spelling.rpartition("/")[2]].append((row, spelling))
        return index

    def _numbers(self, name: str) -> np.ndarray:
        return self.sheet.numbers(str(self.sheet.find(name))).to_series().to_numpy()

    def _where(self, row: int) -> str:
        return f"{self.summary}, line {self.sheet.lines[int(row)]}"


def read_run(results: Path | str) -> Run:
    path = existing(results)
    summary = path / SUMMARY_FILE if path.is_dir() else path
    sheet = read_sheet(summary, expected=columns_of(SlideResult)) if summary.exists() else None
    if sheet is None or not has_decisions(sheet.cells.columns):
        raise InputError(f"{path} is neither a folder that lobule map wrote, nor its summary")
    return Run(summary, sheet)


def as_typed(cells: pl.Series) -> pl.Series:
    """Cells without the apostrophe that keeps a spreadsheet from taking one for a formula."""
    return cells.cast(pl.String).str.replace("^'" + FORMULA_START.removeprefix("^"), "$1")
