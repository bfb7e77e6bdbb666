"""A slide, picture or cytology table of a specimen, with all that was found on it."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

import msgspec

from lobule.cases.ids import Id
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import Reason
from lobule.results.figures import RegionFigures

Verdict = Literal["accept", "reject"]
Within = Literal["tissue", "tumour"]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

H_AND_E = "he"
STAINS = {H_AND_E: "H&E", "er": "ER", "pr": "PR", "ki67": "Ki-67", "her2": "HER2", "other": "Other"}
NUCLEAR_MARKERS = ("er", "pr", "ki67")
"""The immunostains that are scored. Each is also the name of the fact that its score can become."""
ROLES = ("tumour", "margin", "node")

_SLIDE_SIGNALS = (
    Answer.SUSPICIOUS,
    Answer.NOT_SUSPICIOUS,
    Answer.CANNOT_ASSESS,
    Answer.NO_DECISION,
)
_SIGNAL_OF_CALL = {
    Answer.MALIGNANT: Answer.SUSPICIOUS,
    Answer.INDETERMINATE: Answer.INDETERMINATE,
    Answer.CANNOT_ASSESS: Answer.CANNOT_ASSESS,
    Answer.BENIGN: Answer.NOT_SUSPICIOUS,
}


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
    predicted: str | None = None
    """Its most probable class, from a model that has classes of its own."""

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
    reviewed_extent_mm: float | None = None
    """The largest extent among the regions that were accepted or drawn."""

    @property
    def remarks(self) -> tuple[str, ...]:
        """What stands beside the decision, wherever that is shown."""
        return (*filter(None, [self.unseen]), *self.notes)


@dataclass(frozen=True)
class ModelAnswer:
    """What a model said of a slide at its own threshold, before any review."""

    signal: Answer
    score: Share | None
    threshold: Share


@dataclass(frozen=True)
class ClassAnswer:
    """What a model that has classes of its own said of a slide, before any review."""

    predicted: str
    probabilities: dict[str, float]
    areas_mm2: dict[str, float]
    """In which each class is the most probable."""


@dataclass(frozen=True)
class Frame:
    """A slide's bounds in level-0 pixels, and its scale."""

    bounds: tuple[int, int, int, int]
    mpp_x: float
    mpp_y: float


@dataclass(frozen=True)
class CountingOutline:
    """An area of an immunostain that the pathologist drew, to count in or to leave out."""

    is_left_out: bool
    corners: Annotated[tuple[tuple[int, int], ...], msgspec.Meta(min_length=4)]
    """In level-0 pixels."""


@dataclass(frozen=True, kw_only=True)
class Measures:
    """What one analysis, such as the count of cells, measured on a slide; or why nothing."""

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
    frame: Frame | None = None
    """None where the slide's map has it."""
    outlines: tuple[CountingOutline, ...] = ()
    """The figures are of the areas to count, or else of all the tissue, less those left out."""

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
    """A model's answer on carcinoma, for a slide or a table; or why any analysis failed."""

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
    unreviewed: ModelAnswer | None = None
    """Of a slide. A version that release 0.2.0 signed does not have it."""
    classes: ClassAnswer | None = None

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
    specimen: int = 1
    block: str | None = None
    stain: str = H_AND_E
    role: str | None = None
    measures: dict[str, Measures] = field(default_factory=dict)
    """Of each analysis that gives figures and no answer, by its name."""

    def __post_init__(self) -> None:
        if not self.files.sizes:
            raise InputError("an attachment has no files")
        if self.stain not in STAINS or self.role not in (None, *ROLES):
            raise InputError("an attachment has a stain or a role that is not known")

    @property
    def label(self) -> str:
        """A name for it that, unlike its file's, cannot identify the patient."""
        return f"{'Synthetic ' * self.synthetic}{self.kind} {self.number}".capitalize()

    @property
    def is_tissue(self) -> bool:
        return self.kind != AttachmentKind.CYTOLOGY

    @property
    def is_read_by_eye(self) -> bool:
        """Whether no analysis fits it. None knows lymph nodes, nor a membrane's stain."""
        return self.role == "node" or self.stain not in (H_AND_E, *NUCLEAR_MARKERS)

    @property
    def is_immunostain(self) -> bool:
        """Whether it is one that is scored."""
        return self.stain in NUCLEAR_MARKERS and not self.is_read_by_eye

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
    def is_mapped(self) -> bool:
        return bool(self.finding and self.finding.tissue)

    @property
    def is_analysed(self) -> bool:
        """Whether it has the result of the analysis that fits it."""
        if self.is_immunostain:
            return bool(self.measures)
        return self.finding is not None and self.finding.model is not None

    @property
    def is_waiting(self) -> bool:
        """Whether an analysis fits it, and has not been tried."""
        return not (self.is_read_by_eye or self.is_analysed or self.finding)

    def is_due(self, again: bool = False) -> bool:
        """Whether assessing analyses it. `again` spares what a review or a count rests on."""
        is_built_on = self.is_reviewed or any(
            m.within == "tumour" or m.outlines for m in self.measures.values()
        )
        return not self.is_read_by_eye and (not self.is_analysed or (again and not is_built_on))
