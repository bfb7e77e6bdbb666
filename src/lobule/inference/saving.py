"""Saving a network with its card. Nothing else there is replaced or deleted."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from lobule.core.errors import InputError
from lobule.core.outputs import Output
from lobule.inference.card import ModelCard
from lobule.inference.model_files import int8_file


def check_destination(out: Path) -> None:
    """Refuse a destination that holds anything but an unchanged model that Lobule saved."""
    network, card = _files(out)
    if not out.name or (out.exists() and out.is_dir() == (network == out)):
        raise InputError(
            f"{out} cannot take the model: name a folder, or a file that ends in .onnx"
        )
    # A model.json would be read in place of card.json.
    for path in (network, card, int8_file(network), network.with_suffix(".json")):
        Output(path, "model")


def save_model(
    out: Path,
    network: bytes,
    card: ModelCard,
    int8: bytes | None = None,
    inputs: Sequence[Path] = (),
) -> Path:
    """Save into a folder or as an `.onnx` file. No network is ever left beside another's card."""
    network_path, card_path = _files(out)
    contents = {
        network_path: network,
        card_path: msgspec.json.format(msgspec.json.encode(card)) + b"\n",
    }
    if int8:
        contents[int8_file(network_path)] = int8
    check_destination(out)
    with ExitStack() as files:
        for path, content in contents.items():
            files.enter_context(Output(path, "model", inputs).writing()).write_bytes(content)
        network_path.unlink(missing_ok=True)
        int8_file(network_path).unlink(missing_ok=True)
    return out


def network_file(out: Path) -> Path:
    return _files(out)[0]


def _files(out: Path) -> tuple[Path, Path]:
    if out.suffix.lower() == ".onnx":
        return out, out.with_suffix(".json")
    return out / "model.onnx", out / "card.json"
