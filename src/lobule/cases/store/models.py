"""The models that were learned in the workbench, and which one maps a store's new slides.

NAME/         the model, which any command takes as --model
NAME.json     what cross-validation showed of it
NAME.html     the same in full, with tiles of the slides
in-use.json   the name of the one that was chosen
work/         a learning that has not ended: its job, and what it has embedded so far
"""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from lobule.cases.case import NotFoundError, now
from lobule.cases.ids import new_id
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.versioned import Format

_NAME = r"learned-\d{4}-\d\d-\d\d-[0-9A-Z]{5}"


@dataclass(frozen=True)
class Scores:
    """A table of figures in words, with the sentence that sums it up."""

    title: str
    lead: str
    header: tuple[str, ...]
    rows: list[list[str]]


@dataclass(frozen=True, kw_only=True)
class KeptModel:
    name: str
    time: datetime
    source: str
    classes: tuple[str, ...]
    has_decision: bool
    compared_with: str
    """The checksum of the model that was in use, of which `objection` speaks."""
    objection: str | None
    """Why it is not recommended, if it is not."""
    scores: tuple[Scores, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    format_version: int = 1


@dataclass(frozen=True, kw_only=True)
class DiagnosedFolder:
    """A table of diagnoses, or a folder with a folder for each class, and how to read it."""

    path: str
    """Within the slide folder."""
    label: str | None = None
    group: str | None = None
    """This and `label` are the columns of the patients and of the diagnoses."""
    tumour: tuple[str, ...] = ()
    mpp: float | None = None


@dataclass(frozen=True, kw_only=True)
class LearningJob:
    name: str
    store: str
    """One folder may serve several MongoDB stores."""
    against: str | None
    """The path of the model in use, or None for the shipped one."""
    root: str | None = None
    """The slide folder."""
    diagnosed: DiagnosedFolder | None = None
    """None stands for the concluded cases."""
    format_version: int = 1


@dataclass(frozen=True)
class _Choice:
    name: str | None
    format_version: int = 1


def new_name() -> str:
    return f"learned-{now().astimezone():%Y-%m-%d}-{new_id()[:5]}"


class KeptModels:
    def __init__(self, folder: Path) -> None:
        self._folder, self.work = folder, folder / "work"

    def list(self) -> list[KeptModel]:
        """Newest first."""
        found = []
        for path in self._folder.glob("learned-*.json"):
            with suppress(InputError, OSError):  # one that is damaged must not hide the others
                found.append(Format(KeptModel).read(path.read_bytes(), path.name))
        return sorted(found, key=lambda one: one.time, reverse=True)

    def path(self, name: str) -> Path:
        if not (re.fullmatch(_NAME, name) and (self._folder / name).is_dir()):
            raise NotFoundError("no learned model of that name is kept")
        return self._folder / name

    def page(self, name: str) -> bytes:
        return self.path(name).with_suffix(".html").read_bytes()

    def keep(self, record: KeptModel, model: Path, page: Path) -> None:
        """Move a model and its page in. The record comes last, and makes it known."""
        place = self._folder / record.name
        shutil.rmtree(place, ignore_errors=True)  # of an attempt that was cut short here
        model.replace(place)
        page.replace(place.with_suffix(".html"))
        write_whole(place.with_suffix(".json"), msgspec.json.encode(record))

    def delete(self, name: str) -> None:
        place = self.path(name)
        if name == self.chosen():
            raise InputError("that model is in use: switch to another one first")
        for suffix in (".json", ".html"):
            place.with_suffix(suffix).unlink(missing_ok=True)
        shutil.rmtree(place)

    def chosen(self) -> str | None:
        """The name of the model in use, or None for the shipped one."""
        file = self._folder / "in-use.json"
        return Format(_Choice).read(file.read_bytes(), str(file)).name if file.exists() else None

    def in_use(self) -> Path | None:
        """The path of the model in use, or None for the shipped one."""
        return self._folder / name if (name := self.chosen()) else None

    def choose(self, name: str | None) -> None:
        self._write("in-use.json", _Choice(name and self.path(name).name))

    def job(self) -> LearningJob | None:
        with suppress(InputError, OSError):
            return Format(LearningJob).read((self.work / "job.json").read_bytes(), "job.json")
        return None

    def begin(self, job: LearningJob) -> None:
        self.end()
        self._write("work/job.json", job)

    def end(self) -> None:
        """What was embedded goes too, as it would outlive a case that is deleted."""
        shutil.rmtree(self.work, ignore_errors=True)

    def _write(self, name: str, value: object) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        write_whole(self._folder / name, msgspec.json.encode(value))
