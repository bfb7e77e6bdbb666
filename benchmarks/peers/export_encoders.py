"""In TIAToolbox's environment: `export_encoders.py NAME FOLDER` saves it as TorchScript."""

import sys
from pathlib import Path

import torch

REVISIONS = {
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}


def encoder(name: str) -> torch.nn.Module:
    """A pretrained network from Hugging Face that gives one embedding for each tile."""
    if name.startswith("timm/"):
        import timm

        pinned = f"hf-hub:{name}@{REVISIONS[name]}"
        return timm.create_model(pinned, pretrained=True, num_classes=0).eval()
    from transformers import AutoModel

    return _ClassToken(AutoModel.from_pretrained(name, revision=REVISIONS[name])).eval()


class _ClassToken(torch.nn.Module):
    def __init__(self, transformer: torch.nn.Module) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        return self.transformer(pixel_values=tiles).pooler_output


if __name__ == "__main__":
    network, folder = encoder(sys.argv[1]), Path(sys.argv[2])
    torch.jit.trace(network, torch.zeros(1, 3, 224, 224)).save(folder / "model.pt")
