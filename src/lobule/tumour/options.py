"""What a user may ask of a tumour map."""

from dataclasses import dataclass, field
from typing import Literal

from lobule.core.errors import InputError
from lobule.inference.model import PatchModel
from lobule.results.options import UNRECORDED, Keywords, Location, Options

Depth = Literal["full", "quick"]

MAX_OVERLAP = 0.875


def check_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise InputError("the threshold must lie between 0 and 1")


class MapKeywords(Keywords, total=False):
    model: PatchModel | Location | None
    threshold: float | None
    look: Depth
    overlap: float | None
    views: int | None
    dissect: bool


@dataclass(frozen=True, kw_only=True)
class MapOptions(Options):
    threshold: float | None = None
    look: Depth = "full"
    """A quick one leaves out the close look."""
    overlap: float | None = None
    views: int | None = None
    """How many flips and turns of each window are averaged: test-time augmentation."""
    dissect: bool = field(default=False, metadata=UNRECORDED)
    """Whether the folder also gets the guide for macrodissection."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            check_threshold(self.threshold)
        if self.look not in ("full", "quick"):
            raise InputError("the look must be full or quick")
        if self.overlap is not None and not 0 <= self.overlap <= MAX_OVERLAP:
            raise InputError(f"the overlap must be from 0 to {MAX_OVERLAP}, such as 0.5 for half")
        if self.views not in (None, 1, 2, 4, 8):
            raise InputError("views must be 1, 2, 4 or 8")
