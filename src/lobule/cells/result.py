"""The nuclei of one slide, with what they add up to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import shapely

from lobule.cells.cells import Cells
from lobule.cells.counts import (
    MIN_NUCLEI,
    Counts,
    OutlineCounter,
    RegionCounts,
    counts_of,
    nuclear_statistics,
)
from lobule.cells.summary import BAND_FIGURES, FIGURES, LAYOUT, CellSummary, pooled_figures
from lobule.core.reasons import Reason, because
from lobule.results.detection import DetectionResult, rows_csv
from lobule.results.figures import Quantity, RegionFigures, Wording
from lobule.results.folder import Content, unchanged
from lobule.results.options import Location
from lobule.results.region import widened

_FINE_MPP = 0.75
_REGION_QUANTITIES = (
    Quantity("epithelial_share", "Epithelial", "%", 100),
    Quantity("lymphocytes_per_mm2_stroma", "Lymphocytes in stroma", "/mm2"),
    Quantity("nuclear_area_cv", "Spread of area"),
)
_WORDING = Wording(
    title="Cells",
    action="Count the cells",
    quantities=(
        Quantity("examined_mm2", "Examined for cells", "mm2"),
        Quantity("lymphocyte_count", "Lymphocytes"),
        Quantity("lymphocyte_per_mm2", "Lymphocytes, density", "/mm2"),
        Quantity("epithelial_count", "Epithelial cells"),
        Quantity("epithelial_per_mm2", "Epithelial cells, density", "/mm2"),
        Quantity("stromal_count", "Stromal cells"),
        Quantity("stromal_per_mm2", "Stromal cells, density", "/mm2"),
        Quantity("epithelial_share_in_tumour", "Epithelial share of cells within tumour", "%", 100),
        Quantity(
            "lymphocytes_per_mm2_stroma_in_tumour", "Lymphocytes in stroma within tumour", "/mm2"
        ),
        Quantity("mean_area_um2", "Epithelial nuclei: mean area", "um2"),
        Quantity("worst_area_um2", "Epithelial nuclei: mean area of the three largest", "um2"),
        Quantity("nuclear_area_cv", "Epithelial nuclei: spread of area (SD over mean)"),
    ),
    region_quantities=_REGION_QUANTITIES,
    caveats=(
        "The epithelial share counts benign and malignant epithelium alike. The lymphocyte density "
        "is not the TIL Working Group's score, and the spread of nuclear size is not a grade."
    ),
    picture_key=(
        "In the close-ups, lymphocytes are blue, epithelial nuclei yellow and stromal green."
    ),
)


class CellResult(DetectionResult):
    """Every nucleus of a slide, and the figures of the slide and of each outline on it."""

    detections_type = Cells
    layout = LAYOUT
    columns = ("reason", "mpp", *FIGURES, "notes")
    wording = _WORDING
    is_pooled = True

    detections: Cells

    @property
    def cells(self) -> Cells:
        """The nuclei, as arrays."""
        return self.detections

    @cached_property
    def summary(self) -> CellSummary:
        """What the nuclei add up to."""
        summary = CellSummary(
            provenance=self.provenance, why=self.refusal, map_decision=self.region.map_decision
        )
        if self.refusal:
            return summary
        summary = replace(
            summary,
            overall=counts_of(self.cells, self.examined_mm2),
            nuclei=nuclear_statistics(self.cells),
            remarks=self.remarks,
        )
        return self._with_outlines(summary) if self.regions else summary

    @property
    def remarks(self) -> tuple[Reason, ...]:
        if self.refusal:
            return ()
        remarks = [*super().remarks]
        if self.cells.by_class()["epithelial"] < MIN_NUCLEI:
            template = (
                "Fewer than {fewest} nuclei are epithelial, so there are no nuclear statistics"
            )
            remarks.append(because("too_few_nuclei", template, fewest=MIN_NUCLEI))
        if (mpp := self.provenance.slide.mpp_x) > _FINE_MPP:
            template = (
                "At {mpp:.2g} µm per pixel, shapes and texture read smoother than in finer pictures"
            )
            remarks.append(because("coarse_for_shapes", template, mpp=mpp))
        return tuple(remarks)

    def figures(self) -> dict[str, Any]:
        """The figures of a cohort's summary, by their columns."""
        return self.summary.figures()

    def sentences(self) -> list[str]:
        return self.summary.sentences()

    def record(self) -> dict[str, Any]:
        return self.summary.record()

    def region_figures(self) -> tuple[RegionFigures, ...]:
        def known(counts: Counts) -> dict[str, float]:
            values = {one.name: getattr(counts, one.name) for one in _REGION_QUANTITIES}
            return {name: value for name, value in values.items() if value is not None}

        return tuple(RegionFigures(r.id, r.by_class, known(r)) for r in self.summary.regions)

    @classmethod
    def further_columns(cls, record: Mapping[str, Any]) -> list[str]:
        return [name for name in BAND_FIGURES if name in record]

    @classmethod
    def pooled(cls, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        return pooled_figures([msgspec.convert(record, CellSummary) for record in records])

    @classmethod
    def headline(cls, figures: Mapping[str, float]) -> str:
        return f"{figures['cells']:,.0f} nuclei"

    @classmethod
    def highlights(cls, figures: Mapping[str, float]) -> list[str]:
        if (share := figures.get("epithelial_share_in_tumour")) is None:
            return []
        words = f"Within tumour, {share:.0%} of cells are epithelial"
        if (density := figures.get("lymphocytes_per_mm2_stroma_in_tumour")) is not None:
            words += f", with {density:,.0f} lymphocytes per mm² of stroma"
        return [f"{words}."]

    def files(self) -> Iterator[tuple[str, Content]]:
        yield from super().files()
        if regions := self.summary.regions:
            rows = [
                {"region": one.id, "score": one.score}
                | _columns(one)
                | {"name": one.name, "class": one.classification}
                for one in regions
            ]
            yield "regions.csv", rows_csv(rows)
        if classes := self.summary.classes:
            rows = [{"class": name} | _columns(counts) for name, counts in classes.items()]
            yield "classes.csv", rows_csv(rows)

    def landmarks(self) -> list[tuple[str, shapely.Geometry]]:
        return [("Band", part) for part in shapely.get_parts(self._band) if part.area]

    @cached_property
    def _band(self) -> shapely.Geometry:
        width_um, tumour = self.provenance.settings.get("band_um"), self.region.tumour
        if self.refusal or not width_um:
            return shapely.Polygon()
        return widened(tumour, width_um, self.coverage.mpp_x, self.coverage.mpp_y) - tumour

    def _with_outlines(self, summary: CellSummary) -> CellSummary:
        extent = shapely.union_all([self._band, *(one.outline for one in self.regions)])
        counter, tumour = OutlineCounter(self.cells, self.coverage, extent), self.region.tumour
        regions = tuple(
            RegionCounts(
                id=one.id,
                score=one.measurements.get("score"),
                name=one.name,
                classification=one.classification,
                **vars(counter.counts(one.outline)),
            )
            for one in self.regions
        )
        by_class: dict[str, list[shapely.Geometry]] = {}
        for one in self.region.from_mask:
            if one.classification:
                by_class.setdefault(one.classification, []).append(one.outline)
        return replace(
            summary,
            tumour=None if tumour.is_empty else counter.counts(tumour),
            band=None if self._band.is_empty else counter.counts(self._band),
            regions=regions,
            classes={name: counter.counts(shapely.union_all(by_class[name])) for name in by_class},
        )


def _columns(counts: Counts) -> dict[str, Any]:
    return {
        "examined_mm2": counts.area_mm2,
        **counts.columns(),
        "epithelial_share": counts.epithelial_share,
        "stroma_mm2": counts.stroma_mm2,
        "lymphocytes_per_mm2_stroma": counts.lymphocytes_per_mm2_stroma,
    }


def read_cells(folder: Location) -> Cells:
    """The nuclei of a result that `lobule cells` saved in this folder."""
    return Cells.unpack(unchanged(Path(folder), LAYOUT.data_file, LAYOUT.read(Path(folder))))
