"""What must be settled before the hub's client, timm or Transformers is used."""

import os
import sys
from contextlib import suppress


def silence_the_hub() -> None:
    """Transformers and timm take this setting from the hub's client."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # for a program that imported it first


def import_torchvision() -> None:
    """Both import it, and PyPI's build for CUDA fails beside PyTorch's build for the processor.

    All that it then lacks is two operators for detection, which no encoder uses.
    """
    import torch

    with suppress(RuntimeError):
        import torchvision

        return
    for name in [name for name in sys.modules if name.startswith("torchvision.")]:
        del sys.modules[name]
    for operator in ("nms", "qnms"):
        schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
        torch.library.define(f"torchvision::{operator}", schema)
    import torchvision  # noqa: F401
