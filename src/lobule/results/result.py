"""The result of any analysis of one slide."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
from PIL import Image

from lobule.core import notebook
from lobule.core.notice import RESEARCH_USE
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason
from lobule.results.figures import RegionFigures, Wording
from lobule.results.folder import Content, Layout, write_result
from lobule.results.options import Location
from lobule.results.overlay import png
from lobule.results.provenance import Provenance


class Result(ABC):
    """A refusal, or figures with the layers that they rest on. A subclass is a frozen dataclass."""

    layout: ClassVar[Layout[Any]]
    columns: ClassVar[tuple[str, ...]]
    """The keys of `record` that a cohort's summary has, between `file` and `folder`."""
    wording: ClassVar[Wording | None] = None
    is_pooled: ClassVar[bool] = False
    """Whether a cohort has a table by patient, for which it defines `pooled`."""

    provenance: Provenance[Any]
    refusal: Reason | None
    """Why nothing was examined or found, if so."""

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """Its measurements by name. One that is unknown is None, and never 0.

        The name of one that depends on the tumour's outline contains "tumour".
        """

    @abstractmethod
    def sentences(self) -> list[str]:
        """What was found, in words."""

    @abstractmethod
    def overlay(self) -> Image.Image:
        """The slide with what was found on it, a legend and a scale bar."""

    @abstractmethod
    def files(self) -> Iterable[tuple[str, Content]]:
        """The name and content of each file of its folder, but for the record."""

    @property
    def remarks(self) -> tuple[Reason, ...]:
        """What limits the figures, such as tissue that was left out."""
        return ()

    @property
    def notes(self) -> list[str]:
        """How the slide was read, and the remarks, in words."""
        return [str(note) for note in (*self.provenance.slide.notes, *self.remarks)]

    @property
    def doubt(self) -> str | None:
        """Why the result deserves a second look before others of its cohort, if it does."""
        return None

    @classmethod
    def further_columns(cls, record: Mapping[str, Any]) -> list[str]:
        """The keys of a record that a summary has after `columns`, such as a model's classes."""
        return []

    @classmethod
    def pooled(cls, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """The figures of one patient's slides together, from records with `examined_mm2`."""
        return {}

    @classmethod
    def headline(cls, figures: Mapping[str, float]) -> str:
        """The main figure in a few words, for a case's report and history."""
        return cls.highlights(figures)[0].removesuffix(".")

    @classmethod
    def highlights(cls, figures: Mapping[str, float]) -> list[str]:
        """The lines that the viewer shows beside the slide."""
        known = cls.wording.known(figures) if cls.wording else ()
        return [f"{quantity.label}: {quantity.in_words(value)}." for quantity, value in known]

    def region_figures(self) -> tuple[RegionFigures, ...]:
        """The figures of each tumour region."""
        return ()

    def case_files(self) -> dict[str, Content]:
        """The files that a case keeps beside the figures. None may show the slide's name.

        Reports show the one that is called `NAME.jpg`, after the analysis.
        """
        return {}

    def particulars(self) -> dict[str, Any]:
        """What the record holds besides the figures and what every record has."""
        return {}

    def record(self) -> dict[str, Any]:
        """The content of the folder's JSON file."""
        slide = self.provenance.slide
        return {
            "format_version": self.layout.format.version,
            "file": slide.file,
            "synthetic": slide.synthetic,
            "reason": self.refusal and str(self.refusal),
            "why": msgspec.to_builtins(self.refusal),
            **self.figures(),
            **self.particulars(),
            "notes": self.notes,
            "provenance": msgspec.to_builtins(self.provenance),
            "notice": RESEARCH_USE,
        }

    def save(self, folder: Location) -> Path:
        """Write the result's folder, in which only an earlier result's unchanged files give way.

        Nothing in the folder changes until every new file has been written.
        """
        self.written_to(Path(folder))
        return Path(folder)

    def written_to(self, folder: Path, progress: Progress = silent) -> Self:
        """Save it, and return the result that the folder then holds."""
        slide = Path(self.provenance.slide.path)
        write_result(folder, self.layout, self.record, self.files(), slide)
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.provenance.slide.file}: {self.sentences()[0]}>"

    def _repr_html_(self) -> str:
        picture = notebook.picture(png(self.overlay()), "The overlay", height_px=900)
        return notebook.view(self.provenance.slide.file, picture, notes=self.sentences())
