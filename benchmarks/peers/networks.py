"""The compared networks. A folder holds each as TorchScript, with its WSInfer config."""

import json
import subprocess
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers.environments import WSINFER, program
from benchmarks.timing import WORK
from lobule import analyse_slide, open_slide
from lobule.inference.model import load_model
from lobule.slides.phantom import write_phantom
from lobule.training.calibration import Calibrated
from lobule.training.export import stored_weights
from lobule.training.networks.resnet import IMAGENET_MEAN, IMAGENET_STD, ShortResNet

RESNET34_PX, RESNET34_MPP = 224, 0.5
_EXAMPLES = 240


class _Logits(Calibrated):
    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        return super().forward(tiles).log()


def shipped() -> Path:
    model, folder = load_model(), WORK / "peers" / "shipped"
    card, weights = model.card, stored_weights(model.path)
    _write_config(folder, card.tile_px, card.mpp, card.mean, card.std)
    network = _Logits(ShortResNet(len(card.classes)), len(card.classes)).eval()
    network.load_state_dict(weights, strict=False)
    network.network.load_state_dict(weights, strict=False)
    torch.jit.trace(network, torch.zeros(1, 3, card.tile_px, card.tile_px)).save(
        folder / "model.pt"
    )
    return folder


def resnet34() -> Path:
    """Its head is fitted on another phantom, to tiles labelled by the shipped model."""
    folder = WORK / "peers" / "resnet34"
    if (folder / "model.onnx").exists():
        return folder
    _write_config(folder, RESNET34_PX, RESNET34_MPP, IMAGENET_MEAN, IMAGENET_STD)
    phantom = write_phantom(folder / "training.svs", mpp=RESNET34_MPP, seed=1)
    result = analyse_slide(phantom)
    cells, size = result.map, (RESNET34_PX, RESNET34_PX)
    rows, columns = np.random.default_rng(0).choice(np.argwhere(cells.examined), _EXAMPLES).T
    with open_slide(phantom) as slide:
        corners = zip(cells.x_edges[columns], cells.y_edges[rows], strict=True)
        tiles = [slide.read((x, y, *size), size).rgb for x, y in corners]
    examples = folder / "examples.npz"
    np.savez(examples, tiles=tiles, labels=cells.values[rows, columns] >= result.threshold)
    script = Path(__file__).with_name("fit_resnet34.py")
    subprocess.run([program(WSINFER), "-Wignore", script, examples, folder], check=True)
    return folder


def _write_config(folder: Path, tile_px: int, mpp: float, mean: tuple, std: tuple) -> None:
    config = {
        "spec_version": "1.0",
        "architecture": "resnet",
        "num_classes": 2,
        "class_names": ["Other", "Tumor"],
        "patch_size_pixels": tile_px,
        "spacing_um_px": mpp,
        "transform": [
            {"name": "Resize", "arguments": {"size": tile_px}},
            {"name": "ToTensor"},
            {"name": "Normalize", "arguments": {"mean": mean, "std": std}},
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
