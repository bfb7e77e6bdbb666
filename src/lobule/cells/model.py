"""The network that finds nuclei, with its card."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.cells.nuclei import CLASS_STEP_PX, CLASSES, RAYS, STEP_PX, Nuclei, candidates
from lobule.core.errors import InputError
from lobule.core.files import existing, file_sha256
from lobule.inference.card import ModelCard
from lobule.inference.card_file import card_sha256, read_card
from lobule.inference.model_files import external_weights, int8_file, locate
from lobule.inference.network import Network
from lobule.inference.precision import Precision

SHIPPED_NUCLEI = Path(__file__).parents[1] / "models" / "nuclei"
SIDE_UNIT_PX = 32
_LAYOUTS = [
    ((1, STEP_PX), (len(CLASSES), CLASS_STEP_PX), (RAYS, ray_step))
    for ray_step in (STEP_PX, CLASS_STEP_PX)
]


@dataclass(frozen=True, kw_only=True)
class NucleusModelRecord:
    name: str
    sha256: str
    card_sha256: str
    mpp: float
    threshold: float
    precision: str


@dataclass(frozen=True)
class NucleusModel:
    path: Path
    card: ModelCard
    is_int8: bool
    graph: bytes | None = None
    """In place of the file's."""

    def find(self, rgb: NDArray[np.uint8], threshold: float | None = None) -> Nuclei:
        """The peaks in a picture at the card's scale. Several threads may call this at once."""
        height, width = rgb.shape[:2]
        short = [(0, -side % SIDE_UNIT_PX) for side in (height, width)]
        if short != [(0, 0)] * 2:
            rgb = np.pad(rgb, [*short, (0, 0)], constant_values=255)
        answers = self.network.run(rgb[None])
        shapes = [
            [(1, depth, len(rgb) // step, rgb.shape[1] // step) for depth, step in layout]
            for layout in _LAYOUTS
        ]
        if [answer.shape for answer in answers] not in shapes or not np.isfinite(answers[0]).all():
            raise InputError(f"{self.path}: it does not answer as a network for nuclei does")
        centre, kind, radii = (answer[0] for answer in answers)
        found = candidates(centre, kind, radii, threshold or self.card.threshold)
        return found[(found.peaks < (width, height)).all(axis=1)]

    def warm_up(self) -> None:
        self.find(np.zeros((SIDE_UNIT_PX, SIDE_UNIT_PX, 3), np.uint8))

    @cached_property
    def network(self) -> Network:
        external_weights(self._file)  # refuses any outside its folder
        return Network(self._file, self.card, threads=1, graph=self.graph)

    @cached_property
    def record(self) -> NucleusModelRecord:
        return NucleusModelRecord(
            name=self.card.name,
            sha256=file_sha256(self._file),
            card_sha256=card_sha256(self.card),
            mpp=self.card.mpp,
            threshold=self.card.threshold,
            precision="int8" if self.is_int8 else "float32",
        )

    @property
    def _file(self) -> Path:
        return existing(int8_file(self.path)) if self.is_int8 else self.path


def load_nucleus_model(
    path: Path | str | None = None, precision: Precision = "auto"
) -> NucleusModel:
    network, card_path = locate(SHIPPED_NUCLEI if path is None else Path(path))
    card = read_card(card_path, network.absolute().parent.name, "nuclei")
    if card.classes != CLASSES:
        raise InputError(f"{path}: a model for nuclei has the classes {', '.join(CLASSES)}")
    return NucleusModel(network, card, card.int8 and precision == "auto")
