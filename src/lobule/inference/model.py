"""A classifier of tissue with its card: an ONNX network, or a head on an encoder."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError, refusal
from lobule.core.files import existing
from lobule.inference.card import SHIPPED, ModelCard
from lobule.inference.card_file import read_card
from lobule.inference.encoder import EncoderNetwork, open_as_used
from lobule.inference.head import HEAD_FILE, Head, load_head
from lobule.inference.model_files import (
    SHIPPED_CLOSE_LOOK,
    SHIPPED_MODEL,
    external_weights,
    files_sha256,
    int8_file,
    locate,
    model_name,
)
from lobule.inference.network import Network, Probabilities, Tiles, tiles_per_run
from lobule.inference.precision import Precision, RuntimeRecord
from lobule.inference.threads import usable_cores

_RUNS_PER_BATCH = 16  # also the most threads, each of which holds a run's activations
_MAX_BATCH_BYTES = 64 * 2**20


def augmented_view(tiles: NDArray, view: int) -> NDArray:
    """One of the eight flips and rotations of NHWC tiles, for test-time augmentation."""
    tiles = tiles[:, ::-1] if view & 1 else tiles
    tiles = tiles[:, :, ::-1] if view & 2 else tiles
    return tiles.swapaxes(1, 2) if view & 4 else tiles


def _restored(tiles: NDArray, view: int) -> NDArray:
    return augmented_view(augmented_view(tiles, view & 4), view & 3)


@dataclass(frozen=True)
class PatchModel:
    """Scores tiles at full precision. The network is opened on first use."""

    path: Path
    card: ModelCard
    threads: int = field(default_factory=usable_cores)

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise InputError("a model needs at least one thread")

    @cached_property
    def sha256(self) -> str:
        """The checksum of the network, with any weights and int8 copy that lie beside it."""
        copies = [existing(int8_file(self.path))] if self.card.int8 else []
        return files_sha256([*self._files, *copies])

    @cached_property
    def close_look(self) -> "PatchModel | None":
        """The model that looks closer at what this one raises, if its card names one."""
        if (name := self.card.close_look) is None:
            return None
        path = SHIPPED_CLOSE_LOOK if name == SHIPPED else self.path.parent / name
        close = load_model(path, self.threads)
        close.card.require_decision("a close_look")
        return close

    @property
    def close_look_anywhere(self) -> str | None:
        """The card's `close_look`, as a card in another folder must give it."""
        name = self.card.close_look
        return name if name in (None, SHIPPED) else str((self.path.parent / str(name)).resolve())

    def at_precision(self, precision: Precision) -> "PatchModel":
        """The model in its one faster arithmetic, if it has one and may use it."""
        return self._reduced if precision == "auto" else self

    @property
    def runtime(self) -> RuntimeRecord:
        return RuntimeRecord()

    @property
    def batch_tiles(self) -> int:
        """The number of tiles that `predict` prefers."""
        fitting = _MAX_BATCH_BYTES // (3 * self.card.tile_px**2)
        return min(_RUNS_PER_BATCH * tiles_per_run(self.card), fitting)

    def warm_up(self) -> None:
        """Open the network now, and refuse it if it does not fit its card."""
        _ = self._network

    def predict(self, tiles: Tiles, views: int = 1) -> Probabilities:
        """Class probabilities of NHWC tiles, averaged over their first `views` views."""
        side = self.card.tile_px
        if tiles.dtype != np.uint8 or tiles.shape[1:] != (side, side, 3):
            raise InputError(f"this model takes uint8 RGB tiles of {side} x {side} pixels")
        each = [self._network.probabilities(augmented_view(tiles, view)) for view in range(views)]
        return np.mean(each, axis=0)

    def cell_logits(self, picture: NDArray[np.uint8], views: int = 1) -> NDArray[np.float32]:
        """A dense model's logits by row, column and class, computed on the calling thread."""
        cell_px = self.card.cell_px or self.card.tile_px
        short = [(0, -side % cell_px) for side in picture.shape[:2]]
        whole = np.pad(picture, [*short, (0, 0)], mode="symmetric")[None]
        each = [
            _restored(self._network.cell_logits(augmented_view(whole, v)), v) for v in range(views)
        ]
        return np.mean(each, axis=0)[0]

    def tumour_probability(self, probabilities: Probabilities) -> Probabilities:
        return self.card.tumour_probability(probabilities)

    def int8_copy(self, tiles: Tiles) -> tuple[bytes, float] | None:
        """The network in int8, scaled on some of `tiles`, and its worst error on the others."""
        from lobule.inference.quantisation.convolutions import int8_graph

        side = self.card.tile_px - self.card.tile_px % (self.card.cell_px or 1)
        if graph := int8_graph(self._network, tiles[::2, :side, :side]):
            reduced = self._network.with_graph(graph).probabilities(tiles[1::2])
            return graph, float(np.abs(reduced - self.predict(tiles[1::2])).max(initial=0))
        return None

    @cached_property
    def _reduced(self) -> "PatchModel":
        copy: Path | None
        if self.card.int8:  # it was checked when the model was trained
            copy = existing(int8_file(self.path))
            record = RuntimeRecord(precision="int8", note="the model's own int8 copy")
        else:
            weight_bytes = sum(file.stat().st_size for file in self._files)
            copy, record = self._network.arithmetic(self.sha256, weight_bytes)
        return _Reduced(self.path, self.card, self.threads, full=self, copy=copy, record=record)

    @cached_property
    def _files(self) -> list[Path]:
        return [self.path, *external_weights(self.path)]

    @cached_property
    def _network(self) -> Network:
        network = Network(self._files[0], self.card, min(self.threads, _RUNS_PER_BATCH))
        network.check_logits()
        return network


@dataclass(frozen=True, kw_only=True)
class _Reduced(PatchModel):
    """`full` in its one arithmetic, known by the same checksum. With no `copy`, that is float32."""

    full: PatchModel
    copy: Path | None
    record: RuntimeRecord

    @cached_property
    def sha256(self) -> str:
        return self.full.sha256

    @property
    def runtime(self) -> RuntimeRecord:
        return self.record

    @cached_property
    def _network(self) -> Network:
        if self.copy is None:
            return self.full._network
        return Network(self.path, self.card, min(self.threads, _RUNS_PER_BATCH), self.copy)


@dataclass(frozen=True)
class LearnedModel(PatchModel):
    """A model from `learn`. Its `path` is that of its head, and its card names its encoders."""

    precision: Precision = "auto"

    @cached_property
    def head(self) -> Head:
        head = load_head(self.path)
        if len(head.bias) != len(self.card.classes):
            raise InputError(f"{self.path} has other classes than its card")
        return head

    @cached_property
    def networks(self) -> tuple[EncoderNetwork, ...]:
        card = self.card
        opened = tuple(
            open_as_used(one, card.tile_px, self.threads, self.precision) for one in card.encoders
        )
        if sum(one.width for one in opened) != len(self.head.mean):
            raise InputError(f"{self.path} does not fit the encoder that its card names")
        return opened

    @cached_property
    def prior(self) -> PatchModel | None:
        """The shipped model, if the head takes its map into account."""
        return load_model(SHIPPED_MODEL, self.threads) if self.head.uses_prior else None

    @property
    def runtime(self) -> RuntimeRecord:
        return self.networks[0].runtime

    def at_precision(self, precision: Precision) -> "PatchModel":
        return self if precision == self.precision else self._at_other_precision

    def warm_up(self) -> None:
        _ = self.networks

    def predict(self, tiles: Tiles, views: int = 1) -> Probabilities:
        template = (
            "'{name}' is from lobule learn, and judges whole pictures and not single tiles: "
            "map the slides with it, and evaluate the results"
        )
        raise refusal("no_patch_model", template, name=self.card.name)

    @cached_property
    def _at_other_precision(self) -> "PatchModel":
        return replace(self, precision="full" if self.precision == "auto" else "auto")

    @cached_property
    def _files(self) -> list[Path]:
        return [existing(self.path)]


def load_model(path: Path | str | None = None, threads: int | None = None) -> PatchModel:
    """Open a network, its card or their folder; by default, the shipped model on all cores."""
    is_shipped = path is None or (str(path) == SHIPPED and not Path(path).exists())
    place = SHIPPED_MODEL if is_shipped else Path(str(path))
    threads = usable_cores() if threads is None else threads
    folder = place.parent if place.name in (HEAD_FILE, "card.json") else place
    is_learned = (folder / HEAD_FILE).is_file()
    weights, card_file = (folder / HEAD_FILE, folder / "card.json") if is_learned else locate(place)
    card = read_card(card_file, model_name(weights))
    if card.is_learned != is_learned:
        raise InputError(f"{card_file} is the card of another model than {weights.name}")
    return (LearnedModel if is_learned else PatchModel)(weights, card, threads)
