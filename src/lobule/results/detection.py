"""Analyses that detect and class objects, such as nuclei, and their results."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.reasons import Reason, because
from lobule.core.spreadsheet import csv_text
from lobule.results import detection_overlay as drawing
from lobule.results.analysis import Analysis, OptionsT
from lobule.results.figures import RegionFigures
from lobule.results.folder import OVERLAY_FILE, Content
from lobule.results.layers import Coverage, Detections
from lobule.results.overlay import CloseUp, png, thumbnail_of
from lobule.results.provenance import Provenance, slide_record
from lobule.results.qupath import annotation_files, detection_files
from lobule.results.region import Annotation, PointIndex, RegionOfInterest, widened
from lobule.results.result import Result
from lobule.slides.slide import Slide
from lobule.tissue.status import UNSEEN, Status
from lobule.tissue.suitability import Stain
from lobule.tissue.tiler import Tiler
from lobule.tissue.tissue import Tissue, find_tissue
from lobule.tissue.user_mask import mask_outlines

_FINEST_OVERVIEW_MPP = 2
_MAX_BLURRED_SHARE = 0.75
_HIDDEN = (Status.BLUR, Status.INK, Status.UNREAD)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectionResult(Result):
    """The objects of one slide. Its figures follow from them and from the region of interest."""

    detections_type: ClassVar[type[Detections]]

    provenance: Provenance[Any]
    detections: Detections
    coverage: Coverage
    region: RegionOfInterest
    thumbnail: Image.Image
    close_ups: tuple[CloseUp, ...] = ()
    refusal: Reason | None = None

    @property
    def regions(self) -> tuple[Annotation, ...]:
        """The tumour regions, and then the outlines of the mask."""
        return self.region.annotations

    @cached_property
    def region_ids(self) -> NDArray[np.int32]:
        """Each object's tumour region, or 0."""
        return self._index.labels(one for one in self.regions if one.is_tumour)

    @cached_property
    def examined_mm2(self) -> float:
        """The area in which the objects were counted."""
        return self.coverage.examined_mm2(self.region.tumour if self.region.tumour_only else None)

    @property
    def remarks(self) -> tuple[Reason, ...]:
        return () if self.refusal else unexamined(self.coverage)

    def figures(self) -> dict[str, Any]:
        """`examined_mm2`, and a `CLASS_count` for each class."""
        figures: dict[str, Any] = {"examined_mm2": self.examined_mm2}
        figures |= {f"{name}_count": count for name, count in self.detections.by_class().items()}
        return dict.fromkeys(figures) if self.refusal else figures

    def region_figures(self) -> tuple[RegionFigures, ...]:
        return tuple(
            RegionFigures(one.id, self.detections.by_class(self._index.within(one.outline)))
            for one in self.regions
            if one.is_tumour and not self.refusal
        )

    def sentences(self) -> list[str]:
        if self.refusal:
            return [f"Cannot assess: {self.refusal}."]
        return self.highlights(self.figures())

    def outlines(self) -> NDArray[np.float64]:
        """Objects x points x (x, y), in level-0 pixels."""
        return self.detections.outlines(self.coverage.mpp_x, self.coverage.mpp_y)

    def table(self) -> Any:
        """A row for each object, as in the folder's CSV file, as a Polars data frame."""
        import polars as pl

        ids = self._id_columns()
        text = b"".join(self.detections.csv(ids))
        return pl.read_csv(text, schema_overrides=dict.fromkeys(ids, pl.Int32))

    def overlay(self) -> Image.Image:
        return drawing.draw_overlay(
            self.thumbnail,
            self.provenance.slide,
            [*self.sentences(), *self.notes],
            self.detections,
            self.coverage,
            self.regions,
            self.close_ups,
            None if self.refusal else self.examined_mm2,
            self.landmarks(),
        )

    def landmarks(self) -> list[tuple[str, shapely.Geometry]]:
        """Further outlines that the overlay shows, each with its label."""
        return []

    def files(self) -> Iterator[tuple[str, Content]]:
        name, slide = self.provenance.analysis, self.provenance.slide
        yield f"{name}.csv", self.detections.csv(self._id_columns())
        yield from detection_files(name, self.detections, slide)
        yield self.layout.data_file, self.pack
        yield OVERLAY_FILE, png(self.overlay())
        if self.regions and not self.refusal:
            yield from annotation_files("regions", self.regions, slide)

    def case_files(self) -> dict[str, Content]:
        if not self.close_ups:
            return {}
        strip = drawing.close_up_strip(self.detections, self.coverage, self.close_ups)
        return {self.layout.data_file: self.pack, f"{self.provenance.analysis}.jpg": strip}

    def pack(self, path: Path) -> None:
        """Write the objects and the coverage as NumPy arrays."""
        arrays: dict[str, Any] = vars(self.detections) | self.coverage.arrays()
        np.savez(path, region_ids=self.region_ids, **arrays)

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex(self.detections.centres)

    def _id_columns(self) -> dict[str, NDArray[np.int32]]:
        ids = {"region": self.region_ids}
        if self.region.from_mask:
            ids["outline"] = self._index.labels(self.region.from_mask)
        return ids


def unexamined(coverage: Coverage) -> tuple[Reason, ...]:
    """A remark on each kind of tissue that could not be searched."""
    template = "Not examined: {mm2:.2g} mm² is {what}"
    return tuple(
        because("not_examined", template, mm2=mm2, what=UNSEEN[status])
        for status in _HIDDEN
        if (mm2 := coverage.area_mm2(status))
    )


def rows_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """A table whose headings are the keys of its first row."""
    return csv_text(list(rows[0]), (list(row.values()) for row in rows)).encode()


DetectionResultT = TypeVar("DetectionResultT", bound=DetectionResult)


class DetectionAnalysis(Analysis[OptionsT, DetectionResultT]):
    """Searches the tissue, a mask or the tumour for objects. A subclass defines `detect`."""

    result_type: ClassVar[type[DetectionResult]]
    square_px: ClassVar[int] = 64
    """The side of the squares in which tissue is searched or left out."""

    @property
    @abstractmethod
    def mpp(self) -> float:
        """The scale at which it looks at the tissue."""

    @property
    def margin_um(self) -> float:
        """How far around the tumour it searches, even where a mask ends sooner."""
        return 0

    @abstractmethod
    def detect(
        self, tiler: Tiler, coverage: Coverage, progress: Progress
    ) -> tuple[Detections, Coverage]:
        """The objects in the examined squares, of which there may be none.

        The coverage that is returned also marks squares that proved blurred or unreadable.
        """

    def tiler(self, tissue: Tissue) -> Tiler:
        return Tiler.of(tissue, self.mpp, self.square_px)

    def why_refused(self, tissue: Tissue) -> Reason | None:
        """Why this analysis should not judge the tissue, if it should not."""
        return tissue.why_unsuitable(self.stains)

    def conclude(
        self, found: Detections, tiler: Tiler, coverage: Coverage
    ) -> tuple[Detections, Reason | None, dict[str, Any]]:
        """With all objects known: their final form, any refusal, and the result's own fields."""
        return self.result_type.detections_type(**vars(found)), None, {}

    def measure(
        self, slide: Slide, region: RegionOfInterest, progress: Progress
    ) -> DetectionResultT:
        mask, counterstained = self.options.mask, Stain.H_AND_E not in self.stains
        tissue = find_tissue(
            slide, _FINEST_OVERVIEW_MPP, mask, self.threads, progress, counterstained
        )
        region = region.with_mask(mask_outlines(mask, slide)) if mask else region
        scale = slide.require_scale()
        if tissue.mask is not None and self.margin_um:
            reach_um = self.margin_um + self.square_px * self.mpp / 2  # a mask goes by squares
            around = widened(region.tumour, reach_um, scale.mpp_x, scale.mpp_y)
            tissue = replace(
                tissue, mask=tissue.mask | (around & replace(tissue, mask=None).outline)
            )
        tiler = self.tiler(tissue)
        coverage = Coverage(
            tiler.status(), *tiler.level0_edges(), scale.mpp_x, scale.mpp_y, tissue.outline
        )
        if region.tumour_only:
            coverage = coverage.only(coverage.near(region.tumour), Status.OUTSIDE_MASK)
        if why := self.why_refused(tissue) or _why_no_tumour(region):
            coverage = coverage.only(False, Status.NOT_ASSESSED)
        found, coverage = self.detect(tiler, coverage, progress)
        why = why or _why_unseen(coverage, slide.name)
        if region.tumour_only and not why:
            found = found[PointIndex(found.centres).within(region.tumour)]
        found, against, particulars = self.conclude(found, tiler, coverage)
        if why := why or against:
            found, coverage = found[:0], coverage.only(False, Status.NOT_ASSESSED)
        result: Any = self.result_type(
            provenance=self.provenance(slide_record(slide)),
            detections=found,
            coverage=coverage,
            region=region,
            thumbnail=thumbnail_of(tissue),
            close_ups=drawing.take_close_ups(slide, found),
            refusal=why,
            **particulars,
        )
        return result


def _why_no_tumour(region: RegionOfInterest) -> Reason | None:
    if not (region.tumour_only and region.tumour.is_empty):
        return None
    return because("no_tumour", "no tumour was mapped: {why}", why=region.map_reason or "")


def _why_unseen(coverage: Coverage, name: str) -> Reason | None:
    examined, blurred = map(coverage.area_mm2, (Status.TISSUE, Status.BLUR))
    if blurred > _MAX_BLURRED_SHARE * (examined + blurred):
        return because("blurred", "too blurred: the outlines of nuclei cannot be made out")
    if not examined and coverage.area_mm2(Status.UNREAD):
        template = "{file} is damaged: none of its tissue can be decoded"
        raise InputError(because("damaged", template, file=name))
    return None if examined else because("too_little_tissue", "no tissue can be examined")
