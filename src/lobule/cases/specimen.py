"""A specimen of a case: its details, what they amount to, and its signed versions."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from lobule.cases.attachment import Attachment
from lobule.clinical.calculation import Calculation
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import Reason

RULES = 3
"""Raise it when a clinical rule changes: opening a store then assesses its cases again."""

GRAVEST_FIRST = (
    *(Answer.MALIGNANT, Answer.SUSPICIOUS, Answer.DISAGREE),
    *(Answer.CANNOT_ASSESS, Answer.NOT_ASSESSED, Answer.NOT_SUSPICIOUS),
)
"""The outcomes that a specimen can have."""

SignOff = Literal["unsigned", "signed", "amended", "changed"]


@dataclass(frozen=True)
class Offer:
    """A value that was measured on a slide, or recorded for an earlier specimen.

    It becomes the fact called `name` only when it is accepted.
    """

    name: str
    value: str
    slide: int | None = None
    specimen: int | None = None
    origin: str = field(default="", compare=False)
    """Where it comes from, in words that identify nobody."""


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
    """The largest extent on a suspicious slide, reviewed or not, while no size is recorded."""
    disagreement: Reason | None = None  # why the facts cannot all be true
    rules: int = RULES
    offers: tuple[Offer, ...] = ()
    """The values that can be accepted."""
    origins: dict[str, Offer] = field(default_factory=dict)
    """For each fact that was accepted and not typed, the offer."""
    outdated: tuple[str, ...] = ()
    """Those of `origins` that their slide or specimen no longer gives."""

    def __post_init__(self) -> None:
        if self.outcome not in GRAVEST_FIRST or not self.origins.keys() >= set(self.outdated):
            raise InputError("an assessment's outcome or values do not fit together")

    @property
    def is_of_release_2(self) -> bool:
        """Whether it is from a version that 0.2.0 or earlier signed, which prints as it did."""
        return self.rules < 3

    @property
    def stage(self) -> str | None:
        """The stage in short, such as "IIB", or "ypIIB" after treatment."""
        if not (result := self.calculations.get("stage")):
            return None
        if result["stage"] == "pCR":
            return f"{result['t_category']} {result['n_category']}"
        return f"{result.values.get('prefix') or ''}{result['stage']}"


@dataclass(frozen=True)
class Signature:
    """Who signed a specimen and when, and all that was said of it and of the patient then."""

    time: datetime
    author: str
    reason: str
    revision: int
    details: dict[str, str]
    attachments: tuple[Attachment, ...]
    assessment: Assessment


@dataclass(frozen=True)
class Specimen:
    """A core, an excision or an aspirate. Its slides are among its case's attachments."""

    number: int
    details: dict[str, str]
    """Its side, kind (`specimen`), date, facts and conclusion."""
    assessment: Assessment
    accepted: dict[str, Offer] = field(default_factory=dict)
    """The last offer that was accepted for each fact. It counts while the fact has its value."""
    signatures: tuple[Signature, ...] = ()

    @property
    def description(self) -> str:
        """Such as "left core biopsy"."""
        from lobule.cases.details import shown

        words = [
            shown(name, self.details[name]) for name in ("side", "specimen") if name in self.details
        ]
        return " ".join(words if "specimen" in self.details else [*words, "specimen"])
