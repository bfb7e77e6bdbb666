"""A patch classifier: an ONNX network and its card."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lobule.core.files import file_sha256
from lobule.inference.card import ModelCard

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "invasive"


def turned(tiles: NDArray[np.uint8], view: int) -> NDArray[np.uint8]:
    """One of the eight flips and turns of NHWC tiles."""
    tiles = tiles[:, ::-1] if view & 1 else tiles
    tiles = tiles[:, :, ::-1] if view & 2 else tiles
    return tiles.swapaxes(1, 2) if view & 4 else tiles


@dataclass(frozen=True)
class PatchModel:
    path: Path
    card: ModelCard

    @cached_property
    def sha256(self) -> str:
        return file_sha256(self.path)

    @cached_property
    def _session(self) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
        import onnxruntime

        return onnxruntime.InferenceSession(self.path)

    def predict(self, tiles: NDArray[np.uint8], views: int = 1) -> NDArray[np.float32]:
        """Class probabilities of NHWC tiles, averaged over their first `views` views."""
        return np.mean([self._predict(turned(tiles, view)) for view in range(views)], axis=0)

    def tumour_probability(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        columns = [self.card.classes.index(name) for name in self.card.tumour_classes]
        return probabilities[:, columns].sum(axis=1)

    def _predict(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        pixels = (tiles / np.float32(255) - np.float32(self.card.mean)) / np.float32(self.card.std)
        name = self._session.get_inputs()[0].name
        output = self._session.run(None, {name: pixels.transpose(0, 3, 1, 2).copy()})[0]
        if self.card.output == "probabilities":
            return output
        odds = np.exp(output - output.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def load_model(path: Path | str | None = None) -> PatchModel:
    """Open a folder that holds `model.onnx` and `card.json`; by default, the shipped model."""
    folder = SHIPPED_MODEL if path is None else Path(path)
    card = msgspec.json.decode((folder / "card.json").read_bytes(), type=ModelCard)
    return PatchModel(folder / "model.onnx", card)
