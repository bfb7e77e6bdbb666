"""What made a result: the slide, the model and the settings."""

from dataclasses import dataclass
from typing import Any, Literal

from lobule.inference.precision import Precision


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


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    name: str
    sha256: str
    card_sha256: str
    mpp: float
    tile_px: int
    threshold: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What was asked for. None leaves the choice to the slide and the model's card."""

    mpp: float | None = None
    threshold: float | None = None
    overlap: float | None = None
    views: int | None = None
    precision: Precision = "auto"
    mask_sha256: str | None = None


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


@dataclass(frozen=True, kw_only=True)
class Provenance:
    lobule_version: str
    slide: SlideRecord
    model: ModelRecord
    settings: Settings
    sampling: Sampling
    runtime: dict[str, Any] | None = None
