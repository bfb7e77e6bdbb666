"""What made a result: the analysis, the slide, the model and the settings."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lobule.core.reasons import Reason
from lobule.slides.fingerprint import fingerprint
from lobule.slides.reader import Scene
from lobule.slides.slide import Slide, printable

Model = TypeVar("Model")


@dataclass(frozen=True, kw_only=True)
class SlideRecord:
    """A slide as a result records it, without any of its text fields, which may name a patient."""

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
class Provenance(Generic[Model]):
    """How a result was made. A rerun skips a slide if all this but `lobule_version` still holds."""

    analysis: str
    analysis_version: int
    lobule_version: str
    slide: SlideRecord
    model: Model
    settings: dict[str, Any]
    region_from: dict[str, Any] | None = None
    """The name, version and model of the analysis that found the region of interest, if one did."""
    runtime: dict[str, Any] | None = None
    """The arithmetic that the network ran in, where that is chosen slide by slide."""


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
