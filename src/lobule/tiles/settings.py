"""Which tiles a user asks for."""

from dataclasses import dataclass, replace
from typing import Literal

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.inference.card import MAX_TILE_PX
from lobule.inference.encoder import Encoder
from lobule.slides.scale import COARSEST_MPP, FINEST_MPP
from lobule.tumour.options import MAX_OVERLAP, Within

PictureFormat = Literal["png", "jpeg"]
_SMALLEST_TILE_PX = 16
_ENCODERS_TILE_PX = 224


@dataclass(frozen=True, kw_only=True)
class TileSettings:
    tile_px: int = 256
    tile_mpp: float = 0.5
    overlap: float = 0.0
    min_tissue: float = 0.5
    within: Within = "tissue"
    format: PictureFormat | None = "png"
    """None where there are embeddings in place of pictures."""

    def __post_init__(self) -> None:
        for name, least, most in (
            ("tile_px", _SMALLEST_TILE_PX, MAX_TILE_PX),
            ("tile_mpp", FINEST_MPP, COARSEST_MPP),
            ("overlap", 0, MAX_OVERLAP),
            ("min_tissue", 0, 1),
        ):
            if not least <= getattr(self, name) <= most:
                template = f"{{@{name}}} must be from {{least:g}} to {{most:g}}"
                raise InputError(because("out_of_range", template, least=least, most=most))
        if self.tile_px % 1:
            raise InputError(because("bad_input", "{@tile_px} must be a whole number"))
        if self.within not in ("tissue", "tumour"):
            raise InputError(because("bad_input", "{@within} must be tissue or tumour"))
        if self.format not in ("png", "jpeg", None):
            raise InputError(because("bad_input", "{@format} must be png or jpeg"))
        object.__setattr__(self, "tile_px", int(self.tile_px))

    @property
    def stride_px(self) -> int:
        return round(self.tile_px * (1 - self.overlap))


def settings_for(encoder: Encoder | None, **asked: object) -> TileSettings:
    """What is None in `asked` is left to the encoder, or else to the defaults."""
    usual = TileSettings()
    if encoder:
        if asked.get("format"):
            template = "{@format} is for pictures, and {@model} gives embeddings in their place"
            raise InputError(because("bad_input", template))
        card = encoder.card
        tile_px = card.tile_px or card.input_px or _ENCODERS_TILE_PX
        usual = TileSettings(tile_px=tile_px, tile_mpp=card.mpp or usual.tile_mpp, format=None)
    given = {name: value for name, value in asked.items() if value is not None}
    return replace(usual, **given)  # type: ignore[arg-type]
