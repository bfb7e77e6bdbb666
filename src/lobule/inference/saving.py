"""Saving a network with its card. Nothing else there is replaced or deleted."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from lobule.core.errors import InputError
from lobule.core.outputs import Output
from lobule.inference.card import ModelCard
from lobule.inference.head import HEAD_FILE
from lobule.inference.model_files import int8_file


def check_destination(out: Path, is_learned: bool = False) -> None:
    """Refuse a destination that holds anything but an unchanged model that Lobule saved."""
    network, card = _files(out)
    if is_learned and network == out:
        raise InputError(f"{out} cannot take a learned model, which is no ONNX file: name a folder")
    if not out.name or (out.exists() and out.is_dir() == (network == out)):
        raise InputError(
            f"{out} cannot take the model: name a folder, or a file that ends in .onnx"
        )
    # A model.json would be read in place of card.json.
    for path in (*_weights(out), card, network.with_suffix(".json")):
        Output(path, "model")


def save_model(
    out: Path,
    network: bytes,
    card: ModelCard,
    int8: bytes | None = None,
    inputs: Sequence[Path] = (),
) -> Path:
    """Save into a folder or as an `.onnx` file. No network is ever left beside another's card.

    For a learned model, `network` is its head.
    """
    network_path, card_path = _files(out)
    contents = {
        out / HEAD_FILE if card.is_learned else network_path: network,
        card_path: msgspec.json.format(msgspec.json.encode(card)) + b"\n",
    }
    if int8:
        contents[int8_file(network_path)] = int8
    check_destination(out, card.is_learned)
    with ExitStack() as files:
        for path, content in contents.items():
            files.enter_context(Output(path, "model", inputs).writing()).write_bytes(content)
        for path in _weights(out):
            path.unlink(missing_ok=True)
    return out


def network_file(out: Path) -> Path:
    return _files(out)[0]


def _weights(out: Path) -> list[Path]:
    network = network_file(out)
    return [network, int8_file(network), *([] if network == out else [out / HEAD_FILE])]


def _files(out: Path) -> tuple[Path, Path]:
    if out.suffix.lower() == ".onnx":
        return out, out.with_suffix(".json")
    return out / "model.onnx", out / "card.json"
