"""An analysis of one slide, as cohorts, cases and the workbench run it."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from lobule import __version__
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.inference.threads import usable_cores
from lobule.results.folder import Stored
from lobule.results.options import Location, Options
from lobule.results.provenance import Provenance, SlideRecord
from lobule.results.region import RegionOfInterest
from lobule.results.result import Result
from lobule.slides.slide import Slide
from lobule.tissue.photograph import open_scaled
from lobule.tissue.suitability import Stain

OptionsT = TypeVar("OptionsT", bound=Options)
ResultT = TypeVar("ResultT", bound=Result)


class Analysis(ABC, Generic[OptionsT, ResultT]):
    """An analysis with its options and its models, ready to run on any number of slides.

    A subclass loads its models in `__init__`, and defines `measure`. The results never depend on
    `threads`.
    """

    name: ClassVar[str]
    """Its name in the registry, in stored results and in the workbench's addresses."""
    version: ClassVar[int]
    """Raise it when the same slide, model and settings give another result: reruns then redo it."""
    options_type: ClassVar[type[Options]] = Options
    result_type: ClassVar[type[Result]]
    stains: ClassVar[tuple[Stain, ...]] = (Stain.H_AND_E,)
    """Those that it knows. See `Tissue.why_unsuitable`."""
    stage: ClassVar[str] = "Analysing slides"
    """What a cohort's progress is reported as."""
    cohort_folders: ClassVar[tuple[str, ...]] = ()
    """Folders that `after_cohort` fills, whose names no slide's folder may have."""

    def __init__(self, options: OptionsT, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError("an analysis needs at least one thread")
        self.options, self.threads = options, threads or usable_cores()
        self._region_finder = options.region_finder(self.threads)

    @abstractmethod
    def measure(self, slide: Slide, region: RegionOfInterest, progress: Progress) -> ResultT:
        """Analyse an open slide whose scale is set. Unsuitable tissue gives a refusal."""

    @property
    def model_record(self) -> Any:
        """A dataclass that identifies its model, with a `name` and a `sha256`; or None."""
        return None

    def check_models(self) -> None:
        """Fail now, and not once for each slide, if a model of the user's does not work."""
        if self._region_finder:
            self._region_finder.check_models()

    def run(
        self, path: Location, progress: Progress = silent, region: RegionOfInterest | None = None
    ) -> ResultT:
        """Analyse a slide or picture. A `region` replaces any that the options ask for."""
        options = self.options
        with open_scaled(
            Path(path),
            mpp=options.mpp,
            field_width=options.field_width,
            objective=options.objective,
            field_number=options.field_number,
            stains=self.stains,
        ) as slide:
            if region is None and self._region_finder:
                region = self._region_finder.find(slide, progress)
            return self.measure(slide, region or RegionOfInterest(), progress)

    def at_scale(self, mpp: float | None) -> Self:
        """The same analysis and models for a slide of this scale. None leaves it to the file."""
        rescaled = copy(self)
        rescaled.options = self.options.with_scale(mpp)
        return rescaled

    def settings(self) -> dict[str, Any]:
        """The settings that its results record."""
        return self.options.settings()

    def identity(self) -> dict[str, Any]:
        """All but the settings and the slide that a result depends on, as JSON's values."""
        return _as_json(
            {
                "analysis": self.name,
                "analysis_version": self.version,
                "model": self.model_record,
                "region_from": self._region_finder and self._region_finder.identity(),
            }
        )

    def provenance(self, slide: SlideRecord) -> Provenance[Any]:
        """What a result of this slide records of how it was made."""
        made_by = self.identity() | {"model": self.model_record}
        return Provenance(
            **made_by, lobule_version=__version__, slide=slide, settings=self.settings()
        )

    def is_current(self, stored: Stored) -> bool:
        """Whether this version, these models and these settings made a stored result."""
        made, identity = _as_json(stored.provenance), self.identity()
        is_same = all(made[name] == value for name, value in identity.items())
        # An option that a later release added had its default then.
        defaults = {one.name: one.default for one in fields(self.options)}
        return is_same and all(
            made["settings"].get(name, defaults.get(name)) == value
            for name, value in _as_json(self.settings()).items()
        )

    def reopen(self, folder: Path) -> tuple[dict[str, Any], str | None]:
        """The `record` and the `doubt` of the result in a folder."""
        record = msgspec.json.decode((folder / self.result_type.layout.record_file).read_bytes())
        del record["files"]
        return record, None

    def before_cohort(self, out: Path, slides: list[Path]) -> None:
        """Refuse or prepare a cohort's folder, before any of these slides is analysed."""

    def after_cohort(self, out: Path, folders: dict[Path, Path]) -> None:
        """Add files that cover a whole cohort. `folders` has each finished slide's result."""


def _as_json(value: object) -> Any:
    """What is equal to this value after it has been stored and read again."""
    return msgspec.json.decode(msgspec.json.encode(value))
