"""The card of any model: its task, how it takes its tiles, and what it is known to do."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobule.core.errors import InputError, refusal
from lobule.inference.rule import Rule

CARD_VERSION = 3
MAX_TILE_PX = 2048
SHIPPED = "shipped"
Task = Literal["classify", "nuclei", "embed"]
_MAX_NOUN_LETTERS = 60
_SAYS_NOTHING = re.compile(
    r"(class)?[\W\d_]*|pos|positive|[my]|yes|true|tumou?r|malignant|invasive", re.I
)


@dataclass(frozen=True, kw_only=True)
class EncoderUse:
    """The encoder of a learned model, and how it was run on the slides that were learned from."""

    name: str
    source: str
    """A hub name with its revision, the path of a file or folder, or "shipped"."""
    sha256: str
    output: str
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    precision: str


class Classes:
    """What follows from a classifier's classes, for its card and for a result's record of it."""

    name: str
    classes: tuple[str, ...]
    tumour_classes: tuple[str, ...]
    encoders: tuple[EncoderUse, ...]

    @property
    def is_learned(self) -> bool:
        """Whether `learn` made it, so that it answers for a slide as a whole."""
        return bool(self.encoders)

    @property
    def has_decision(self) -> bool:
        """Whether it tells tumour from other tissue: some of its classes are tumour, not all."""
        return 0 < len(self.tumour_classes) < len(self.classes)

    @property
    def reports_classes(self) -> bool:
        """Whether its classes say more than the one probability of tumour does."""
        return len(self.classes) > 2 or not self.has_decision or self.is_learned

    def require_decision(self, user: str) -> None:
        """Refuse a model with no tumour decision. `user` names what needs one, as in a template."""
        if not self.has_decision:
            template = user + " needs a model that tells tumour from other tissue: "
            template += "'{name}' tells apart only {classes}"
            raise refusal("no_decision", template, name=self.name, classes=", ".join(self.classes))

    def most_probable(self, probabilities: NDArray, is_tumour: ArrayLike) -> NDArray[np.intp]:
        """The index of the most probable class that does not contradict the tumour decision."""
        agrees = np.isin(self.classes, self.tumour_classes) == np.asarray(is_tumour)[..., None]
        return np.where(agrees | (not self.has_decision), probabilities, -1).argmax(axis=-1)


@dataclass(frozen=True, kw_only=True)
class ModelCard(Classes):
    """Tiles are cut `tile_px` a side at `mpp`. The network takes `(rgb / 255 - mean) / std`."""

    format_version: int = CARD_VERSION
    task: Task = "classify"
    name: str
    mpp: float
    tile_px: int
    input_px: int | None = None
    """The side that a tile is resized to for the network, where that is not `tile_px`."""
    cell_px: int | None = None
    """For a dense network, which takes a picture of any size: the side of each square it scores."""
    classes: tuple[str, ...] = ()
    tumour_classes: tuple[str, ...] = ()
    """With none of the classes, or all of them, the model makes no tumour decision."""
    finds: str = ""
    """What the tumour classes are called in results, such as "carcinoma in situ"."""
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    std: tuple[float, float, float] = (1.0, 1.0, 1.0)
    output: Literal["logits", "probabilities"] = "logits"
    embedding: str | None = None
    """For an encoder: the name of the output that holds the embedding, if not the first."""
    threshold: float = 0.5
    views: int = 1
    """How many of a tile's eight flips and turns are averaged when it is scored alone."""
    int8: bool = False
    """Whether a copy of the network in 8-bit integers lies beside it, as NAME.int8."""
    rule: Rule = field(default_factory=Rule)
    close_look: str | None = None
    """The model that looks closer at what this one raises: "shipped", or a path from this card."""
    weight: float = 1.0
    """As a close look: how much its log-odds count beside the first look's."""
    encoders: tuple[EncoderUse, ...] = ()
    """For a learned model, which has a head in place of a network: whose embeddings it joins."""
    corrects_light: bool = True
    """For a learned model: whether it takes a photograph with its lighting evened out."""
    method: str = ""
    data: dict[str, Any] = field(default_factory=dict, hash=False)
    scores: dict[str, Any] = field(default_factory=dict, hash=False)
    limits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.mpp < math.inf:
            raise InputError("a model's mpp must be above zero")
        if not all(0 < side <= MAX_TILE_PX for side in (self.tile_px, self.network_px)):
            raise InputError(f"a model's tile_px and input_px must be from 1 to {MAX_TILE_PX}")
        if any(len(set(names)) < len(names) for names in (self.classes, self.tumour_classes)):
            raise InputError("a model's classes and tumour_classes must not repeat a name")
        if (self.task == "embed") == bool(self.classes):
            raise InputError("an encoder's card has no classes, and every other model's has some")
        if not set(self.tumour_classes) <= set(self.classes):
            raise InputError("a model's tumour_classes must be among its classes")
        if self.close_look is not None:
            self.require_decision("a close_look")
        if not all(0 <= mean <= 1 for mean in self.mean) or not all(0 < s <= 1 for s in self.std):
            raise InputError(
                "a model's mean and std are on a scale of 0 to 1, with std above zero: "
                "divide values on a scale of 0 to 255 by 255"
            )
        if not 0 < self.threshold < 1:
            raise InputError("a model's threshold must lie between 0 and 1")
        if self.views not in (1, 2, 4, 8):
            raise InputError("a model's views must be 1, 2, 4 or 8")
        if len(self.finds) > _MAX_NOUN_LETTERS or not self.finds.isprintable():
            raise InputError(f"what a model finds is a name of up to {_MAX_NOUN_LETTERS} letters")
        if not 0 < self.weight < math.inf:
            raise InputError("a model's weight must be above zero")
        if self.cell_px is not None and not (
            0 < self.cell_px <= self.tile_px == self.network_px and self.output == "logits"
        ):
            raise InputError("a dense model gives logits for cells within a tile, with no input_px")

    @property
    def finding(self) -> str:
        """`finds`, or else the tumour class's own name, if that says more than "tumour"."""
        if not self.has_decision:
            return ", ".join(self.classes)
        name, *others = self.tumour_classes
        says_more = len(name) <= _MAX_NOUN_LETTERS and not _SAYS_NOTHING.fullmatch(name.strip())
        own = " ".join(name.replace("_", " ").split()) if says_more and not others else "tumour"
        return self.finds.strip() or own

    @property
    def network_px(self) -> int:
        return self.tile_px if self.input_px is None else self.input_px

    def tumour_probability(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        columns = [self.classes.index(name) for name in self.tumour_classes]
        return probabilities[..., columns].sum(axis=-1).clip(0, 1)
