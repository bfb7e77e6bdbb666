"""Networks of timm and Transformers, each made to give an embedding and its layers."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lobule.core.errors import InputError, refusal
from lobule.inference.hub.known import Recipe
from lobule.inference.hub.published import CONFIG, Published

_DEPTHS = (1 / 2, 3 / 4, 1)
_STAGES = 3
_USUAL_PX = 224
_TIMM_ANY_SIZE = ("vit_", "deit", "eva")


class Backbone(nn.Module):
    """`forward` gives the embedding that the makers prescribe, and the layers to learn from."""

    network: Any
    usual_px = _USUAL_PX

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    def of_tokens(
        self, own: Tensor | None, layers: Sequence[Tensor], prefix: int
    ) -> tuple[Tensor, Tensor]:
        """Each layer starts with `prefix` tokens that are no patches; first, the class token."""
        pairs = [[one[:, 0]] * bool(prefix) + [one[:, prefix:].mean(1)] for one in layers]
        if self.recipe.pooling == "class token and mean":
            own = torch.cat(pairs[-1], 1)
        elif self.recipe.pooling == "class token" or own is None or own.ndim != 2:
            own = pairs[-1][0]
        return own, torch.cat([part for pair in pairs for part in pair], 1)

    def of_maps(self, own: Tensor, stages: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return own.flatten(1), torch.cat([one.mean((2, 3)) for one in stages[-_STAGES:]], 1)


def load_backbone(published: Published, recipe: Recipe, trust: bool) -> Backbone:
    config = json.loads((published.folder / CONFIG).read_bytes())
    if "architecture" in config:
        return _Timm(published, recipe, config["architecture"]).eval()
    if "auto_map" in config and not (trust or recipe.model_type):
        template = "{name} comes with code of its own: if you trust its makers, give {@trust}"
        raise refusal("trust_needed", template, name=published.name)
    return _Transformers(published, recipe, config, trust).eval()


def _blocks(depth: int) -> list[int]:
    """Counted from 1."""
    return [max(1, int(depth * share)) for share in _DEPTHS]


class _Timm(Backbone):
    def __init__(self, published: Published, recipe: Recipe, architecture: str) -> None:
        import timm

        super().__init__(recipe)
        if len(published.weights) > 1:  # timm would look for a pickle in their place
            raise InputError(f"{published.name}: timm reads weights only from a single file")
        arguments = dict(recipe.timm)
        if recipe.swiglu:
            arguments |= {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": nn.SiLU}
        if architecture.startswith(_TIMM_ANY_SIZE):
            arguments["dynamic_img_size"] = True
        # Its classifier stays: asked to drop that, timm no longer insists that the weights fit.
        self.network = timm.create_model(
            f"local-dir:{published.folder}", pretrained=True, exportable=True, **arguments
        )
        if "dynamic_img_size" not in arguments:
            self.usual_px = self.network.pretrained_cfg["input_size"][-1]

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        network = self.network
        if not hasattr(network, "num_prefix_tokens"):
            last, stages = network.forward_intermediates(tiles, _STAGES)
            return self.of_maps(network.forward_head(last, pre_logits=True), stages)
        chosen = _blocks(len(network.blocks))
        indices = sorted({block - 1 for block in chosen})
        last, parts = network.forward_intermediates(
            tiles, indices, return_prefix_tokens=True, norm=True, output_fmt="NLC"
        )
        prefix = network.num_prefix_tokens
        tokens = [torch.cat(one[::-1], 1) if prefix else one for one in parts]
        layers = [tokens[indices.index(block - 1)] for block in chosen]
        return self.of_tokens(network.forward_head(last, pre_logits=True), layers, prefix)


class _Transformers(Backbone):
    def __init__(
        self, published: Published, recipe: Recipe, entries: dict[str, Any], trust: bool
    ) -> None:
        import inspect

        from transformers import AutoConfig, AutoModel

        super().__init__(recipe)
        config = None
        if recipe.model_type:
            kept = entries.keys() - {"model_type", "auto_map"}
            config = AutoConfig.for_model(recipe.model_type, **{key: entries[key] for key in kept})
        network, report = AutoModel.from_pretrained(
            published.folder,
            config=config,
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=trust and not config,
            use_safetensors=not published.is_pickled,
            output_loading_info=True,
        )
        # ViT's is a further layer, which is trained for a classifier if at all.
        if hasattr(getattr(network, "pooler", None), "dense"):
            network.pooler = None
        unset = [key for key in report["missing_keys"] if not key.startswith("pooler.")]
        if unset := [key for key in unset if not key.endswith("mask_token")]:
            raise InputError(f"{published.name}: its weights lack {min(unset)}")
        takes = inspect.signature(network.forward).parameters
        if "pixel_values" not in takes or "input_ids" in takes:
            raise InputError(f"{published.name} is not an encoder of pictures alone")
        self.network = network
        self.options = {name: True for name in ("interpolate_pos_encoding",) if name in takes}

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        network = self.network
        result = network(pixel_values=tiles, output_hidden_states=True, **self.options)
        own = result.get("pooler_output")
        states = result.get("reshaped_hidden_states") or result.hidden_states
        if states[-1].ndim == 4:
            return self.of_maps(own, states)
        norm = network.layernorm if hasattr(network, "layernorm") else network.norm
        layers = [norm(states[block]) for block in _blocks(len(states) - 1)[:-1]]
        patches = (int(tiles.shape[-1]) // network.config.patch_size) ** 2
        prefix = int(states[-1].shape[1]) - patches
        return self.of_tokens(own, [*layers, result.last_hidden_state], prefix)
