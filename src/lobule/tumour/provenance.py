"""What made a result: the slide, the model and the settings."""

from dataclasses import dataclass
from typing import Any, Literal

from lobule.core.reasons import Reason
from lobule.inference.card_file import card_sha256
from lobule.inference.model import PatchModel
from lobule.slides.fingerprint import fingerprint
from lobule.slides.reader import Scene
from lobule.slides.slide import Slide, printable
from lobule.tumour.options import Settings


@dataclass(frozen=True, kw_only=True)
class SlideRecord:
    file: str
    path: str
    sha256: str
    hashed: str
    """Which of the slide's bytes `sha256` covers."""
    size_bytes: int
    format: str
    width: int
    height: int
    bounds: tuple[int, int, int, int]
    mpp_x: float
    mpp_y: float
    scale_source: str
    synthetic: bool
    stamp: str | None = None
    """Of a file that `sha256` only samples: see `slides.fingerprint`."""
    scenes: tuple[Scene, ...] = ()
    notes: tuple[Reason, ...] = ()
    exif_orientation: int = 1


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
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
class Provenance:
    lobule_version: str
    slide: SlideRecord
    model: ModelRecord
    settings: Settings
    sampling: Sampling
    runtime: dict[str, Any] | None = None


def slide_record(slide: Slide) -> SlideRecord:
    scale, content = slide.require_scale(), fingerprint(slide.files)
    return SlideRecord(
        file=slide.name,
        path=printable(slide.path.resolve()),
        sha256=content.sha256,
        hashed=content.covers,
        size_bytes=content.size_bytes,
        format=slide.format,
        width=slide.width,
        height=slide.height,
        bounds=(slide.bounds.x, slide.bounds.y, slide.bounds.width, slide.bounds.height),
        mpp_x=scale.mpp_x,
        mpp_y=scale.mpp_y,
        scale_source=scale.source,
        synthetic=slide.synthetic,
        stamp=slide.stamp,
        scenes=slide.scenes,
        notes=slide.notes,
        exif_orientation=slide.exif_orientation,
    )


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
        close_look=model_record(close, with_close_look=False) if close else None,
    )
