"""Which files make up a model: its network, its card, and weights stored beside the network."""

import hashlib
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lobule.core.errors import InputError
from lobule.core.files import existing, file_sha256

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "first-look"
SHIPPED_CLOSE_LOOK = SHIPPED_MODEL.with_name("close-look")
_CARD_NAMES = ("card.json", "config.json")
_FRAMEWORK_SUFFIXES = {
    *(".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib"),
    *(".safetensors", ".h5", ".keras", ".pb"),
}
_EXPORT = "export the network to ONNX, as docs/own-models.md shows"
_MAX_NETWORK_BYTES = 2**31  # the format's own limit; larger networks keep their weights apart


def locate(path: Path) -> tuple[Path, Path]:
    """The network and the card, given either one or their folder."""
    network = network_at(path)
    is_card = path.suffix.lower() == ".json" and not path.is_dir()
    return network, path if is_card else _card_for(network)


def network_at(path: Path) -> Path:
    """The network, given itself, its card or their folder."""
    if path.is_dir():
        return _network_in(path)
    existing(path)
    if path.suffix.lower() == ".json":
        return _network_in(path.parent, path.stem)
    if path.suffix.lower() == ".onnx":
        return path
    if path.suffix.lower() in _FRAMEWORK_SUFFIXES:
        raise InputError(f"{path}: such files can run code or need a framework to open: {_EXPORT}")
    raise InputError(f"{path}: a model is an .onnx file, its .json card, or a folder with both")


def model_name(network: Path) -> str:
    """What a model is called unless its card says: its file's name, or else its folder's."""
    return network.absolute().parent.name if network.stem.lower() == "model" else network.stem


def files_sha256(files: Sequence[Path]) -> str:
    """The checksum of one file or, for several, of all their checksums."""
    sums = [file_sha256(file) for file in files]
    return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()


def int8_file(network: Path) -> Path:
    return network.with_suffix(".int8")


def external_weights(network: Path) -> list[Path]:
    """The other files that the network reads. It may name none outside its own folder."""
    if not 0 < network.stat().st_size < _MAX_NETWORK_BYTES:
        raise InputError(f"{network}: not an ONNX network: it is empty, or larger than 2 GB")
    with network.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # Every reference has this key, so most networks are spared the import and the parsing.
        if data.find(b"location") < 0:
            return []
    # Model caches link each file of a model's folder to one store.
    folders = (network.parent.resolve(), network.resolve().parent)
    files = [network.parent / name for name in sorted(set(_locations(parse_network(network))))]
    for weights in files:
        if not any(Path(os.path.realpath(weights)).is_relative_to(home) for home in folders):
            raise InputError(f"{network}: it names weights outside its folder, which are not read")
        if not weights.is_file():
            raise InputError(f"{network}: its weights, {weights.name}, are not beside it")
    return files


def parse_network(network: Path) -> Any:
    """The ONNX message in this one file."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load_model_from_string(network.read_bytes())
    except DecodeError:
        raise InputError(f"{network}: not an ONNX network, or a damaged one") from None


def _locations(message: Any) -> Iterator[str]:
    if message.DESCRIPTOR.name == "TensorProto":
        for entry in message.external_data:
            if entry.key == "location":
                yield os.fsdecode(entry.value)
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _locations(child)


def _files_in(folder: Path) -> dict[str, Path]:
    # Hidden files include the `._model.onnx` that macOS leaves on other systems' disks.
    return {
        file.name.lower(): file
        for file in sorted(folder.iterdir())
        if file.is_file() and not file.name.startswith(".")
    }


def _network_in(folder: Path, stem: str = "model") -> Path:
    files = _files_in(folder)
    networks = [file for name, file in files.items() if name.endswith(".onnx")]
    if named := files.get(f"{stem.lower()}.onnx"):
        return named
    if len(networks) == 1:
        return networks[0]
    if f"{stem.lower()}.json" in _CARD_NAMES and "model.onnx" in files:
        return files["model.onnx"]
    if networks:
        raise InputError(f"{folder}: it holds several .onnx files: name the one to use")
    exportable = any(file.suffix.lower() in _FRAMEWORK_SUFFIXES for file in files.values())
    raise InputError(f"{folder}: it holds no .onnx file" + (f": {_EXPORT}" if exportable else ""))


def _card_for(network: Path) -> Path:
    files = _files_in(network.parent)
    names = (f"{network.stem}.json", *_CARD_NAMES)
    for name in names:
        if card := files.get(name.lower()):
            return card
    raise InputError(
        f"{network}: it has no card to give its tile size, scale and classes: "
        f"put {', '.join(names[:-1])} or {names[-1]} beside it (see docs/own-models.md)"
    )
