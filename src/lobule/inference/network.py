"""An open classifier: tiles in, class probabilities out, held to what its card says."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from lobule.inference.card import ModelCard
from lobule.inference.model_files import parse_network
from lobule.inference.precision import RuntimeRecord, stored_arithmetic
from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.threads import map_on_threads

Probabilities = NDArray[np.float32]

MAX_PROBABILITY_ERROR = 0.1
_PIXELS_PER_RUN = 4 * 224 * 224  # more would not stay in the processor's cache
_MAX_TILES_PER_RUN = 32
_MIN_RUNS = 8
_RESHAPING = {"Identity", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Cast"}


def tiles_per_run(card: ModelCard) -> int:
    return max(1, min(_PIXELS_PER_RUN // card.network_px**2, _MAX_TILES_PER_RUN))


class Network(TileNetwork[ModelCard]):
    def probabilities(self, tiles: Tiles) -> Probabilities:
        if not len(tiles):
            return np.empty((0, len(self.card.classes)), np.float32)
        # A few tiles go singly, and so use every thread.
        usual = tiles_per_run(self.card)
        step = self.fixed_batch or max(1, min(usual, len(tiles) // _MIN_RUNS))
        runs = np.split(tiles, range(step, len(tiles), step))
        return np.concatenate(map_on_threads(self._probabilities, runs, self.threads))

    def arithmetic(self, sha256: str, weight_bytes: int) -> tuple[Path | None, RuntimeRecord]:
        """The int8 copy that stands in for it on every slide, if one does, and why."""
        card = self.card
        if card.cell_px:
            return None, RuntimeRecord()
        return stored_arithmetic(
            (sha256, card.tile_px, card.network_px, card.mean, card.std, card.output),
            weight_bytes,
            lambda: self,
            Network.probabilities,
            _errors_at_even_odds,
            MAX_PROBABILITY_ERROR,
        )

    def cell_logits(self, pictures: Tiles) -> NDArray[np.float32]:
        """A dense network's logits by picture, row, column and class. Sides are whole cells."""
        logits = self.run(pictures)[0][: len(pictures)]
        cells = tuple(side // (self.card.cell_px or side) for side in pictures.shape[1:3])
        if logits.shape[1:] != (len(self.card.classes), *cells):
            raise self._misfit("it does not give a logit for each class and cell of its card")
        return self._finite(logits.transpose(0, 2, 3, 1).astype(np.float32))

    def _probabilities(self, tiles: Tiles) -> Probabilities:
        scores = self._finite(self._scores(tiles))
        if self.card.output == "logits":
            if scores.shape[1] == 1:
                scores = np.hstack([np.zeros_like(scores), scores])
            return softmax(scores, axis=-1)
        if not _are_probabilities(scores, tolerance=0.01):
            raise self._misfit('it gives no probabilities: if they are logits, say so in "output"')
        return (np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores).clip(0, 1)

    def check_logits(self) -> None:
        """A softmax of probabilities looks plausible, and is wrong."""
        if self.card.output != "logits":
            return
        side = self.card.network_px
        noise = np.random.default_rng(0).integers(256, size=(1, side, side, 3), dtype=np.uint8)
        scores = self._scores(noise)
        if _are_probabilities(scores, tolerance=1e-3) and self._ends_in_probabilities(scores):
            raise self._misfit('it gives probabilities: add "output": "probabilities" to its card')

    def _scores(self, tiles: Tiles) -> NDArray[np.float32]:
        """The first output with a score per class, or with one score for the second of two."""
        if cell_px := self.card.cell_px:
            spare = self.card.tile_px % cell_px
            middle = slice(spare // 2, spare // 2 + self.card.tile_px - spare)
            return self.cell_logits(tiles[:, middle, middle]).mean(axis=(1, 2))
        rows, classes = self.fixed_batch or len(tiles), len(self.card.classes)
        outputs = [
            output
            for output in self.run(tiles)
            if isinstance(output, np.ndarray) and output.dtype.kind == "f"
        ]
        for width in (2, 1) if classes == 2 else (classes,):
            for output in outputs:
                if output.size == rows * width:
                    return output.reshape(rows, width)[: len(tiles)].astype(np.float32)
        given = outputs[0].size // rows if outputs else 0
        raise self._misfit(f"it gives {given} scores a tile, and its card has {classes} classes")

    def _ends_in_probabilities(self, scores: NDArray[np.float32]) -> bool:
        """Logits fall between 0 and 1 by chance, but they do not also sum to exactly 1."""
        if scores.shape[1] > 1 and _are_probabilities(scores, tolerance=1e-6):
            return True
        graph = parse_network(self.path).graph
        wanted = {output.name for output in graph.output}
        for node in reversed(graph.node):
            if wanted.intersection(node.output):
                if node.op_type in ("Sigmoid", "Softmax"):
                    return True
                if node.op_type in _RESHAPING:
                    wanted.add(node.input[0])
        return False


def _errors_at_even_odds(reduced: Probabilities, exact: Probabilities) -> NDArray[np.float32]:
    """What each tile's error would do to one at 0.5, as drawn tiles may all lie near 0 or 1."""
    shifts = np.log(np.maximum(reduced, 1e-30) / np.maximum(exact, 1e-30))
    return expit(np.ptp(shifts, axis=1)) - 0.5


def _are_probabilities(scores: NDArray[np.float32], tolerance: float) -> bool:
    in_range = scores.min() >= -tolerance and scores.max() <= 1 + tolerance
    return in_range and (scores.shape[1] == 1 or np.abs(scores.sum(axis=1) - 1).max() <= tolerance)
