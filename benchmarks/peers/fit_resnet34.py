"""In WSInfer's environment: `fit_resnet34.py EXAMPLES.npz FOLDER`.

ImageNet's ResNet34 under a head fitted to the examples, saved as TorchScript and as ONNX.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

REVISION = "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf"

if __name__ == "__main__":
    examples, folder = np.load(sys.argv[1]), Path(sys.argv[2])
    normalize = json.loads((folder / "config.json").read_text())["transform"][-1]["arguments"]
    scaled = (examples["tiles"] / 255 - normalize["mean"]) / normalize["std"]
    tiles = torch.tensor(scaled).float().permute(0, 3, 1, 2).contiguous()
    labels = torch.tensor(examples["labels"]).long()

    torch.manual_seed(0)
    network = torchvision.models.resnet34().eval()
    network.load_state_dict(
        load_file(hf_hub_download("timm/resnet34.a1_in1k", "model.safetensors", revision=REVISION))
    )
    network.fc = torch.nn.Identity()
    with torch.no_grad():
        features = torch.cat([network(batch) for batch in tiles.split(16)])
    head = network.fc = torch.nn.Linear(512, 2)
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        misfit = torch.nn.functional.cross_entropy(head(features), labels, reduction="sum")
        total = misfit + head.weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    torch.jit.trace(network, tiles[:1]).save(folder / "model.pt")
    torch.onnx.export(
        network, (tiles[:1],), folder / "model.onnx",
        dynamo=False, input_names=["tiles"], dynamic_axes={"tiles": {0: "batch"}},
    )  # fmt: skip
