"""An encoder: an ONNX network that gives one embedding for each tile."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.inference.card import ModelCard
from lobule.inference.encoder_card import (
    Colour,
    Normalisation,
    read_encoder_card,
)
from lobule.inference.model_files import external_weights, files_sha256, network_at, parse_network
from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.threads import map_on_threads

Embeddings = NDArray[np.float32]
_UINT8 = 2  # in ONNX's list of types


@dataclass(frozen=True)
class EncoderFeed:
    tile_px: int
    network_px: int
    mean: Colour
    std: Colour
    output: str | None


class EncoderNetwork(TileNetwork[EncoderFeed]):
    def embed(self, tiles: Tiles) -> Embeddings:
        step = self.fixed_batch or 1
        runs = np.split(tiles, range(step, len(tiles), step))
        return np.concatenate(map_on_threads(self.embed_run, runs, self.threads))

    def embed_run(self, tiles: Tiles) -> Embeddings:
        """Embed one tile, or up to a fixed batch of them, on the calling thread."""
        name, pooling = self.source
        values = self.run(tiles, [name])[0][: len(tiles)].astype(np.float32)
        if pooling == "first token":
            values = values[:, 0]
        elif pooling == "mean":
            values = values.mean(axis=1 if values.ndim == 3 else (2, 3))
        return self._finite(values.reshape(len(tiles), -1))

    @cached_property
    def source(self) -> tuple[str, str]:
        """The output that holds the embedding, and how it becomes one row for a tile."""
        names = [output.name for output in self._session.get_outputs()]
        if (asked := self.card.output) and asked not in names:
            raise self._misfit(f"it has no output {asked!r}, but {', '.join(names[:8])}")
        name = asked or names[0]
        (values,) = self.run(self._blank(), [name])
        is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
        if is_floats and 2 <= values.ndim <= 4 and len(values) == (self.fixed_batch or 1):
            if math.prod(values.shape[2:]) == 1:
                return name, "as it is"
            if values.ndim == 3:  # a square number of tokens is the patches' alone
                has_class_token = math.isqrt(values.shape[1]) ** 2 != values.shape[1]
                return name, "first token" if has_class_token else "mean"
            if values.shape[2] == values.shape[3]:
                return name, "mean"
        raise self._misfit(
            f"its output {name!r} is no row, tokens or feature map for each tile: "
            'name another as "embedding" in its card'
        )

    @cached_property
    def width(self) -> int:
        return self.embed_run(self._blank()).shape[1]

    def _blank(self) -> Tiles:
        return np.full((1, self.card.tile_px, self.card.tile_px, 3), 255, np.uint8)


@dataclass(frozen=True)
class Encoder:
    """An encoder's file and card. It holds no open network, so it can go to another process."""

    path: Path
    card: ModelCard
    """With an `input_px` if the network fixes one. Its `mpp` and `tile_px` are only the usual."""
    sha256: str
    weight_bytes: int
    open_sides: tuple[str, ...] = field(repr=False)
    """The name of each of the input's dimensions that the network leaves open."""
    channels_last: bool = field(repr=False)

    def open(self, tile_px: int, threads: int) -> EncoderNetwork:
        """Open it for one tile a run: with all sizes known, positions are worked out once."""
        card, side = self.card, self.card.input_px or tile_px
        shape = (1, side, side, 3) if self.channels_last else (1, 3, side, side)
        sizes = {name: size for name, size in zip(self.open_sides, shape, strict=False) if name}
        feed = EncoderFeed(tile_px, side, card.mean, card.std, card.embedding)
        network = EncoderNetwork(self.path, feed, threads, sizes=sizes)
        _ = network.width
        return network


def load_encoder(path: Path | str, normalise: Normalisation | None = None) -> Encoder:
    """Open a network, its card or their folder. `normalise` stands in for the card's."""
    network = network_at(path := Path(path).absolute())
    files = [network, *external_weights(network)]
    pixels = _input_type(network)
    sides = [one.dim_value for one in pixels.shape.dim]
    channels_last = len(sides) == 4 and sides[3] == 3
    card = read_encoder_card(
        network,
        path if path.suffix.lower() == ".json" else None,
        normalise=normalise,
        fixed_px=(sides[2] or None) if len(sides) == 4 else None,
        takes_uint8=pixels.elem_type == _UINT8,
    )
    open_sides = tuple(one.dim_param for one in pixels.shape.dim)
    weight_bytes = sum(file.stat().st_size for file in files)
    return Encoder(network, card, files_sha256(files), weight_bytes, open_sides, channels_last)


def _input_type(network: Path) -> Any:
    graph = parse_network(network).graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [one for one in graph.input if one.name not in constants]
    if len(inputs) != 1:
        raise InputError(f"{network}: an encoder has one input, of tiles; this has {len(inputs)}")
    return inputs[0].type.tensor_type
