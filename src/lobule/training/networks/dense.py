"""A network that scores every cell of a picture of any size in one pass."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lobule.training.fitting.augment import from_mosaics, to_mosaics
from lobule.training.networks.resnet import Block, ImageNetScaling

CELL_PX = 8
_CAST_CELLS = 7


def _without_cast(pictures: Tensor) -> Tensor:
    """Each part of a picture without the colour and contrast of the tile around it."""

    def around(values: Tensor) -> Tensor:
        cells = F.avg_pool2d(values, CELL_PX)
        return F.avg_pool2d(cells, _CAST_CELLS, 1, _CAST_CELLS // 2, count_include_pad=False)

    def enlarged(cells: Tensor) -> Tensor:
        return F.interpolate(cells, scale_factor=float(CELL_PX))

    mean = around(pictures)
    variance = (around(pictures * pictures) - mean * mean).mean(1, keepdim=True)
    return (pictures - enlarged(mean)) * enlarged((variance + 0.02).rsqrt())


class DenseResNet(nn.Module):
    """`ShortResNet` with one block to a stage, under the same names, so it can start from one."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.conv1 = nn.Conv2d(6, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128))
        self.layer3 = nn.Sequential(Block(128, 256))
        self.head = nn.Conv2d(256, classes, 1)

    def cells(self, pictures: Tensor) -> Tensor:
        """Logits by picture, class, row and column. The sides are whole cells."""
        x = self.scaling(pictures)
        x = self.conv1(torch.cat([x, _without_cast(x)], 1))
        x = self.layer2(self.layer1(F.max_pool2d(F.relu(self.bn1(x)), 3, 2, 1)))
        logits = F.interpolate(self.head(self.layer3(x)).float(), scale_factor=2.0, mode="bilinear")
        return logits[..., : x.shape[2], : x.shape[3]]

    def forward(self, tiles: Tensor, tissue: Tensor | None = None) -> Tensor:
        """A tile's logits are the mean of its cells', each weighted by its share of `tissue`.

        Half of the time in training, tiles go four to a picture. The network then meets tissue
        beyond a tile's edge, as it will on a slide, and learns to answer for the place itself.
        """
        spare = tiles.shape[2] % CELL_PX
        middle = slice(spare // 2, spare // 2 + tiles.shape[2] - spare)
        tiles = tiles[:, :, middle, middle]
        in_fours = self.training and len(tiles) % 4 == 0 and torch.rand(()) < 0.5
        logits = from_mosaics(self.cells(to_mosaics(tiles))) if in_fours else self.cells(tiles)
        if tissue is None:
            return logits.mean((2, 3))
        weights = F.avg_pool2d(tissue[:, :, middle, middle], CELL_PX) + 1e-6
        return (logits * weights).sum((2, 3)) / weights.sum((2, 3))
