"""The options by which another analysis keeps to a slide's tumour, or gives figures for it."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from lobule.core.errors import InputError
from lobule.core.progress import Progress
from lobule.core.reasons import because
from lobule.results.options import UNRECORDED, Keywords, Location, Options, absolute
from lobule.results.region import RegionFinder, RegionOfInterest
from lobule.slides.slide import Slide
from lobule.tumour.analysis import TumourMap
from lobule.tumour.options import Depth, MapOptions

Within = Literal["tissue", "tumour"]


class WithinKeywords(Keywords, total=False):
    within: Within
    tumour_model: Location | None
    threshold: float | None
    look: Depth


@dataclass(frozen=True, kw_only=True)
class WithinOptions(Options):
    """An analysis with these options has the slide mapped first, but only if they ask for it."""

    within: Within = "tissue"
    tumour_model: Location | None = field(default=None, metadata=UNRECORDED)
    threshold: float | None = None
    look: Depth = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.within not in get_args(Within):
            raise InputError(because("out_of_range", "{@within} must be tissue or tumour"))
        object.__setattr__(self, "tumour_model", absolute(self.tumour_model))
        self.map_options()

    @property
    def shapes_the_map(self) -> bool:
        """Whether any option is given that only a map can use."""
        return bool(self.tumour_model or self.threshold or self.look != "full")

    @property
    def maps_tumour(self) -> bool:
        return self.within == "tumour" or self.shapes_the_map

    def map_options(self) -> MapOptions:
        """They need no scale, as the map is made of a slide that is already open."""
        return MapOptions(
            model=self.tumour_model,
            threshold=self.threshold,
            look=self.look,
            mask=self.mask,
            precision=self.precision,
        )

    def region_finder(self, threads: int) -> RegionFinder | None:
        if not self.maps_tumour:
            return None
        mapping = TumourMap(self.map_options(), threads)
        mapping.model_record.require_decision("{@tumour_model}")
        return _TumourFinder(mapping, self.within == "tumour")


@dataclass(frozen=True)
class _TumourFinder:
    mapping: TumourMap
    tumour_only: bool

    def check_models(self) -> None:
        self.mapping.check_models()

    def identity(self) -> dict[str, Any]:
        return self.mapping.identity()

    def find(self, slide: Slide, progress: Progress) -> RegionOfInterest:
        mapped = self.mapping.measure(slide, RegionOfInterest(), progress)
        return mapped.region_of_interest(self.tumour_only)
