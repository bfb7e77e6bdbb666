"""The card that says how to feed a patch classifier and what it is known to do."""

from dataclasses import dataclass, field
from typing import Any, Literal

from lobule.core.errors import InputError

CARD_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    """The network takes float32 NCHW tiles of `(rgb / 255 - mean) / std`, `tile_px` a side."""

    format_version: int = CARD_VERSION
    name: str
    mpp: float
    tile_px: int
    classes: tuple[str, ...]
    tumour_classes: tuple[str, ...]
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    std: tuple[float, float, float] = (1.0, 1.0, 1.0)
    output: Literal["logits", "probabilities"] = "logits"
    threshold: float = 0.5
    views: int = 1
    """How many of a tile's eight flips and turns are averaged when it is scored alone."""
    method: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    limits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.mpp > 0 and self.tile_px > 0):
            raise InputError("a model's mpp and tile_px must be above zero")
        if not self.tumour_classes or not set(self.tumour_classes) < set(self.classes):
            raise InputError("a model's tumour_classes must be some, but not all, of its classes")
        if not 0 < self.threshold < 1:
            raise InputError("a model's threshold must lie between 0 and 1")
        if self.views not in (1, 2, 4, 8):
            raise InputError("a model's views must be 1, 2, 4 or 8")
