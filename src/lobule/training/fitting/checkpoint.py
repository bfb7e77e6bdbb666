"""A training run's state between epochs, as safetensors: a checkpoint is never a pickle."""

from collections import defaultdict
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from lobule.core.errors import InputError
from lobule.core.files import replacing
from lobule.training.run import Epoch

CHECKPOINT_VERSION = "1"


def save_checkpoint(
    path: Path, network: nn.Module, kept: nn.Module, optimiser: Optimizer, history: list[Epoch]
) -> None:
    parts = {"network": network.state_dict(), "kept": kept.state_dict()}
    parts |= {str(index): state for index, state in optimiser.state_dict()["state"].items()}
    tensors = {
        f"{part}/{name}": tensor.cpu().contiguous().clone()
        for part, state in parts.items()
        for name, tensor in state.items()
    }
    notes = {"format_version": CHECKPOINT_VERSION, "history": msgspec.json.encode(history).decode()}
    with replacing(path) as scratch:
        save_file(tensors, scratch, notes)


def restore_checkpoint(
    path: Path, network: nn.Module, kept: nn.Module, optimiser: Optimizer
) -> list[Epoch]:
    """Load the checkpoint if there is one, and return the epochs that it has behind it."""
    if not path.exists():
        return []
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata()
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key).clone()
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: delete it to start again") from error
    if notes.get("format_version") != CHECKPOINT_VERSION:
        raise InputError(f"{path} is from a newer Lobule: upgrade, or delete it to start again")
    network.load_state_dict(parts.pop("network"))
    kept.load_state_dict(parts.pop("kept"))
    state = {int(index): values for index, values in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # The fused optimiser walks memory, so its moments must be laid out as their weights are.
    for weight, moments in optimiser.state.items():
        for name in moments.keys() - {"step"}:
            moments[name] = torch.empty_like(weight).copy_(moments[name])
    return msgspec.json.decode(notes["history"], type=list[Epoch])
