"""The first stages of ResNet18 (He et al., 2016), under torchvision's names for its weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class ImageNetScaling(nn.Module):
    def forward(self, tiles: Tensor) -> Tensor:
        mean, std = (tiles.new_tensor(v).view(3, 1, 1) for v in (IMAGENET_MEAN, IMAGENET_STD))
        scaled = (tiles - mean) / std
        # Convolutions train about twice as fast with the channels last.
        return scaled if torch.jit.is_tracing() else scaled.to(memory_format=torch.channels_last)


def _standardised(tiles: Tensor) -> Tensor:
    """A tile without its overall colour and contrast, which differ most between laboratories."""
    centred = tiles - tiles.mean((2, 3), keepdim=True)
    return centred / ((centred * centred).mean((1, 2, 3), keepdim=True) + 0.02).sqrt()


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class ShortResNet(nn.Module):
    """ResNet18 less its last stage, which has three quarters of the weights and sees 2 x 2."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.conv1 = nn.Conv2d(6, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.head = nn.Linear(256, classes)

    def forward(self, tiles: Tensor, tissue: Tensor | None = None) -> Tensor:
        """It answers for the whole tile, so it must find the `tissue` in it for itself."""
        x = self.scaling(tiles)
        x = self.conv1(torch.cat([x, _standardised(x)], 1))
        x = F.max_pool2d(F.relu(self.bn1(x)), 3, 2, 1)
        return self.head(self.layer3(self.layer2(self.layer1(x))).mean((2, 3)))
