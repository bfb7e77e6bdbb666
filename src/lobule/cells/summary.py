"""All that is known of a slide's cells but the cells themselves: the content of `cells.json`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from lobule.cells.counts import Counts
from lobule.cells.in_tumour import RegionCounts
from lobule.cells.model import NucleusModelRecord
from lobule.cells.nuclei import CLASSES
from lobule.core.answers import Answer
from lobule.core.notice import RESEARCH_USE
from lobule.core.reasons import Reason
from lobule.core.versioned import Format
from lobule.cytology.columns.nuclei import SUMMARY_COLUMNS
from lobule.tumour.options import Settings, Within
from lobule.tumour.provenance import ModelRecord, SlideRecord
from lobule.tumour.result_files import CELLS

FIGURES = (
    "examined_mm2", "cells", *(f"{name}_count" for name in CLASSES),
    *(f"{name}_per_mm2" for name in CLASSES), "tumour_mm2", "epithelial_share_in_tumour",
    "lymphocytes_per_mm2_stroma_in_tumour", "nuclear_area_cv", *SUMMARY_COLUMNS,
)  # fmt: skip


def figures_within(tumour: Counts | None) -> dict[str, float | None]:
    if tumour is None:
        return {}
    return {
        "tumour_mm2": tumour.area_mm2,
        "epithelial_share_in_tumour": tumour.epithelial_share,
        "lymphocytes_per_mm2_stroma_in_tumour": tumour.lymphocytes_per_mm2_stroma,
    }


@dataclass(frozen=True, kw_only=True)
class CellProvenance:
    lobule_version: str
    slide: SlideRecord
    model: NucleusModelRecord
    tumour_model: ModelRecord
    settings: Settings
    within: Within


@dataclass(frozen=True, kw_only=True)
class CellSummary:
    provenance: CellProvenance
    why: Reason | None
    """Why nothing was counted, if nothing was."""
    map_decision: Answer
    overall: Counts | None = None
    tumour: Counts | None = None
    """None unless the map is suspicious."""
    regions: tuple[RegionCounts, ...] = ()
    nuclei: dict[str, float] | None = None
    """By `SUMMARY_COLUMNS`; None with too few epithelial nuclei."""
    remarks: tuple[Reason, ...] = ()

    @property
    def notes(self) -> list[str]:
        return [str(note) for note in (*self.provenance.slide.notes, *self.remarks)]

    def figures(self) -> dict[str, float | None]:
        """By `FIGURES`."""
        known: dict[str, float | None] = dict(self.nuclei or {})
        if self.overall:
            known |= {"examined_mm2": self.overall.area_mm2, **self.overall.columns()}
        known |= figures_within(self.tumour)
        return {name: known.get(name) for name in FIGURES}

    def record(self) -> dict[str, Any]:
        slide = self.provenance.slide
        return {
            "format_version": FORMAT.version,
            "file": slide.file,
            "synthetic": slide.synthetic,
            "reason": self.why and str(self.why),
            "mpp": round((slide.mpp_x * slide.mpp_y) ** 0.5, 6),
            **self.figures(),
            "notes": self.notes,
            **{
                name: msgspec.to_builtins(getattr(self, name))
                for name in CellSummary.__annotations__
            },
            "notice": RESEARCH_USE,
        }


@dataclass(frozen=True, kw_only=True)
class StoredCells(CellSummary):
    files: dict[str, str]
    """The SHA-256 of each of the folder's other files."""


FORMAT = Format(StoredCells)


def read_summary(folder: Path) -> StoredCells:
    return CELLS.read(folder, FORMAT)
