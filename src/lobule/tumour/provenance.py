"""What made a map: the models, and what they were shown."""

from dataclasses import dataclass
from typing import Literal

from lobule.inference.card import Classes, EncoderUse
from lobule.inference.card_file import card_sha256
from lobule.inference.model import PatchModel
from lobule.results.provenance import Provenance


@dataclass(frozen=True, kw_only=True)
class ModelRecord(Classes):
    name: str
    sha256: str
    card_sha256: str
    mpp: float
    tile_px: int
    threshold: float
    finds: str
    classes: tuple[str, ...]
    tumour_classes: tuple[str, ...]
    close_look: "ModelRecord | None" = None
    encoders: tuple[EncoderUse, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """What the network was shown."""

    level: int
    colours: Literal["as stored, without the colour profile"] = (
        "as stored, without the colour profile"
    )
    overlap: float
    windows: int = 0
    views: int = 0
    """Flips and turns averaged for each window."""
    staggered_views: bool = False
    """Whether overlapping windows were each given another flip."""
    raised: int | None = None
    """For a close look: the tiles of all candidates, of which it judged `windows`."""
    out_of_focus: int | None = None


@dataclass(frozen=True, kw_only=True)
class MapProvenance(Provenance[ModelRecord]):
    sampling: Sampling
    """Of the leading pass, as `runtime` is."""


def model_record(model: PatchModel, with_close_look: bool = True) -> ModelRecord:
    card, close = model.card, model.close_look if with_close_look else None
    return ModelRecord(
        name=card.name,
        sha256=model.sha256,
        card_sha256=card_sha256(card),
        mpp=card.mpp,
        tile_px=card.tile_px,
        threshold=card.threshold,
        finds=card.finding,
        classes=card.classes,
        tumour_classes=card.tumour_classes,
        encoders=card.encoders,
        close_look=model_record(close, with_close_look=False) if close else None,
    )
