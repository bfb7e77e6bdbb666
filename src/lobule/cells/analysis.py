"""Finding and measuring the nuclei of one slide."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Unpack

from lobule.cells.cells import described
from lobule.cells.model import NucleusModelRecord, load_nucleus_model
from lobule.cells.result import CellResult
from lobule.cells.search import Describe, search_for_nuclei
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.results.analysis import OptionsT
from lobule.results.detection import DetectionAnalysis, DetectionResultT
from lobule.results.layers import Coverage, Detections
from lobule.results.options import Location
from lobule.tissue.focus import COARSEST_FOR_NUCLEI_MPP
from lobule.tissue.tiler import Tiler
from lobule.tissue.tissue import Tissue
from lobule.tumour.options import MapOptions
from lobule.tumour.within import WithinKeywords, WithinOptions

_BANDS_UM = (10, 5000)


class CellKeywords(WithinKeywords, total=False):
    model: Location | None
    map_tumour: bool
    band_um: float | None
    overlap: float | None
    views: int | None


@dataclass(frozen=True, kw_only=True)
class CellOptions(WithinOptions):
    map_tumour: bool = False
    """Whether to add figures within tumour to those of all the tissue."""
    band_um: float | None = None
    """The width of a band around the tumour, which gets figures of its own."""
    overlap: float | None = None
    views: int | None = None
    """With `overlap`, how densely the tumour is mapped."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band_um is not None and not _BANDS_UM[0] <= self.band_um <= _BANDS_UM[1]:
            template = "{@band_um} must be from {least} to {most:,} µm"
            least, most = _BANDS_UM
            raise InputError(because("out_of_range", template, least=least, most=most))
        if self.band_um and self.within == "tumour":
            template = "{@band_um} counts around the tumour, so it cannot go with {@within} tumour"
            raise InputError(because("band_within_tumour", template))

    @property
    def maps_tumour(self) -> bool:
        is_dense = self.overlap is not None or self.views is not None
        is_asked = self.map_tumour or bool(self.band_um and not self.mask)
        return self.within == "tumour" or is_asked or self.shapes_the_map or is_dense

    def map_options(self) -> MapOptions:
        return replace(super().map_options(), overlap=self.overlap, views=self.views)


class NucleusAnalysis(DetectionAnalysis[OptionsT, DetectionResultT]):
    """Finds nuclei with the network. A subclass says how to `describe` them."""

    share_of_threshold: ClassVar[float] = 1
    """Of the card's threshold, which was chosen on H&E."""

    @property
    @abstractmethod
    def describe(self) -> Describe: ...

    def __init__(self, options: OptionsT, threads: int | None = None) -> None:
        super().__init__(options, threads)
        model = load_nucleus_model(options.model, options.precision)
        threshold = round(self.share_of_threshold * model.card.threshold, 6)
        self._model = replace(model, card=replace(model.card, threshold=threshold))

    @property
    def mpp(self) -> float:
        return self._model.card.mpp

    @property
    def model_record(self) -> NucleusModelRecord:
        return self._model.record

    def check_models(self) -> None:
        super().check_models()
        if self.options.model is not None:
            self._model.warm_up()

    def why_refused(self, tissue: Tissue) -> Reason | None:
        if (mpp := tissue.slide.require_scale().mpp) > COARSEST_FOR_NUCLEI_MPP:
            template = (
                "too coarse for nuclei: a pixel spans {mpp:.3g} µm, and they need 1 µm or less"
            )
            return because("too_coarse", template, mpp=mpp)
        return super().why_refused(tissue)

    def tiler(self, tissue: Tissue) -> Tiler:
        return Tiler.of(tissue, self.mpp, self.square_px, roughly=True)

    def detect(
        self, tiler: Tiler, coverage: Coverage, progress: Progress
    ) -> tuple[Detections, Coverage]:
        self._model.warm_up()  # here, as several threads would each open the network
        return search_for_nuclei(
            tiler, coverage, self._model, self.describe, self.threads, progress
        )


class CellCount(NucleusAnalysis[CellOptions, CellResult]):
    """Outlines, classes and measures every nucleus of an H&E section."""

    name = "cells"
    version = 3
    options_type = CellOptions
    result_type = CellResult
    stage = "Counting cells"
    describe = staticmethod(described)

    @property
    def margin_um(self) -> float:
        return self.options.band_um or 0


def find_cells(
    path: Location,
    *,
    threads: int | None = None,
    progress: Progress = silent,
    **options: Unpack[CellKeywords],
) -> CellResult:
    """Outline, class and measure every nucleus of a slide or picture.

    `within="tumour"` keeps to the tumour that `tumour_model` maps, and `map_tumour=True` counts all
    the tissue and adds figures within tumour. So does giving `tumour_model`, `threshold`, `look`,
    `overlap` or `views`; otherwise no map is made. A `mask` of outlines gives figures for each
    outline and each class. `band_um` adds figures for a band of that width around the tumour.
    Both models default to the shipped ones. The other options are those of
    `analyse_slide`.
    """
    return CellCount(CellOptions(**options), threads).run(path, progress)
