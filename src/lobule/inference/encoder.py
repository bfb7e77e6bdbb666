"""An encoder: a network that gives one embedding for each tile."""

import math
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError, refusal
from lobule.core.progress import Progress, silent
from lobule.inference.card import SHIPPED, EncoderUse, ModelCard
from lobule.inference.encoder_card import (
    OUTPUTS,
    Colour,
    EncoderOutput,
    Normalisation,
    read_encoder_card,
)
from lobule.inference.hub.conversions import from_folder, from_hub
from lobule.inference.hub.published import Published, is_hub_name
from lobule.inference.model_files import external_weights, files_sha256, network_at, parse_network
from lobule.inference.precision import Precision, RuntimeRecord, stored_arithmetic
from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.session import has_gpu_runtime
from lobule.inference.shipped_encoder import shipped_encoder
from lobule.inference.threads import map_on_threads

Embeddings = NDArray[np.float32]
CHECKED_COSINE = 0.995
"""Half of the error that a tile of tissue may have, as those are many more than are checked."""
_UINT8 = 2  # in ONNX's list of types


@dataclass(frozen=True)
class EncoderFeed:
    tile_px: int
    network_px: int
    mean: Colour
    std: Colour
    output: str | None


class EncoderNetwork(TileNetwork[EncoderFeed]):
    runtime: RuntimeRecord

    def embed(self, tiles: Tiles) -> Embeddings:
        """A row for each of these uint8 RGB tiles, computed on the network's threads."""
        return self._embed(tiles, self.reading[:1])[0]

    def embed_run(self, tiles: Tiles) -> Embeddings:
        """Embed one tile, or up to a fixed batch of them, on the calling thread."""
        return self._rows(tiles, self.reading[:1])[0]

    @cached_property
    def reading(self) -> tuple[str, str]:
        """The output that holds the embedding, and how it becomes one row for a tile."""
        name = self.card.output or self.output_names[0]
        if name not in self.output_names:
            raise self._misfit(f"it has no output {name!r}, but {', '.join(self.output_names[:8])}")
        return name, self._pooling(name, self.run(self._blank(), [name])[0])

    @cached_property
    def width(self) -> int:
        return self.embed_run(self._blank()).shape[1]

    def every_embedding(self, tiles: Tiles) -> list[Embeddings]:
        """Its own output's, and the layers if it has them."""
        wanted = self.reading[0], "layers"
        return self._embed(tiles, tuple(n for n in self.output_names if n in wanted))

    def _embed(self, tiles: Tiles, names: tuple[str, ...]) -> list[Embeddings]:
        if not len(tiles):
            return [np.empty((0, self.width), np.float32)]
        step = self.fixed_batch or 1
        runs = np.split(tiles, range(step, len(tiles), step))
        rows = map_on_threads(lambda run: self._rows(run, names), runs, self.threads)
        return [np.concatenate(each) for each in zip(*rows, strict=True)]

    def _rows(self, tiles: Tiles, names: tuple[str, ...]) -> list[Embeddings]:
        rows = []
        for name, output in zip(names, self.run(tiles, list(names)), strict=True):
            pooling, values = self._pooling(name, output), output[: len(tiles)].astype(np.float32)
            if pooling == "first token":
                values = values[:, 0]
            elif pooling == "mean":
                values = values.mean(axis=1 if values.ndim == 3 else (2, 3))
            rows.append(self._finite(values.reshape(len(tiles), -1)))
        return rows

    def _pooling(self, name: str, values: Any) -> str:
        is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
        if is_floats and 2 <= values.ndim <= 4 and len(values) == (self.fixed_batch or 1):
            if math.prod(values.shape[2:]) == 1:
                return "as it is"
            if values.ndim == 3:  # a square number of tokens is the patches' alone
                has_class_token = math.isqrt(values.shape[1]) ** 2 != values.shape[1]
                return "first token" if has_class_token else "mean"
            if values.shape[2] == values.shape[3]:
                return "mean"
        raise self._misfit(
            f"its output {name!r} is no row, tokens or feature map for each tile: "
            'name another as "embedding" in its card'
        )

    def _blank(self) -> Tiles:
        return np.full((1, self.card.tile_px, self.card.tile_px, 3), 255, np.uint8)


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """An encoder's file and card. It holds no open network, so it can go to another process."""

    source: str
    """What `load_encoder` opens it by: a hub name with its commit, or an absolute path."""
    sha256: str
    """Of its weights, as they were published."""
    path: Path
    card: ModelCard
    """Its `mpp` and `tile_px` are only the usual ones."""
    output: str | None
    """The network's name for the output that was asked for. None is its first."""
    weight_bytes: int
    takes_any_side: bool = False
    """Whether `input_px` holds only for tiles of the usual side, and no others are resized."""
    conversion: str | None = field(default=None, repr=False)
    open_sides: tuple[str, ...] = field(repr=False)
    """The name of each of the input's dimensions that the network leaves open."""
    channels_last: bool = field(repr=False)

    def open(self, tile_px: int, threads: int, precision: Precision = "auto") -> EncoderNetwork:
        """Open it in its one arithmetic, which the first use on a machine has to decide."""
        if has_gpu_runtime():
            network = self._open(tile_px, threads, self.output, on_gpu=True)
            if network.is_on_gpu:
                network.runtime = RuntimeRecord(device="gpu")
                return network
        copy, runtime = self._arithmetic(threads) if precision == "auto" else (None, None)
        network = self._open(tile_px, threads, self.output, copy)
        network.runtime = runtime or RuntimeRecord()
        return network

    def _open(
        self,
        tile_px: int,
        threads: int,
        output: str | None,
        copy: Path | None = None,
        on_gpu: bool = False,
    ) -> EncoderNetwork:
        """For one tile a run: with all sizes known, positions are worked out once."""
        card = self.card
        is_as_cut = self.takes_any_side and tile_px != card.tile_px
        side = tile_px if is_as_cut else card.input_px or tile_px
        shape = (1, side, side, 3) if self.channels_last else (1, 3, side, side)
        sizes = {name: size for name, size in zip(self.open_sides, shape, strict=False) if name}
        feed = EncoderFeed(tile_px, side, card.mean, card.std, output)
        network = EncoderNetwork(self.path, feed, threads, copy, sizes, on_gpu)
        _ = network.width
        return network

    def _arithmetic(self, threads: int) -> tuple[Path | None, RuntimeRecord]:
        card = self.card
        return stored_arithmetic(
            (self.conversion or self.sha256, card.network_px, card.mean, card.std, card.embedding),
            self.weight_bytes,
            lambda: self._open(card.tile_px, threads, card.embedding),
            EncoderNetwork.every_embedding,
            lambda reduced, exact: 1 - np.array([*map(cosines, reduced, exact)]),
            1 - CHECKED_COSINE,
        )


def cosines(one: Embeddings, other: Embeddings) -> NDArray[np.float32]:
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return (one * other).sum(axis=1) / np.maximum(lengths, 1e-30)


def encoder_source(source: str | os.PathLike[str]) -> str:
    """A hub name, or else a path that means the same in a worker with another working folder."""
    if str(source) == SHIPPED:
        return SHIPPED
    return Path(source).as_posix() if is_hub_name(source) else str(Path(source).absolute())


def load_encoder(
    source: str | os.PathLike[str],
    normalise: Normalisation | None = None,
    *,
    output: EncoderOutput = "embedding",
    trust: bool = False,
    progress: Progress = silent,
) -> Encoder:
    """Open an ONNX network, its card or their folder; a hub name; or a timm or Transformers folder.

    The last two are converted on their first use. `normalise` stands in for the card's. `trust`
    lets that conversion open pickled weights, and run code that is published with them.
    """
    if output not in OUTPUTS:
        raise refusal("bad_input", "{@output} must be embedding or layers")
    source = encoder_source(source)
    if source == SHIPPED:
        folder, sha256 = shipped_encoder()
        return _from_onnx(folder, source, normalise, output, sha256)
    if is_hub_name(source):
        made = from_hub(source, trust, progress)
    elif published := Published.at(Path(source)):
        made = from_folder(published, trust, progress)
    else:
        return _from_onnx(Path(source), source, normalise, output)
    encoder = _from_onnx(made.folder, made.source, normalise, output, made.sha256)
    return replace(encoder, conversion=made.key, takes_any_side=any(encoder.open_sides))


def open_as_used(
    use: EncoderUse, tile_px: int, threads: int, precision: Precision
) -> EncoderNetwork:
    """A learned model's encoder, fed and computed as it was for the slides that taught it."""
    encoder = load_encoder(use.source, "none")
    if encoder.sha256 != use.sha256:
        template = "{source} has other weights than the encoder that this model learned with"
        raise refusal("other_encoder", template, source=use.source)
    fed = replace(
        encoder, card=replace(encoder.card, mean=use.mean, std=use.std), output=use.output
    )
    return fed.open(tile_px, threads, "full" if use.precision == "float32" else precision)


def _from_onnx(
    path: Path,
    source: str,
    normalise: Normalisation | None,
    output: EncoderOutput,
    sha256: str | None = None,
) -> Encoder:
    network = network_at(path)
    files = [network, *external_weights(network)]
    graph = parse_network(network).graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [one for one in graph.input if one.name not in constants]
    if len(inputs) != 1:
        raise InputError(f"{network}: an encoder has one input, of tiles; this has {len(inputs)}")
    pixels = inputs[0].type.tensor_type
    sides = [one.dim_value for one in pixels.shape.dim]
    card = read_encoder_card(
        network,
        path if path.suffix.lower() == ".json" else None,
        called=source if sha256 else str(network),
        normalise=normalise,
        fixed_px=(sides[2] or None) if len(sides) == 4 else None,
        takes_uint8=pixels.elem_type == _UINT8,
    )
    has_layers = output == "layers" and any(one.name == output for one in graph.output)
    return Encoder(
        source=source,
        sha256=sha256 or files_sha256(files),
        path=network,
        card=card,
        output=output if has_layers else card.embedding,
        weight_bytes=sum(file.stat().st_size for file in files),
        open_sides=tuple(one.dim_param for one in pixels.shape.dim),
        channels_last=len(sides) == 4 and sides[3] == 3,
    )
