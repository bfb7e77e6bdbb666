"""What the makers of pathology encoders prescribe, and their published files do not say."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lobule.inference.encoder_card import NORMALISATIONS, Colour

Pooling = Literal["its own", "class token", "class token and mean"]


@dataclass(frozen=True)
class Recipe:
    """What is None is left to the published files."""

    name: str | None = None
    """Trident's name for it, under which its slide encoders look for features."""
    scaling: tuple[Colour, Colour] | None = None
    pooling: Pooling = "its own"
    mpp: float = 0.5
    tile_px: int | None = None
    input_px: int | None = None
    timm: dict[str, Any] = field(default_factory=dict)
    swiglu: bool = False
    model_type: str | None = None
    """Transformers' own architecture, which stands in for code that is published with it."""


_IMAGENET, _HALF = NORMALISATIONS["imagenet"], NORMALISATIONS["half"]
_BIOPTIMUS = (0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517)
_HISTAI = (0.7068, 0.5755, 0.722), (0.195, 0.2316, 0.1816)
_LAYER_SCALE = {"init_values": 1e-5}
_UNI2 = {
    "img_size": 224, "patch_size": 14, "depth": 24, "num_heads": 24, "embed_dim": 1536,
    "mlp_ratio": 2.66667 * 2, "no_embed_class": True, "reg_tokens": 8, **_LAYER_SCALE,
}  # fmt: skip
_KAIKO = {
    "vits16": "vit_small_patch16_224",
    "vits8": "vit_small_patch8_224",
    "vitb16": "vit_base_patch16_224",
    "vitb8": "vit_base_patch8_224",
    "vitl14": "vit_large_patch14_reg4_dinov2",
}


def _vit(name: str, scaling: tuple[Colour, Colour] | None, **particulars: Any) -> Recipe:
    return replace(Recipe(name, scaling, "class token", tile_px=224, input_px=224), **particulars)


KNOWN = {
    "MahmoodLab/UNI": _vit("uni_v1", _IMAGENET, tile_px=256, timm=_LAYER_SCALE),
    "MahmoodLab/UNI2-h": _vit("uni_v2", _IMAGENET, tile_px=256, timm=_UNI2, swiglu=True),
    "paige-ai/Virchow": _vit("virchow", _IMAGENET, pooling="class token and mean", swiglu=True),
    "paige-ai/Virchow2": _vit("virchow2", _IMAGENET, pooling="class token and mean", swiglu=True),
    "bioptimus/H-optimus-0": _vit("hoptimus0", _BIOPTIMUS, timm=_LAYER_SCALE | {"img_size": 224}),
    "bioptimus/H-optimus-1": _vit("hoptimus1", _BIOPTIMUS, timm=_LAYER_SCALE | {"img_size": 224}),
    "bioptimus/H0-mini": _vit("h0-mini", _BIOPTIMUS, swiglu=True),
    # Its makers crop the middle 224 pixels of 256, which is a tile of 224 at the same scale.
    "prov-gigapath/prov-gigapath": _vit("gigapath", _IMAGENET),
    "owkin/phikon": _vit("phikon", _IMAGENET),
    "owkin/phikon-v2": _vit("phikon_v2", _IMAGENET),
    "kaiko-ai/midnight": _vit("midnight12k", _HALF, pooling="class token and mean"),
    "histai/hibou-b": _vit("hibou_b", _HISTAI, model_type="dinov2_with_registers"),
    "histai/hibou-L": _vit("hibou_l", _HISTAI, model_type="dinov2_with_registers"),
    "1aurent/vit_small_patch8_224.lunit_dino": _vit("lunit-vits8", None),
    "1aurent/vit_small_patch16_224.lunit_dino": _vit("lunit-vits16", None),
    **{
        f"1aurent/{architecture}.kaiko_ai_towards_large_pathology_fms": _vit(
            f"kaiko-{size}", _HALF, tile_px=256
        )
        for size, architecture in _KAIKO.items()
    },
}


def recipe_for(name: str) -> Recipe:
    """By the name after the owner's, which is also what a downloaded folder is called."""
    by_name = {known.split("/")[1].lower(): recipe for known, recipe in KNOWN.items()}
    return by_name.get(name.lower(), Recipe())
