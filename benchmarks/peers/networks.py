"""The compared networks. A folder holds each as TorchScript, and a classifier as ONNX too."""

import json
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.peers.environments import TIATOOLBOX, WSINFER, program
from benchmarks.pyramid import FIELD_MPP, fields
from benchmarks.timing import WORK

TILE_PX, MPP = 224, 0.5
_CONFIG = {
    "spec_version": "1.0",
    "architecture": "resnet34",
    "num_classes": 2,
    "class_names": ["Other", "Tumor"],
    "patch_size_pixels": TILE_PX,
    "spacing_um_px": MPP,
    "transform": [
        {"name": "Resize", "arguments": {"size": TILE_PX}},
        {"name": "ToTensor"},
        {
            "name": "Normalize",
            "arguments": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
        },
    ],
}


def encoder(name: str) -> Path:
    """A pretrained encoder from Hugging Face, such as timm/resnet50.a1_in1k."""
    folder = WORK / "peers" / name.split("/")[-1]
    if not (folder / "model.pt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("export_encoders.py")
        subprocess.run([program(TIATOOLBOX), "-Wignore", script, name, folder], check=True)
    return folder


def resnet34() -> Path:
    """Its head is fitted to a few tiles, only so that its probabilities spread over 0 to 1."""
    folder = WORK / "peers" / "resnet34"
    if (folder / "model.onnx").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(_CONFIG))
    side, tiles, labels = round(TILE_PX * MPP / FIELD_MPP), [], []
    for label, kind in enumerate(("other", "tumour")):
        for path in fields(kind):
            with Image.open(path) as image:
                for x in np.linspace(0, min(image.size) - side, 3).astype(int).tolist():
                    tile = image.crop((x, x, x + side, x + side)).convert("RGB")
                    tiles.append(np.asarray(tile.resize((TILE_PX, TILE_PX))))
                    labels.append(label)
    np.savez(examples := folder / "examples.npz", tiles=tiles, labels=labels)
    script = Path(__file__).with_name("fit_resnet34.py")
    subprocess.run([program(WSINFER), "-Wignore", script, examples, folder], check=True)
    return folder
