"""What the cohort code needs of an analysis, to run it over many slides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec

from lobule.core.progress import Progress
from lobule.tumour.options import SlideOptions
from lobule.tumour.result_files import ResultKind
from lobule.tumour.result_folder import Origin, Stored

Models = TypeVar("Models")


class Result(Protocol):
    @property
    def provenance(self) -> Origin: ...
    def record(self) -> dict[str, Any]: ...
    def save(self, folder: Path) -> Path: ...


class Analysis(ABC, Generic[Models]):
    """A subclass is a frozen dataclass of its settings, as it is sent to the workers."""

    kind: ClassVar[ResultKind]
    doing: ClassVar[str]
    """The stage that progress is reported under."""
    summary_kind: ClassVar[str]
    """What a message calls the summary. Only one of the same kind is replaced."""
    columns: ClassVar[tuple[str, ...]]
    """Of the summary: keys of a result's record."""
    has_page: ClassVar[bool] = False
    editable: ClassVar[tuple[str, ...]] = ()
    """Files that a user may change, without the slide being analysed again."""

    @abstractmethod
    def load(self, threads: int) -> Models:
        """A model of the user's that does not work should fail here, and not once a slide."""

    @abstractmethod
    def identity(self, models: Models) -> Hashable:
        """What a result records of the models that made it."""

    @abstractmethod
    def run(
        self, slide: Path, options: SlideOptions, models: Models, progress: Progress
    ) -> Result: ...

    @abstractmethod
    def read(self, folder: Path) -> Stored:
        """Raises `InputError` unless the folder holds a finished result of this kind."""

    @abstractmethod
    def is_current(self, stored: Any, options: SlideOptions, identity: Any) -> bool:
        """Whether these settings and models made the result that `read` gave."""

    def reopen(self, folder: Path) -> tuple[Mapping[str, Any], str | None]:
        """What `describe` gave for the result in this folder."""
        record = msgspec.json.decode((folder / self.kind.record_file).read_bytes())
        del record["files"]
        return record, None

    def describe(self, result: Any) -> tuple[Mapping[str, Any], str | None]:
        """The record, and why the result deserves a second look, if it does."""
        return result.record(), None
