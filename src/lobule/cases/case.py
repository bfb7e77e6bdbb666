"""A case and its parts, as they are stored."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

import msgspec

from lobule.clinical.calculation import Calculation
from lobule.core.errors import InputError

FORMAT_VERSION = 1
MAX_CASE_BYTES = 12 << 20  # leaves room below MongoDB's 16 MB for a document

_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # no I, L, O or U, which are misread
ID_PATTERN = r"\A[0-9A-Z]{5}-[0-9A-Z]{5}\Z"
Id = Annotated[str, msgspec.Meta(pattern=ID_PATTERN)]
Verdict = Literal["accept", "reject"]


def new_id() -> str:
    """Random, so that it says nothing of the patient and stays unique when stores are merged."""
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(2))


class Kind(StrEnum):
    SLIDE = "slide"
    PICTURE = "picture"
    CYTOLOGY = "cytology"


class Signal(StrEnum):
    SUSPICIOUS = "suspicious"
    NOT_SUSPICIOUS = "not_suspicious"
    INDETERMINATE = "indeterminate"
    CANNOT_ASSESS = "cannot_assess"


class Outcome(StrEnum):
    NOT_ASSESSED = "not_assessed"
    MALIGNANT = "malignant"
    SUSPICIOUS = "suspicious"
    NOT_SUSPICIOUS = "not_suspicious"
    DISAGREE = "disagree"
    CANNOT_ASSESS = "cannot_assess"


@dataclass(frozen=True)
class Bundle:
    """Files that belong together: a slide's, or those of one analysis. Sizes are by name."""

    id: Id
    sizes: dict[str, int]

    def __post_init__(self) -> None:
        for name in self.sizes:
            parts = name.split("/")
            if re.search(r"[\\:\0]", name) or any(not part.strip(". ") for part in parts):
                raise InputError(f"a file cannot be stored under the name {name!r}")


@dataclass(frozen=True)
class RegionSummary:
    id: int
    area_mm2: float
    extent_mm: float
    mean_probability: float


@dataclass(frozen=True)
class Tissue:
    """A slide's measurements. They leave out the regions that the pathologist rejected."""

    threshold: float
    mean_probability: float | None
    tissue_area_mm2: float | None
    tumour_area_mm2: float | None
    largest_extent_mm: float | None
    left_out_mm2: dict[str, float]
    region_count: int
    largest_regions: tuple[RegionSummary, ...]
    verdicts: dict[int, Verdict] = field(default_factory=dict)


@dataclass(frozen=True)
class Aspirate:
    id: str
    decision: str
    probability: float | None
    reason: str | None
    drivers: tuple[str, ...]


@dataclass(frozen=True)
class Finding:
    """What a model made of an attachment. One without a model is an analysis that failed."""

    signal: Signal
    time: datetime
    lobule_version: str
    reason: str | None = None
    needs_scale: bool = False
    model: str | None = None
    model_sha256: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    tissue: Tissue | None = None
    aspirates: tuple[Aspirate, ...] = ()
    results: Bundle | None = None


@dataclass(frozen=True)
class Attachment:
    number: int
    kind: Kind
    name: str
    files: Bundle  # the first is the one to open
    sha256: str
    link: str | None = None  # the folder that holds the files, if they were not copied
    mpp: float | None = None
    synthetic: bool = False
    finding: Finding | None = None

    def __post_init__(self) -> None:
        if not self.files.sizes:
            raise InputError("an attachment has no files")

    @property
    def label(self) -> str:
        """A name for it that, unlike its file's, cannot identify the patient."""
        return f"{'Synthetic ' * self.synthetic}{self.kind} {self.number}".capitalize()

    @property
    def is_analysed(self) -> bool:
        return self.finding is not None and self.finding.model is not None


@dataclass(frozen=True)
class Assessment:
    """What the findings and facts amount to. Its text never holds a name or a user's words."""

    outcome: Outcome
    headline: str
    by_pathologist: bool = False
    basis: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    calculations: dict[str, Calculation] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)  # why a calculator gave nothing
    offered_extent_mm: float | None = None


@dataclass(frozen=True)
class Change:
    time: datetime
    author: str
    action: str
    edits: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # old, new


@dataclass(frozen=True)
class Run:
    """An analysis that has started and not ended."""

    id: Id
    host: str


@dataclass(frozen=True)
class Case:
    id: Id
    details: dict[str, str]
    """Identity, text and clinical facts, by the names in `lobule.cases.details`."""
    assessment: Assessment
    changes: Annotated[tuple[Change, ...], msgspec.Meta(min_length=1)]
    attachments: tuple[Attachment, ...] = ()
    attached_so_far: int = 0
    run: Run | None = None
    format_version: int = FORMAT_VERSION

    @property
    def name(self) -> str:
        return self.details.get("name", "")

    @property
    def revision(self) -> int:
        return len(self.changes)

    @property
    def bundles(self) -> list[Bundle]:
        """Every set of files that the store holds for this case."""
        copies = [one.files for one in self.attachments if one.link is None]
        findings = [one.finding for one in self.attachments if one.finding]
        return copies + [finding.results for finding in findings if finding.results]

    def attachment(self, number: int) -> Attachment:
        for one in self.attachments:
            if one.number == number:
                return one
        raise NotFoundError(f"case {self.id} has no attachment {number}")


class NotFoundError(InputError):
    """There is no such case or attachment."""


class ConflictError(InputError):
    """Someone else's change would be lost."""


@dataclass(frozen=True)
class _Versioned:
    format_version: int


def encode(case: Case) -> str:
    document = msgspec.json.encode(case)
    if len(document) > MAX_CASE_BYTES:
        raise InputError(f"case {case.id} would exceed {MAX_CASE_BYTES >> 20} MB: start a new one")
    return document.decode()


def decode(document: str | bytes) -> Case:
    try:
        if msgspec.json.decode(document, type=_Versioned).format_version > FORMAT_VERSION:
            raise InputError("this case was written by a newer Lobule: upgrade to open it")
        return msgspec.json.decode(document, type=Case)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"a stored case is damaged: {error}") from error
