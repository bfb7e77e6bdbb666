"""What the workbench has still to analyse, in a file for each case, which outlasts a restart."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from lobule.cases.ids import Id
from lobule.cases.store.address import place_beside
from lobule.cases.store.base import Store
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.versioned import Format


@dataclass(frozen=True)
class Job:
    case_id: Id
    asked: datetime
    again: bool = False
    measures: tuple[tuple[int, str], ...] = ()
    """Further analyses that are wanted: an attachment's number, and the analysis's name."""
    store: str = ""
    """One folder may serve several MongoDB stores."""
    specimens: tuple[int | None, ...] = (None,)
    """Those to assess, by number. None stands for the case as a whole."""
    format_version: int = 2

    def with_later(self, later: "Job") -> "Job":
        measures = tuple(dict.fromkeys(self.measures + later.measures))
        specimens = tuple(dict.fromkeys(self.specimens + later.specimens))
        again = self.again or later.again
        return replace(self, again=again, measures=measures, specimens=specimens)


def _named_analyses(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 could ask for cells alone."""
    return old | {"measures": [(number, "cells") for number in old["cells"]]}


_FORMAT = Format(Job, [_named_analyses])


class StoredJobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    def beside(cls, store: Store) -> "StoredJobs":
        return cls(place_beside(store, "queue"))

    def find(self, case_id: str) -> Job | None:
        with suppress(InputError, OSError):  # then it is never run
            return _FORMAT.read((self._folder / f"{case_id}.json").read_bytes(), case_id)
        return None

    def list(self) -> list[Job]:
        """The jobs that are still to be done, oldest first."""
        found = []
        for path in self._folder.glob("*.json"):
            with suppress(InputError, OSError):  # its case then offers to be analysed
                found.append(_FORMAT.read(path.read_bytes(), path.name))
        return sorted(found, key=lambda job: job.asked)

    def keep(self, job: Job) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        write_whole(self._folder / f"{job.case_id}.json", msgspec.json.encode(job))

    def drop(self, case_id: str) -> None:
        with suppress(OSError):  # one that stays finds its work done
            (self._folder / f"{case_id}.json").unlink()
