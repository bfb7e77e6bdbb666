"""The blocks of a report's page. Every format that is read by eye shows this one structure."""

from dataclasses import dataclass
from typing import Literal

from lobule.core.notice import RESEARCH_USE

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Picture:
    content: bytes
    kind: Literal["jpeg", "svg"]


@dataclass(frozen=True)
class Section:
    title: str
    lead: str = ""
    picture: str | None = None  # its key among the report's pictures
    pairs: Pairs = ()
    table: tuple[tuple[str, ...], ...] = ()  # the first row is the header
    points: tuple[str, ...] = ()
    small_print: tuple[str, ...] = ()
    is_brief: bool = False
    """Whether it is set small and close, with its pairs beside its picture."""


@dataclass(frozen=True)
class Document:
    title: str
    reference: str
    identity: Pairs
    source: str
    """Whose answer the headline is."""
    headline: str
    standing: str
    tone: str
    synopsis: Pairs
    diagnosis: str
    summary: tuple[str, ...]
    alerts: tuple[str, ...]
    opening: tuple[Section, ...]
    """With all of the above, the first page."""
    sections: tuple[Section, ...]
    notice: str = RESEARCH_USE
