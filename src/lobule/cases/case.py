"""A case and its parts, as they are stored."""

import re
import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Literal

import msgspec

from lobule.clinical.calculation import Calculation
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import Reason
from lobule.results.figures import RegionFigures

FORMAT_VERSION = 4
RULES = 2
"""Raise it when a clinical rule changes: opening a store then assesses its cases again."""

_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # no I, L, O or U, which are misread
ID_PATTERN = r"\A[0-9A-Z]{5}-[0-9A-Z]{5}\Z"
Id = Annotated[str, msgspec.Meta(pattern=ID_PATTERN)]
Verdict = Literal["accept", "reject"]
Within = Literal["tissue", "tumour"]
SignOff = Literal["unsigned", "signed", "amended", "changed"]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

_SLIDE_SIGNALS = (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS, Answer.CANNOT_ASSESS)
_SIGNAL_OF_CALL = {
    Answer.MALIGNANT: Answer.SUSPICIOUS,
    Answer.INDETERMINATE: Answer.INDETERMINATE,
    Answer.CANNOT_ASSESS: Answer.CANNOT_ASSESS,
    Answer.BENIGN: Answer.NOT_SUSPICIOUS,
}


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    """Random, so that it says nothing of the patient and stays unique when stores are merged."""
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(2))


class AttachmentKind(StrEnum):
    SLIDE = "slide"
    PICTURE = "picture"
    CYTOLOGY = "cytology"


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
    score: Share | None = None

    @property
    def is_weak(self) -> bool:
        """Whether it scores under one half, and so is not suspicious."""
        return self.score is not None and self.score < 0.5


@dataclass(frozen=True)
class DrawnRegion:
    id: int
    area_mm2: float
    extent_mm: float
    corners: Annotated[tuple[tuple[int, int], ...], msgspec.Meta(min_length=4)]
    """In level-0 pixels."""


@dataclass(frozen=True)
class SlideMeasures:
    """A slide's measurements: without the regions that were rejected, and with those drawn."""

    threshold: Share
    mean_probability: float | None
    tissue_area_mm2: float | None
    tumour_area_mm2: float | None
    largest_extent_mm: float | None
    left_out_mm2: dict[str, float]
    region_count: int
    largest_regions: tuple[RegionSummary, ...]
    """The first few, the strongest, and every one that was accepted."""
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    finds: str = "tumour"
    score: Share | None = None
    unseen: str | None = None
    """A sentence on the tissue that was not examined, with its area."""
    notes: tuple[str, ...] = ()
    """How the file was read, such as its scenes and its focal plane."""
    drawn: tuple[DrawnRegion, ...] = ()
    weak_area_mm2: float | None = None
    """Of the regions that are no tumour. None in an older finding, whose tumour takes them in."""

    @property
    def remarks(self) -> tuple[str, ...]:
        """What stands beside the decision, wherever that is shown."""
        return (*filter(None, [self.unseen]), *self.notes)


@dataclass(frozen=True, kw_only=True)
class Measures:
    """What one analysis, such as the count of cells, measured on a mapped slide; or why nothing."""

    within: Within
    options: dict[str, str | float | bool] = field(default_factory=dict)
    """The analysis's own, as they were given."""
    model: str | None
    model_sha256: str | None
    lobule_version: str
    why: Reason | None
    figures: dict[str, float]
    """By the columns of that analysis's summary."""
    regions: tuple[RegionFigures, ...]
    notes: tuple[str, ...]
    results: Bundle | None = None
    is_outdated: bool = False
    """Whether the figures within tumour were dropped, as the regions changed."""

    def __post_init__(self) -> None:
        if (self.why is None) != bool(self.figures):
            raise InputError("an analysis has figures, or else the reason why not")

    def without_regions(self) -> "Measures":
        figures = {name: value for name, value in self.figures.items() if "tumour" not in name}
        return replace(self, figures=figures, regions=(), is_outdated=True)


@dataclass(frozen=True)
class Aspirate:
    id: str
    decision: Answer
    probability: Share | None
    reason: str | None
    drivers: tuple[str, ...]
    likely: Literal["benign", "malignant"] | None = None
    """The side that an indeterminate call clearly leans to."""

    @property
    def words(self) -> str:
        return self.decision.replace("_", " ") + (f" (likely {self.likely})" if self.likely else "")

    def __post_init__(self) -> None:
        is_unanswered = self.decision is Answer.CANNOT_ASSESS
        if self.decision not in _SIGNAL_OF_CALL or (self.probability is None and not is_unanswered):
            raise InputError("an aspirate has a call with its probability, or cannot be assessed")


def worst_of(aspirates: tuple[Aspirate, ...]) -> Answer:
    calls = {aspirate.decision for aspirate in aspirates}
    return next(signal for call, signal in _SIGNAL_OF_CALL.items() if call in calls)


@dataclass(frozen=True)
class Finding:
    """A slide's measurements or a table's calls, by a named model; or why an analysis failed."""

    signal: Answer
    time: datetime
    lobule_version: str
    why: Reason | None = None
    needs_scale: bool = False
    model: str | None = None
    model_sha256: str | None = None
    settings: dict[Literal["mpp", "overlap", "views"], int | float] = field(default_factory=dict)
    tissue: SlideMeasures | None = None
    aspirates: tuple[Aspirate, ...] = ()
    results: Bundle | None = None
    other_models: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each further network that looked at a slide, by its name."""
    measures: dict[str, Measures] = field(default_factory=dict)
    """Of further analyses of a slide, by their names."""

    def __post_init__(self) -> None:
        if self.model is None:
            is_empty = not (self.tissue or self.aspirates or self.results)
            is_whole = is_empty and self.signal is Answer.CANNOT_ASSESS and bool(self.why)
        elif not self.model_sha256 or self.needs_scale:
            is_whole = False
        elif self.aspirates:
            is_whole = not (self.tissue or self.results) and self.signal is worst_of(self.aspirates)
        else:
            is_whole = bool(self.tissue and self.why) and self.signal in _SLIDE_SIGNALS
        if not is_whole:
            raise InputError("a finding's answer, model and evidence do not fit together")

    @property
    def reason(self) -> str | None:
        return None if self.why is None else str(self.why)


@dataclass(frozen=True)
class Attachment:
    number: int
    kind: AttachmentKind
    name: str
    files: Bundle  # the first is the one to open
    sha256: str
    link: str | None = None  # the folder that holds the files, if they were not copied
    mpp: float | None = None
    synthetic: bool = False
    finding: Finding | None = None
    lost: bool = False  # it was linked, and had moved when the case was exported

    def __post_init__(self) -> None:
        if not self.files.sizes:
            raise InputError("an attachment has no files")

    @property
    def label(self) -> str:
        """A name for it that, unlike its file's, cannot identify the patient."""
        return f"{'Synthetic ' * self.synthetic}{self.kind} {self.number}".capitalize()

    @property
    def is_copy(self) -> bool:
        return self.link is None and not self.lost

    @property
    def verdicts(self) -> dict[int, Verdict]:
        tissue = self.finding and self.finding.tissue
        return tissue.verdicts if tissue else {}

    @property
    def drawn(self) -> tuple[DrawnRegion, ...]:
        tissue = self.finding and self.finding.tissue
        return tissue.drawn if tissue else ()

    @property
    def is_flagged_on_review(self) -> bool:
        """Whether it is suspicious only by what the pathologist accepted or drew."""
        why = self.finding and self.finding.why
        return bool(why and why.code in ("accepted", "drawn"))

    @property
    def is_reviewed(self) -> bool:
        return bool(self.verdicts or self.drawn)

    @property
    def measures(self) -> dict[str, Measures]:
        return self.finding.measures if self.finding else {}

    @property
    def is_analysed(self) -> bool:
        return self.finding is not None and self.finding.model is not None


@dataclass(frozen=True)
class Assessment:
    """What the findings and facts amount to. Its text never holds a name or a user's words."""

    outcome: Answer
    headline: str
    by_pathologist: bool = False
    basis: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    calculations: dict[str, Calculation] = field(default_factory=dict)
    withheld: dict[str, Reason] = field(default_factory=dict)  # why a calculator gave nothing
    offered_extent_mm: float | None = None
    disagreement: Reason | None = None  # why the facts cannot all be true
    rules: int = RULES

    @property
    def stage(self) -> str | None:
        """The stage in short, such as "IIB", or "ypIIB" after treatment."""
        if not (result := self.calculations.get("stage")):
            return None
        if result["stage"] == "pCR":
            return f"{result['t_category']} {result['n_category']}"
        return f"{result.values.get('prefix') or ''}{result['stage']}"


@dataclass(frozen=True)
class Change:
    time: datetime
    author: str
    action: str
    edits: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # old, new


@dataclass(frozen=True)
class Signature:
    """Who signed and when, and all that the case said then."""

    time: datetime
    author: str
    reason: str
    revision: int
    details: dict[str, str]
    attachments: tuple[Attachment, ...]
    assessment: Assessment


@dataclass(frozen=True)
class OpenAnalysis:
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
    run: OpenAnalysis | None = None
    signatures: tuple[Signature, ...] = ()
    format_version: int = FORMAT_VERSION

    @property
    def name(self) -> str:
        return self.details.get("name", "")

    @property
    def title(self) -> str:
        return self.name or self.details.get("patient_id", "")

    @property
    def revision(self) -> int:
        return len(self.changes)

    @property
    def changed_since_signing(self) -> tuple[str, ...]:
        later = self.changes[self.signatures[-1].revision :] if self.signatures else ()
        return tuple(dict.fromkeys(name for change in later for name in change.edits))

    @property
    def sign_off(self) -> SignOff:
        if not self.signatures:
            return "unsigned"
        if self.changed_since_signing:
            return "changed"
        return "amended" if self.signatures[1:] else "signed"

    @property
    def bundles(self) -> list[Bundle]:
        """Every set of files that the store holds for it, the maps of signed versions included."""
        copies = [one.files for one in self.attachments if one.is_copy]
        ever = (*self.attachments, *(one for s in self.signatures for one in s.attachments))
        parts = (part for one in ever for part in (one.finding, *one.measures.values()))
        results = (part.results for part in parts if part)
        return copies + list({bundle.id: bundle for bundle in results if bundle}.values())

    def attachment(self, number: int) -> Attachment:
        for one in self.attachments:
            if one.number == number:
                return one
        raise NotFoundError(f"case {self.id} has no attachment {number}")


class NotFoundError(InputError):
    """There is no such case or attachment."""


class ConflictError(InputError):
    """Someone else's change would be lost."""
