"""The first blocks of DINOv2's small transformer (Oquab et al., 2023), frozen, for its features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lobule.training.fitting.weights import State
from lobule.training.networks.resnet import ImageNetScaling

_PATCH_PX = 14
_PATCHES = 6
"""Along a side. Tiles are resized to fit."""
_HEAD_WIDTH = 64
_READ_AFTER_BLOCKS = (7, 9)


@torch.no_grad()
def features(weights: State, tiles: Tensor) -> Tensor:
    """For each tile, the class token and the mean of the other tokens, at two depths."""
    pixels = ImageNetScaling()(F.interpolate(tiles, _PATCH_PX * _PATCHES, mode="bicubic"))
    patches = F.conv2d(pixels, *_of(weights, "embeddings.patch_embeddings.projection"), _PATCH_PX)
    places = weights["embeddings.position_embeddings"]
    grid = places[:, 1:].mT.unflatten(2, (round((places.shape[1] - 1) ** 0.5), -1))
    patches = patches + F.interpolate(grid, _PATCHES, mode="bicubic")
    first = (weights["embeddings.cls_token"] + places[:, :1]).expand(len(tiles), 1, -1)
    tokens, read = torch.cat([first, patches.flatten(2).mT], 1), []
    for depth in range(max(_READ_AFTER_BLOCKS)):
        tokens = _block(weights, f"encoder.layer.{depth}", tokens)
        if depth + 1 in _READ_AFTER_BLOCKS:
            normal = F.layer_norm(tokens.float(), tokens.shape[2:])
            read += [normal[:, 0], normal[:, 1:].mean(1)]
    return torch.cat(read, 1)


def _of(weights: State, layer: str) -> tuple[Tensor, Tensor]:
    return weights[f"{layer}.weight"], weights[f"{layer}.bias"]


def _block(weights: State, name: str, tokens: Tensor) -> Tensor:
    def linear(layer: str, x: Tensor) -> Tensor:
        return F.linear(x, *_of(weights, f"{name}.{layer}"))

    def normal(layer: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[2:], *_of(weights, f"{name}.{layer}"), 1e-6)

    x = normal("norm1", tokens)
    query, key, value = (
        linear(f"attention.attention.{part}", x).unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2)
        for part in ("query", "key", "value")
    )
    mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
    tokens = tokens + weights[f"{name}.layer_scale1.lambda1"] * linear(
        "attention.output.dense", mixed
    )
    hidden = F.gelu(linear("mlp.fc1", normal("norm2", tokens)))
    return tokens + weights[f"{name}.layer_scale2.lambda1"] * linear("mlp.fc2", hidden)
