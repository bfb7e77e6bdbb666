"""Which tiles a user asks for."""

from dataclasses import dataclass, field, fields, replace
from typing import Literal

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.inference.card import MAX_TILE_PX
from lobule.inference.encoder import Encoder, encoder_source, load_encoder
from lobule.inference.encoder_card import EncoderOutput, Normalisation
from lobule.results.options import UNRECORDED, Location
from lobule.slides.scale import COARSEST_MPP, FINEST_MPP
from lobule.tumour.options import MAX_OVERLAP
from lobule.tumour.within import WithinKeywords, WithinOptions

PictureFormat = Literal["png", "jpeg"]
_MIN_TILE_PX = 16
_ENCODERS_TILE_PX = 224


@dataclass(frozen=True, kw_only=True)
class TileSettings:
    """The size, scale and form of the tiles, once the encoder has had its say."""

    tile_px: int = 256
    tile_mpp: float = 0.5
    overlap: float = 0.0
    min_tissue: float = 0.5
    format: PictureFormat | None = "png"
    """None where there are embeddings in place of pictures."""

    def __post_init__(self) -> None:
        for name, least, most in (
            ("tile_px", _MIN_TILE_PX, MAX_TILE_PX),
            ("tile_mpp", FINEST_MPP, COARSEST_MPP),
            ("overlap", 0, MAX_OVERLAP),
            ("min_tissue", 0, 1),
        ):
            if not least <= getattr(self, name) <= most:
                template = f"{{@{name}}} must be from {{least:g}} to {{most:g}}"
                raise InputError(because("out_of_range", template, least=least, most=most))
        if self.tile_px % 1:
            raise InputError(because("bad_input", "{@tile_px} must be a whole number"))
        if self.format not in ("png", "jpeg", None):
            raise InputError(because("bad_input", "{@format} must be png or jpeg"))
        object.__setattr__(self, "tile_px", int(self.tile_px))

    @property
    def stride_px(self) -> int:
        return round(self.tile_px * (1 - self.overlap))


class TileKeywords(WithinKeywords, total=False):
    tile_px: int | None
    tile_mpp: float | None
    overlap: float | None
    min_tissue: float | None
    format: PictureFormat | None
    model: Location | None
    normalise: Normalisation | None
    output: EncoderOutput
    trust: bool
    for_learning: bool


@dataclass(frozen=True, kw_only=True)
class TileOptions(WithinOptions):
    """What is None is left to the encoder, or else to the defaults of `TileSettings`."""

    tile_px: int | None = None
    tile_mpp: float | None = None
    overlap: float | None = None
    min_tissue: float | None = None
    format: PictureFormat | None = None
    normalise: Normalisation | None = field(default=None, metadata=UNRECORDED)
    """The encoder's record holds the mean and std that it stands for."""
    output: EncoderOutput = field(default="embedding", metadata=UNRECORDED)
    """The encoder's record holds this too."""
    trust: bool = field(default=False, metadata=UNRECORDED)
    for_learning: bool = False
    """As `learn` embeds: all the tissue, by the encoder's layers and the shipped networks'."""

    def __post_init__(self) -> None:
        model = self.model
        super().__post_init__()
        if model is not None:
            object.__setattr__(self, "model", encoder_source(model))
        elif self.normalise or self.trust or self.output != "embedding":
            name = "normalise" if self.normalise else "trust" if self.trust else "output"
            raise InputError(
                because("bad_input", f"{{@{name}}} is for an encoder: give {{@model}}")
            )
        if self.format and self.model is not None:
            template = "{@format} is for pictures, and {@model} gives embeddings in their place"
            raise InputError(because("bad_input", template))
        if self.shapes_the_map and self.within != "tumour":
            template = "{@tumour_model}, {@threshold} and {@look} are for {@within} tumour"
            raise InputError(because("bad_input", template))
        narrowing = self.overlap or self.min_tissue or self.within != "tissue"
        if self.for_learning and (narrowing or model is None):
            raise InputError("tiles for learning cover all the tissue, and need an encoder")

    def encoder(self) -> Encoder | None:
        if self.model is None:
            return None
        output = "layers" if self.for_learning else self.output
        return load_encoder(self.model, self.normalise, output=output, trust=self.trust)

    def tile_settings(self, encoder: Encoder | None) -> TileSettings:
        usual = TileSettings()
        if encoder:
            card = encoder.card
            tile_px = card.tile_px or card.input_px or _ENCODERS_TILE_PX
            usual = TileSettings(tile_px=tile_px, tile_mpp=card.mpp or usual.tile_mpp, format=None)
        asked = {one.name: getattr(self, one.name) for one in fields(TileSettings)}
        return replace(usual, **{name: value for name, value in asked.items() if value is not None})
