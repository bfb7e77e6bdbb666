"""Random changes that make one laboratory's patches look like many laboratories'."""

import io
import math
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

# Optical density per RGB channel of haematoxylin and eosin (Ruifrok and Johnston, 2001), and
# the direction that neither explains.
STAINS = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])


def augment(tiles: Tensor) -> Tensor:
    """Augment float NCHW tiles from 0 to 1, drawing from PyTorch's global generator."""
    return another_laboratory(_sometimes(0.4, flip_and_turn(tiles), _zoom_and_rotate))


def augment_in_fours(tiles: Tensor) -> Tensor:
    """Augment tiles so that each four share a stain and a camera, as neighbours on a slide do."""
    tiles = _sometimes(0.3, flip_and_turn(tiles), _zoom_and_rotate)
    return from_mosaics(another_laboratory(to_mosaics(tiles)))


def another_laboratory(tiles: Tensor) -> Tensor:
    tiles = _sometimes(0.75, tiles, _restain)
    tiles = _sometimes(0.5, tiles, _refocus)
    return _sometimes(0.15, tiles, _compress)


def another_microscope(tiles: Tensor) -> Tensor:
    """Another laboratory's, and at times through an objective of half the power."""
    return _sometimes(0.15, another_laboratory(_sometimes(0.25, tiles, _soften)), _compress)


def augment_gently(tiles: Tensor) -> Tensor:
    """Augment tiles for fine-tuning to one laboratory, whose stain is the thing to learn."""
    return _sometimes(0.25, _sometimes(0.3, flip_and_turn(tiles), _zoom_and_rotate), _restain)


def cut_out(tiles: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """With that `share` of the tiles cut to a piece on bare glass, and each pixel's share left.

    Tumour and other tissue are cut alike, so glass says nothing about either.
    """
    n, _, side, _ = tiles.shape
    places = (torch.arange(side) + 0.5) / side
    x, y = places - _uniform(0, 1, n, 1, 1), places[:, None] - _uniform(0, 1, n, 1, 1)
    radius = 0.35 * _factor(3, n, 1, 1)
    is_square = torch.rand(n, 1, 1) < 0.25
    distance = torch.where(is_square, torch.maximum(x.abs(), y.abs()), torch.hypot(x, y))
    ragged = F.interpolate(torch.randn(n, 1, 8, 8), side, mode="bicubic")[:, 0]
    depth = radius - distance + ragged * _uniform(-0.05, 0.08, n, 1, 1).clamp(min=0)
    kept = (depth * side + 0.5).clamp(0, 1)[:, None]
    kept[(torch.rand(n) >= share) | (kept.mean((1, 2, 3)) < 0.03)] = 1
    glass = (_uniform(0.88, 1.03, n, 1, 1, 1) * _factor(1.015, n, 3, 1, 1)).clamp(max=1)
    return torch.lerp(glass, tiles, kept), kept


def cut_out_in_fours(tiles: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Cut tiles to pieces on glass as `cut_out` does, with one piece spanning each four tiles."""
    pictures, kept = cut_out(to_mosaics(tiles), share)
    return from_mosaics(pictures), from_mosaics(kept)


def flip_and_turn(tiles: Tensor) -> Tensor:
    tiles = _sometimes(0.5, tiles.clone(), lambda chosen: chosen.flip(2))
    tiles = _sometimes(0.5, tiles, lambda chosen: chosen.flip(3))
    return _sometimes(0.5, tiles, lambda chosen: chosen.transpose(2, 3))


def _sometimes(share: float, tiles: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    chosen = torch.rand(len(tiles)) < share
    if chosen.any():
        tiles[chosen] = change(tiles[chosen]).clamp(0, 1)
    return tiles


def _uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def _factor(most: float, *shape: int) -> Tensor:
    """Between 1 / most and most, evenly on a log scale."""
    return _uniform(-math.log(most), math.log(most), *shape).exp()


def _zoom_and_rotate(tiles: Tensor) -> Tensor:
    n = len(tiles)
    angle, zoom = _uniform(-math.pi / 4, math.pi / 4, n), _factor(1.25, n)
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    linear = torch.stack([cos, -sin, sin, cos], 1).view(n, 2, 2) * _factor(1.1, n, 1, 2)
    affine = torch.cat([linear, _uniform(-0.15, 0.15, n, 2, 1)], 2)
    grid = F.affine_grid(affine, list(tiles.shape), align_corners=False)
    return F.grid_sample(tiles, grid, "bicubic", "reflection", align_corners=False)


def _restain(tiles: Tensor) -> Tensor:
    """Other dyes, in other amounts, under another lamp and camera."""
    n = len(tiles)
    dyes = (STAINS + 0.12 * torch.randn(n, 3, 3)) * _factor(1.5, n, 3, 1) * _factor(1.4, n, 1, 1)
    mixing = (STAINS.inverse() @ dyes).transpose(1, 2) * _factor(1.3, n, 3, 1)
    density = -tiles.clamp(min=0.02).log().flatten(2)
    tiles = (-(mixing @ density)).exp().view_as(tiles)
    grey = tiles.mean(1, keepdim=True)
    tiles = grey + (tiles - grey) * _uniform(0.3, 1.4, n, 1, 1, 1)
    mean = tiles.mean((2, 3), keepdim=True)
    tiles = mean + (tiles - mean) * _factor(1.4, n, 1, 1, 1)
    lamp = _uniform(0.75, 1.1, n, 1, 1, 1) * _factor(1.08, n, 3, 1, 1)
    return tiles * lamp


def _refocus(tiles: Tensor) -> Tensor:
    """From a blur to an unsharp mask, with a little sensor noise."""
    n = len(tiles)
    line = torch.tensor([0.25, 0.5, 0.25])
    kernel = torch.outer(line, line).expand(3, 1, 3, 3)
    blurred = F.conv2d(F.pad(tiles, (1, 1, 1, 1), "reflect"), kernel, groups=3)
    noise = torch.randn_like(tiles[:, :1]) * _uniform(0, 0.015, n, 1, 1, 1)
    return tiles + (blurred - tiles) * _uniform(-0.8, 0.8, n, 1, 1, 1) + noise


def _soften(tiles: Tensor) -> Tensor:
    line = (-((torch.arange(-3.0, 4) / _uniform(0.5, 1.3)) ** 2) / 2).exp()
    kernel = (torch.outer(line, line) / line.sum() ** 2).expand(3, 1, 7, 7)
    return F.conv2d(F.pad(tiles, (3, 3, 3, 3), "reflect"), kernel, groups=3)


def _compress(tiles: Tensor) -> Tensor:
    pictures = (tiles * 255).round().byte().permute(0, 2, 3, 1).contiguous().numpy()
    for picture, quality in zip(pictures, torch.randint(50, 96, (len(tiles),)), strict=True):
        encoded = io.BytesIO()
        Image.fromarray(picture).save(encoded, "JPEG", quality=int(quality))
        picture[:] = np.asarray(Image.open(encoded))
    return torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255


def to_mosaics(tiles: Tensor) -> Tensor:
    """Each four tiles as one picture."""
    _, channels, side, _ = tiles.shape
    fours = tiles.reshape(-1, 2, 2, channels, side, side)
    return fours.permute(0, 3, 1, 4, 2, 5).reshape(-1, channels, 2 * side, 2 * side)


def from_mosaics(mosaics: Tensor) -> Tensor:
    channels, side = mosaics.shape[1], mosaics.shape[2] // 2
    fours = mosaics.reshape(-1, channels, 2, side, 2, side)
    return fours.permute(0, 2, 4, 1, 3, 5).reshape(-1, channels, side, side)
