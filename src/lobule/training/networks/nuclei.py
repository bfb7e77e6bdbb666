"""A network that answers, every second pixel: is a nucleus centred here, its class, its radii.

Radii along fixed rays describe an outline as in StarDist (Schmidt et al., 2018). The first
stages are ResNet18's, under torchvision's names for their weights.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from lobule.cells.nuclei import CLASS_STEP_PX, CLASSES, RAYS, STEP_PX
from lobule.training.networks.resnet import Block, ImageNetScaling

OWN_LAYERS = ("context", "from", "merge", "centre", "kind", "radii")


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0)


def _start_at_usual_answers(network: nn.Module) -> None:
    start = network.state_dict()
    start["centre.bias"].fill_(-3)
    start["radii.bias"].fill_(1.6)
    start["radii.weight"].mul_(0.1)


class NucleusNetwork(nn.Module):
    """Takes sides that are multiples of 32. Nothing in it depends on a whole tile's colour."""

    ray_step_px = STEP_PX

    def __init__(self) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256))
        self.from16, self.from8 = _layer(256, 96, 1), _layer(128, 96, 1)
        self.context = nn.Sequential(_layer(96, 96, 3, 2), _layer(96, 96, 3))
        self.merge8, self.merge4 = _layer(96, 64, 3), _layer(64, 32, 3)
        self.from2, self.merge2 = _layer(64, 32, 1), _layer(32, 32, 3)
        self.centre, self.radii = nn.Conv2d(32, 1, 1), nn.Conv2d(32, RAYS, 1)
        self.kind = nn.Sequential(_layer(64, 48, 1), nn.Conv2d(48, len(CLASSES), 1))
        _start_at_usual_answers(self)

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log odds of a centre; class logits, every fourth pixel; logarithms of radii in pixels."""
        at2 = F.relu(self.bn1(self.conv1(self.scaling(tiles))), inplace=True)
        at4 = self.layer1(F.max_pool2d(at2, 3, 2, 1))
        at8 = self.layer2(at4)
        at16 = self.from16(self.layer3(at8))
        at16 = at16 + _doubled(self.context(at16))
        at4 = at4 + _doubled(self.merge8(self.from8(at8) + _doubled(at16)))
        at2 = self.merge2(self.from2(at2) + _doubled(self.merge4(at4)))
        return self.centre(at2), self.kind(at4), self.radii(at2)


class NarrowNucleusNetwork(nn.Module):
    """Under a quarter of the arithmetic. It gives radii every fourth pixel, like the classes."""

    ray_step_px = CLASS_STEP_PX

    def __init__(self) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.stem = nn.Sequential(_layer(3, 16, 3, 2), _layer(16, 32, 3, 2), Block(32, 32))
        self.layer2 = nn.Sequential(Block(32, 64), Block(64, 64))
        self.layer3 = nn.Sequential(Block(64, 128), _layer(128, 64, 1))
        self.context = nn.Sequential(_layer(64, 96, 3, 2), _layer(96, 96, 3), _layer(96, 64, 3))
        self.merge8 = _layer(64, 48, 3)
        self.from4, self.merge4 = _layer(32, 48, 1), _layer(48, 48, 3)
        self.centre, self.radii = nn.Conv2d(48, 4, 1), nn.Conv2d(48, RAYS, 1)
        self.kind = nn.Conv2d(48, len(CLASSES), 1)
        _start_at_usual_answers(self)

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        at4 = self.stem(self.scaling(tiles))
        at8 = self.layer2(at4)
        at16 = self.layer3(at8)
        at16 = at16 + _doubled(self.context(at16))
        at4 = self.merge4(self.from4(at4) + _doubled(self.merge8(at8 + _doubled(at16))))
        return F.pixel_shuffle(self.centre(at4), 2), self.kind(at4), self.radii(at4)
