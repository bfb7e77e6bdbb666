"""All that is known of a slide's cells but the cells themselves, in figures and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from lobule.cells.counts import Counts, RegionCounts, added_up
from lobule.cells.model import NucleusModelRecord
from lobule.cells.nuclei import CLASSES
from lobule.core.answers import Answer
from lobule.core.notice import RESEARCH_USE
from lobule.core.reasons import Reason
from lobule.core.versioned import Format
from lobule.cytology.columns.nuclei import SUMMARY_COLUMNS
from lobule.results.folder import Layout
from lobule.results.provenance import Provenance

FIGURES = (
    "examined_mm2", "cells", *(f"{name}_count" for name in CLASSES),
    *(f"{name}_per_mm2" for name in CLASSES), "tumour_mm2", "epithelial_share_in_tumour",
    "lymphocytes_per_mm2_stroma_in_tumour", "nuclear_area_cv", *SUMMARY_COLUMNS,
)  # fmt: skip
BAND_FIGURES = (
    "tumour_band_um", "tumour_band_mm2", *(f"{name}_per_mm2_in_tumour_band" for name in CLASSES),
    "lymphocytes_per_mm2_stroma_in_tumour_band",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class CellSummary:
    """What a slide's nuclei add up to: the content of `cells.json`."""

    provenance: Provenance[NucleusModelRecord]
    why: Reason | None
    """Why nothing was counted, if nothing was."""
    map_decision: Answer | None
    """None unless the tumour was mapped."""
    overall: Counts | None = None
    tumour: Counts | None = None
    """None unless the map has tumour or, with no map, the mask has outlines of that class."""
    band: Counts | None = None
    """Around the tumour, as wide as the setting `band_um`. None unless that was asked for."""
    regions: tuple[RegionCounts, ...] = ()
    """Each tumour region, and then each outline of the mask."""
    classes: dict[str, Counts] = field(default_factory=dict)
    """The mask's outlines of each class, taken together."""
    nuclei: dict[str, float] | None = None
    """By `SUMMARY_COLUMNS`; None with too few epithelial nuclei."""
    remarks: tuple[Reason, ...] = ()

    @property
    def notes(self) -> list[str]:
        """How the slide was read, and what limits the figures."""
        return [str(note) for note in (*self.provenance.slide.notes, *self.remarks)]

    def figures(self) -> dict[str, float | None]:
        """The figures of a cohort's summary, by their columns."""
        width_um = self.provenance.settings.get("band_um")
        return _figures(self.nuclei or {}, self.overall, self.tumour, self.band, width_um)

    def sentences(self) -> list[str]:
        """The main figures in words."""
        if (overall := self.overall) is None:
            return [f"Cannot assess: {self.why}."]
        where = f"{overall.area_mm2:.3g} mm² of {self.provenance.settings['within']}"
        lines = [f"{overall.cells:,} nuclei in {where}: {_by_class(overall)}."]
        if self.nuclei:
            lines.append(
                f"Epithelial nuclei: mean area {self.nuclei['mean_area_um2']:.1f} µm², "
                f"spread (SD over mean) {overall.nuclear_area_cv:.2f}."
            )
        if self.tumour and self.tumour.cells:
            lines.append(_within_tumour(self.tumour))
        elif self.map_decision is Answer.NOT_SUSPICIOUS:
            lines.append("No figures within tumour: the map is not suspicious.")
        elif self.map_decision is Answer.CANNOT_ASSESS:
            lines.append("No figures within tumour: the picture could not be mapped.")
        if self.band and self.band.area_mm2:
            lines.append(
                f"In a band of {self.provenance.settings['band_um']:g} µm around it, "
                f"{self.band.area_mm2:.3g} mm²: {_by_class(self.band)}."
            )
        return lines + [
            f"In {counts.area_mm2:.3g} mm² outlined as {name}: {_by_class(counts)}."
            for name, counts in self.classes.items()
        ]

    def record(self) -> dict[str, Any]:
        """The content of `cells.json`."""
        slide = self.provenance.slide
        parts = {name: getattr(self, name) for name in CellSummary.__annotations__}
        return {
            "format_version": LAYOUT.format.version,
            "file": slide.file,
            "synthetic": slide.synthetic,
            "reason": self.why and str(self.why),
            "mpp": round((slide.mpp_x * slide.mpp_y) ** 0.5, 6),
            **self.figures(),
            "notes": self.notes,
            **msgspec.to_builtins(parts),
            "notice": RESEARCH_USE,
        }


def pooled_figures(slides: Sequence[CellSummary]) -> dict[str, float | None]:
    """Of several slides together. A mean is weighted by each slide's epithelial nuclei."""
    measured = [(one.nuclei, one.overall) for one in slides if one.nuclei and one.overall]
    weights = [counts.by_class["epithelial"] for _, counts in measured]
    means = {
        name: float(f"{np.average([nuclei[name] for nuclei, _ in measured], weights=weights):.6g}")
        for name in SUMMARY_COLUMNS
        if measured and name.startswith("mean_")
    }
    overall, tumour, band = (
        added_up([counts for one in slides if (counts := getattr(one, part))])
        for part in ("overall", "tumour", "band")
    )
    figures = _figures(means, overall, tumour, band, slides[0].provenance.settings.get("band_um"))
    unpooled = ("se_", "worst_", "nuclear_area_cv")
    return {name: value for name, value in figures.items() if not name.startswith(unpooled)}


def _figures(
    nuclei: dict[str, float],
    overall: Counts | None,
    tumour: Counts | None,
    band: Counts | None,
    band_um: float | None,
) -> dict[str, float | None]:
    known: dict[str, float | None] = dict(nuclei)
    if overall:
        known |= {"examined_mm2": overall.area_mm2, **overall.columns()}
    if tumour:
        known["tumour_mm2"] = tumour.area_mm2
        known["epithelial_share_in_tumour"] = tumour.epithelial_share
        known["lymphocytes_per_mm2_stroma_in_tumour"] = tumour.lymphocytes_per_mm2_stroma
    if band:
        values = band_um, band.area_mm2, *band.per_mm2.values(), band.lymphocytes_per_mm2_stroma
        known |= zip(BAND_FIGURES, values, strict=True)
    return {name: known.get(name) for name in (*FIGURES, *(BAND_FIGURES if band_um else ()))}


def _by_class(counts: Counts) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.by_class.items())


def _within_tumour(tumour: Counts) -> str:
    lymphocytes = "too little stroma for a lymphocyte density"
    if (density := tumour.lymphocytes_per_mm2_stroma) is not None:
        lymphocytes = f"{density:,.0f} lymphocytes per mm² of stroma"
    return (
        f"Within {tumour.area_mm2:.3g} mm² of tumour: {tumour.epithelial_share:.0%} of cells "
        f"are epithelial; {lymphocytes}."
    )


@dataclass(frozen=True, kw_only=True)
class StoredCells(CellSummary):
    files: dict[str, str]
    """The SHA-256 of each of the folder's other files."""


def _shared_provenance(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 always mapped the slide, and had a provenance of its own shape."""
    made = old["provenance"]
    made |= {
        "analysis": "cells",
        "analysis_version": 1,
        "settings": made["settings"] | {"within": made["within"], "map_tumour": True},
        "region_from": {"analysis": "map", "analysis_version": 1, "model": made["tumour_model"]},
    }
    for region in old["regions"]:
        kind = "Suspicious" if region["score"] >= 0.5 else "Weak"
        region |= {"name": f"Region {region['id']}", "classification": kind}
    return old


def _without_band(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"band": None}


LAYOUT = Layout(
    "cells",
    Format(StoredCells, [_shared_provenance, _without_band]),
    record_file="cells.json",
    data_file="cells.npz",
    others=r"(cells|regions|classes)\.csv|(cells|regions)(-scene-\d+)?\.geojson",
)
