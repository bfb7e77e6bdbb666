"""An encoder's card: from its own file, from those that it was published with, or by default."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import msgspec

from lobule.core.errors import InputError, refusal
from lobule.inference.card import ModelCard
from lobule.inference.card_file import Entries, as_model_card, reading, up_to_date
from lobule.inference.model_files import model_name

Colour = tuple[float, float, float]
Normalisation = Literal["imagenet", "half", "none"]
NORMALISATIONS: dict[str, tuple[Colour, Colour]] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "half": ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "none": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
}
EncoderOutput = Literal["embedding", "layers"]
OUTPUTS = get_args(EncoderOutput)
_USUAL_MPP, _USUAL_TILE_PX = 0.5, 224
_PUBLISHED = ("preprocessor_config.json", "config.json")


class _Published(msgspec.Struct):
    """The entries that matter of Transformers' and timm's own files."""

    do_normalize: bool = True
    image_mean: Colour | None = None
    image_std: Colour | None = None
    pretrained_cfg: "_Published | None" = None
    mean: Colour | None = None
    std: Colour | None = None


def read_encoder_card(
    network: Path,
    named: Path | None,
    *,
    called: str,
    fixed_px: int | None,
    takes_uint8: bool,
    normalise: Normalisation | None,
) -> ModelCard:
    """The card `named`, or else one beside the network. `normalise` replaces its mean and std.

    `fixed_px` is the side of the network's input, if it takes only one.
    """
    if normalise not in (None, *NORMALISATIONS):
        raise refusal("bad_input", "{@normalise} must be imagenet, half or none")

    def completed(stated: Entries) -> ModelCard:
        if ("mean" in stated) != ("std" in stated):
            raise InputError("mean and std go together")
        side = stated.get("input_px") or fixed_px
        usual = {"task": "embed", "name": model_name(network), "mpp": _USUAL_MPP}
        return as_model_card(usual | {"tile_px": side or _USUAL_TILE_PX, "input_px": side} | stated)

    own = (named, network.with_suffix(".json"), network.with_name("card.json"))
    published = [network.with_name(name) for name in _PUBLISHED]
    if path := next((one for one in (*own, *published) if one and one.is_file()), None):
        with reading(path) as entries:
            stated = _as_published(entries) if path in published else up_to_date(entries, "embed")
            card = completed(stated)
    else:
        card = completed(stated := {})
    if normalise:
        mean, std = NORMALISATIONS[normalise]
        return replace(card, mean=mean, std=std)
    if "mean" not in stated and not takes_uint8:
        template = (
            "{path} does not say how its pixels are scaled, and a guess would give wrong "
            "embeddings: give {@normalise} (most encoders take imagenet), or a card with its mean "
            "and std (see docs/encoders.md)"
        )
        raise refusal("normalisation_needed", template, path=called)
    return card


def published_scaling(folder: Path) -> Entries:
    """The mean and std in the files of timm or Transformers, if they state them."""
    with reading(next(path for name in _PUBLISHED if (path := folder / name).is_file())) as entries:
        return _as_published(entries)


def _as_published(entries: Entries) -> Entries:
    said = msgspec.convert(entries, _Published)
    if timm := said.pretrained_cfg:
        mean, std = timm.mean, timm.std
    else:
        mean, std = (
            (said.image_mean, said.image_std) if said.do_normalize else NORMALISATIONS["none"]
        )
    return {name: value for name, value in (("mean", mean), ("std", std)) if value}
