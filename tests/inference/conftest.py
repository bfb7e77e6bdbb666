import json
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from lobule.inference import precision


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder / "lobule"


@pytest.fixture
def any_size_is_quantised(monkeypatch):
    monkeypatch.setattr(precision, "_MIN_WEIGHT_BYTES", 0)


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()),
            nn.Conv2d(width, width, 3, padding=1, groups=2, bias=False),
        )

    def forward(self, x):
        return torch.relu(x + self.body(x))


@pytest.fixture
def tiles():
    """Smooth, coloured tiles, from dark to light."""

    def make(count, side=32, seed=0):
        random = np.random.default_rng(seed)
        coarse = random.uniform(40, 215, (count, 1, 1, 3)) + random.uniform(
            -40, 40, (count, 5, 5, 3)
        )
        return np.stack([Image.fromarray(t).resize((side, side)) for t in coarse.astype(np.uint8)])

    return make


@pytest.fixture
def small_resnet(tiles):
    """A random network, with its logits centred and spread as a trained one's are."""

    def make(outputs=2, spread=3.0):
        torch.manual_seed(0)
        network = nn.Sequential(
            *(nn.Conv2d(3, 16, 5, 2, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
            *(Residual(16), Residual(16), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
            nn.Linear(16, outputs),
        ).eval()
        with torch.no_grad():
            features = network[:-1](torch.tensor(tiles(64) / 255).float().permute(0, 3, 1, 2))
            directions = torch.linalg.svd(features - features.mean(0)).Vh[:outputs]
            head = network[-1]
            head.weight[:] = directions * spread / (features @ directions[0]).std()
            head.bias[:] = -head.weight @ features.mean(0)
        return network

    return make


@pytest.fixture
def export(tmp_path):
    """Write a network and a card into a folder, and return the folder."""

    def write(network, example=None, fixed=False, opset=18, outputs=None, **entries):
        example = torch.zeros(1, 3, 32, 32) if example is None else example
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network, (example,), tmp_path / "model.onnx", dynamo=False, opset_version=opset,
                input_names=["x"], output_names=outputs,
                dynamic_axes=None if fixed else {"x": {0: "n"}},
            )  # fmt: skip
        card = {"mpp": 0.5, "tile_px": 32, "classes": ["other", "tumour"]} | entries
        (tmp_path / "card.json").write_text(json.dumps(card))
        return tmp_path

    return write


@pytest.fixture
def torch_logits():
    def run(network, tiles, mean=0.0, std=1.0):
        with torch.no_grad():
            return network(torch.tensor((tiles / 255 - mean) / std).float().permute(0, 3, 1, 2))

    return run
