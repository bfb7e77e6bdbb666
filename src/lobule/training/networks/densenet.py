"""DenseNet (Huang et al., 2017) with the head of Chawla et al., under torchvision's names."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lobule.training.networks.resnet import ImageNetScaling

BLOCKS_201 = (6, 12, 48, 32)
MIN_TILE_PX = 29
_GROWTH = 32


def blocks_of(names: Iterable[str]) -> tuple[int, ...]:
    """The layers in each dense block of a set of weights."""
    layers = Counter(name.split(".")[1] for name in names if name.endswith(".conv2.weight"))
    return tuple(layers[block] for block in sorted(layers))


class _Layer(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.norm1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, 4 * _GROWTH, 1, bias=False)
        self.norm2 = nn.BatchNorm2d(4 * _GROWTH)
        self.conv2 = nn.Conv2d(4 * _GROWTH, _GROWTH, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        narrow = F.relu(self.norm2(self._convolve(self.conv1, F.relu(self.norm1(x)))))
        return torch.cat([x, self._convolve(self.conv2, narrow)], 1)

    def _convolve(self, layer: nn.Conv2d, x: Tensor) -> Tensor:
        """Where only the kernel's centre meets a pixel, a matrix product trains faster."""
        if not self.training or (layer.kernel_size != (1, 1) and x.shape[2:] != (1, 1)):
            return layer(x)
        centre = layer.kernel_size[0] // 2
        return F.linear(x.movedim(1, 3), layer.weight[:, :, centre, centre]).movedim(3, 1)


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


class DenseNet(nn.Module):
    def __init__(self, classes: int, blocks: Sequence[int] = BLOCKS_201) -> None:
        super().__init__()
        width = 2 * _GROWTH
        self.scaling = ImageNetScaling()
        self.features = _named(
            conv0=nn.Conv2d(3, width, 7, 2, 3, bias=False),
            norm0=nn.BatchNorm2d(width),
            relu0=nn.ReLU(),
            pool0=nn.MaxPool2d(3, 2, 1),
        )
        for number, depth in enumerate(blocks, 1):
            layers = {f"denselayer{i + 1}": _Layer(width + i * _GROWTH) for i in range(depth)}
            self.features.add_module(f"denseblock{number}", _named(**layers))
            width += depth * _GROWTH
            if number < len(blocks):
                transition = _named(
                    norm=nn.BatchNorm2d(width),
                    relu=nn.ReLU(),
                    conv=nn.Conv2d(width, width // 2, 1, bias=False),
                    pool=nn.AvgPool2d(2),
                )
                self.features.add_module(f"transition{number}", transition)
                width //= 2
        self.features.add_module("norm5", nn.BatchNorm2d(width))
        self.head = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, classes))

    def forward(self, tiles: Tensor) -> Tensor:
        return self.head(F.relu(self.features(self.scaling(tiles))).mean((2, 3)))
