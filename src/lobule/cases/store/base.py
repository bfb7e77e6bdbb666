"""What every store does. A case, with its history, is one document, so a change is one write."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NoReturn

import msgspec

from lobule.cases.attachment import Bundle
from lobule.cases.case import Case, NotFoundError
from lobule.cases.ids import Id
from lobule.cases.specimen import GRAVEST_FIRST, Assessment, SignOff
from lobule.cases.store.case_format import decode, encode
from lobule.cases.store.locks import clear_scratch
from lobule.cases.store.search import folded, searched_text
from lobule.core.answers import Answer
from lobule.core.errors import LobuleError

CHUNK_BYTES = 4 << 20
_LEAST_SETTLED_FIRST: tuple[SignOff, ...] = ("changed", "unsigned", "amended", "signed")
# No name can hold these, as JSON escapes the quotes within a text.
_AWAITS_SIGNATURE = ('"sign_off":"unsigned"', '"sign_off":"changed"')


class StoreError(LobuleError):
    """The store cannot be reached or used."""


class MissingStoreError(StoreError):
    """There is no store at the address, and none was made."""

    def __init__(self, where: str) -> None:
        super().__init__(f"there is no store of cases at {where}")


@dataclass(frozen=True)
class Transfer:
    """Files on their way into or out of a case. It is noted first, so that a kill loses none."""

    id: Id
    case_id: Id
    bundle_ids: tuple[Id, ...]
    host: str
    began: datetime


@dataclass(frozen=True)
class Summary:
    """A case as a line of a list, with the outcome of its gravest specimen."""

    id: str
    name: str
    patient_id: str
    age: str
    outcome: Answer
    headline: str
    by_pathologist: bool
    stage: str | None
    attachments: int
    created: datetime
    updated: datetime
    sign_off: SignOff = "unsigned"
    """It is signed or amended only if every specimen is."""
    specimens: int = 1

    @property
    def position(self) -> str:
        return position_of(self.created, self.id)


def position_of(created: datetime, case_id: str) -> str:
    """Sorts by age of the case. A page starts after one, at the same cost at any depth."""
    return f"{created.astimezone(UTC):%Y%m%d%H%M%S%f}-{case_id}"


@dataclass(frozen=True)
class Page:
    cases: tuple[Summary, ...]
    next: str | None  # pass it as `after` for the following page


def _gravity(assessment: Assessment) -> tuple[int, bool]:
    return GRAVEST_FIRST.index(assessment.outcome), assessment.stage is None


def to_row(case: Case) -> dict[str, str | int]:
    assessments = [one.assessment for one in reversed(case.specimens)]
    assessment, details = min(assessments, key=_gravity), case.patient
    sign_offs = {part.sign_off for part in case.parts}
    summary = Summary(
        case.id,
        case.name,
        details.get("patient_id", ""),
        details.get("age", ""),
        assessment.outcome,
        assessment.headline,
        assessment.by_pathologist,
        assessment.stage,
        len(case.attachments),
        case.changes[0].time,
        case.changes[-1].time,
        next(state for state in _LEAST_SETTLED_FIRST if state in sign_offs),
        len(case.specimens),
    )
    return {
        "id": case.id,
        "position": summary.position,
        "revision": case.revision,
        "summary": msgspec.json.encode(summary).decode(),
        "search": searched_text(case),
        "rules": min(one.rules for one in assessments),
        "document": encode(case),
    }


def check_version(found: int, known: int, where: str) -> None:
    if found > known:
        raise StoreError(
            f"the store at {where} has schema version {found}, from a newer Lobule; "
            f"this one knows up to {known}. Upgrade Lobule to open it"
        )


class Store(ABC):
    where: str
    """Its place, in words that are safe to show."""
    awaits_rewriting = False
    """Whether a deleted case may have left traces, as there was no room to rewrite the store."""

    def find(self, case_id: str) -> Case | None:
        document = self._document(case_id)
        return None if document is None else decode(document)

    def get(self, case_id: str) -> Case:
        return self.find(case_id) or self._missing(case_id)

    def _missing(self, case_id: str) -> NoReturn:
        raise NotFoundError(f"there is no case {case_id} in {self.where}")

    def page(
        self, search: str, after: str | None, limit: int, skip: int = 0, unsigned: bool = False
    ) -> Page:
        """Newest first. Each word of `search` must occur."""
        marks = _AWAITS_SIGNATURE if unsigned else ()
        found = self._summaries(folded(search).split(), marks, after or "~", limit + 1, skip)
        cases = tuple(msgspec.json.decode(text, type=Summary) for text in found[:limit])
        return Page(cases, cases[-1].position if len(found) > limit else None)

    def ids(self) -> Iterator[str]:
        page = self.page("", None, 500)
        yield from (summary.id for summary in page.cases)
        while page.next:
            page = self.page("", page.next, 500)
            yield from (summary.id for summary in page.cases)

    def delete(self, case_id: str) -> None:
        """The intention is stored first, so that a deletion that is cut off is finished later."""
        if self._document(case_id) is None:
            self._missing(case_id)
        self._mark_for_erasure(case_id)
        clear_scratch(of_case=case_id)
        self.finish_erasures()

    def replace(self, case: Case, revision: int) -> bool:
        """Write the case, unless the stored one is gone or no longer at `revision`."""
        return self.replace_all([(case, revision)]) == 1

    def note_transfer(self, transfer: Transfer) -> None:
        self._note_transfer(transfer.id, msgspec.json.encode(transfer).decode())

    def transfers(self) -> list[Transfer]:
        return [msgspec.json.decode(text, type=Transfer) for text in self._transfers()]

    @abstractmethod
    def insert(self, cases: Iterable[Case]) -> None:
        """Raises `ConflictError` if an id is taken."""

    @abstractmethod
    def replace_all(self, cases: Sequence[tuple[Case, int]]) -> int:
        """Write several cases, each as `replace` does. Returns how many were written."""

    @abstractmethod
    def assessed_before(self, rules: int) -> list[str]: ...

    @abstractmethod
    def forget_transfer(self, transfer_id: str) -> None: ...

    @abstractmethod
    def _note_transfer(self, transfer_id: str, document: str) -> None: ...

    @abstractmethod
    def _transfers(self) -> list[str]: ...

    @abstractmethod
    def put_file(
        self, case_id: str, bundle_id: str, name: str, chunks: Iterable[bytes]
    ) -> None: ...

    @abstractmethod
    def open_file(
        self, case_id: str, bundle_id: str, name: str
    ) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def folder(self, case_id: str, bundle: Bundle) -> AbstractContextManager[Path]:
        """A folder on this machine that holds the bundle's files while the block runs."""

    @abstractmethod
    def drop_files(self, case_id: str, bundle_id: str) -> None: ...

    @abstractmethod
    def finish_erasures(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _document(self, case_id: str) -> str | None: ...

    @abstractmethod
    def _summaries(
        self, words: list[str], marks: Sequence[str], after: str, limit: int, skip: int
    ) -> list[str]:
        """Of the cases that have all the words, and whose summary has one of any `marks`."""

    @abstractmethod
    def _mark_for_erasure(self, case_id: str) -> None: ...


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_BYTES):
        yield chunk
