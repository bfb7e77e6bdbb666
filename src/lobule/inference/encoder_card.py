"""What has to be known of an encoder besides its network: how it takes its tiles."""

from pathlib import Path
from typing import Literal

import msgspec

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.core.versioned import check_version
from lobule.inference.card import MAX_TILE_PX
from lobule.inference.card_file import MAX_CARD_BYTES

ENCODER_CARD_VERSION = 1
Colour = tuple[float, float, float]
Normalisation = Literal["imagenet", "half", "none"]
NORMALISATIONS: dict[str, tuple[Colour, Colour]] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "half": ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "none": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
}


class EncoderCard(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The network takes `(rgb / 255 - mean) / std`. `mpp` and `tile_px` are its usual tiles'."""

    format_version: int = ENCODER_CARD_VERSION
    name: str | None = None
    mean: Colour | None = None
    std: Colour | None = None
    mpp: float | None = None
    tile_px: int | None = None
    input_px: int | None = None
    output: str | None = None
    """The name of the output that holds the embedding."""

    def __post_init__(self) -> None:
        if (self.mean is None) != (self.std is None):
            raise InputError("mean and std go together")
        if not all(0 <= m <= 1 for m in self.mean or ()) or not all(
            0 < s <= 1 for s in self.std or ()
        ):
            raise InputError("mean and std are on a scale of 0 to 1, with std above zero")
        if self.input_px is not None and not 0 < self.input_px <= MAX_TILE_PX:
            raise InputError(f"input_px must be from 1 to {MAX_TILE_PX}")


class _Stamp(msgspec.Struct):
    format_version: int = ENCODER_CARD_VERSION
    classes: msgspec.Raw = msgspec.Raw()


class _Published(msgspec.Struct):
    """The entries that matter of Transformers' and timm's own files."""

    do_normalize: bool = True
    image_mean: Colour | None = None
    image_std: Colour | None = None
    pretrained_cfg: "_Published | None" = None
    mean: Colour | None = None
    std: Colour | None = None


def read_encoder_card(network: Path, named: Path | None = None) -> EncoderCard:
    """Its own card or, failing that, what the files that it was published with say."""
    own = (named, network.with_suffix(".json"), network.with_name("card.json"))
    published = [network.with_name(name) for name in ("preprocessor_config.json", "config.json")]
    for path in (one for one in (*own, *published) if one and one.is_file()):
        if path.stat().st_size > MAX_CARD_BYTES:
            raise InputError(f"{path}: a model card may be {MAX_CARD_BYTES // 2**20} MB at most")
        try:
            content = path.read_text("utf-8-sig")
            return _as_published(content) if path in published else _own(content)
        except (msgspec.MsgspecError, UnicodeError, RecursionError, InputError) as error:
            template = "{path}: {why}"
            raise InputError(
                because("bad_card", template, path=str(path), why=str(error))
            ) from None
    return EncoderCard()


def _own(content: str) -> EncoderCard:
    stamp = msgspec.json.decode(content, type=_Stamp)
    if len(stamp.classes):
        raise InputError("it has classes, so it is a classifier's card, and not an encoder's")
    check_version(stamp.format_version, ENCODER_CARD_VERSION, "the card")
    return msgspec.json.decode(content, type=EncoderCard)


def _as_published(content: str) -> EncoderCard:
    said = msgspec.json.decode(content, type=_Published)
    if timm := said.pretrained_cfg:
        return EncoderCard(mean=timm.mean, std=timm.std)
    mean, std = (said.image_mean, said.image_std) if said.do_normalize else NORMALISATIONS["none"]
    return EncoderCard(mean=mean, std=std)
