"""The one arithmetic of a user's network: decided on drawn tiles, stored, and never by a slide."""

import hashlib
import platform
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.inference.cache import cached
from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.session import runtime_version

Precision = Literal["auto", "full"]
_Network = TypeVar("_Network", bound=TileNetwork)

_VERSION = 1  # raise it when the same network would get another copy or verdict
_CALIBRATION_TILES, _CHECKED_TILES = 16, 32
_MIN_WEIGHT_BYTES = 10 * 2**20  # a smaller network is quick as it is
_COPY, _RECORD = "int8.onnx", "runtime.json"


@dataclass(frozen=True, kw_only=True)
class RuntimeRecord:
    """How a network's tiles are computed, and how its check of int8 came out, if it had one."""

    name: str = "onnxruntime"
    version: str = field(default_factory=runtime_version)
    device: Literal["cpu", "gpu"] = "cpu"
    precision: Literal["float32", "int8"] = "float32"
    float_share: float | None = None
    """Of the arithmetic, the first layers that the int8 copy leaves in floating point."""
    checked_tiles: int = 0
    largest_error: float | None = None
    """On those tiles: 1 less the cosine for an encoder, and in probability for a classifier."""
    note: str = ""


def stored_arithmetic(
    identity: object,
    weight_bytes: int,
    open_full: Callable[[], _Network],
    answers: Callable[[_Network, Tiles], Any],
    errors: Callable[[Any, Any], NDArray],
    allowed: float,
) -> tuple[Path | None, RuntimeRecord]:
    """The int8 copy to use, if any: the fastest whose `errors` in its `answers` are all `allowed`.

    `identity` is all that those answers depend on.
    """
    if weight_bytes < _MIN_WEIGHT_BYTES:
        return None, RuntimeRecord()

    def decide(folder: Path) -> None:
        from lobule.inference.probes import probe_tiles
        from lobule.inference.quantisation.copies import int8_copies

        full = open_full()
        calibration = probe_tiles(_CALIBRATION_TILES, full.card.tile_px, seed=0)
        checked = probe_tiles(_CHECKED_TILES, full.card.tile_px, seed=1)
        record = RuntimeRecord(note="int8 is for plain convolutional networks and transformers")
        exact = None
        try:
            with full.explaining("it cannot be quantised"):
                for float_share in int8_copies(full, calibration, folder / _COPY):
                    exact = answers(full, checked) if exact is None else exact
                    error = np.max(errors(answers(full.with_graph(folder / _COPY), checked), exact))
                    record = RuntimeRecord(
                        checked_tiles=len(checked), largest_error=round(float(error), 4)
                    )
                    if error <= allowed:
                        record = replace(record, precision="int8", float_share=float_share)
                        break
                    record = replace(record, note="int8 failed its check")
        except InputError:
            record = RuntimeRecord(note="this network does not run in int8")
        if record.precision != "int8":
            for file in folder.iterdir():
                file.unlink()
        (folder / _RECORD).write_bytes(msgspec.json.encode(record))

    key = hashlib.sha256(msgspec.json.encode((_VERSION, platform.machine(), identity)))
    folder = cached("arithmetic", key.hexdigest(), decide)
    record = msgspec.json.decode((folder / _RECORD).read_bytes(), type=RuntimeRecord)
    copy = folder / _COPY if record.precision == "int8" else None
    return copy, replace(record, version=runtime_version())
