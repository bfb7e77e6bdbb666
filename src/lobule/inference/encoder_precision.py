"""When an encoder's int8 copy may stand in for it, and on which tiles."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.core.errors import InputError
from lobule.inference.encoder import Embeddings, Encoder, EncoderNetwork
from lobule.inference.preprocessing import Tiles
from lobule.inference.session import runtime_version

SAMPLE_TILES = 32
CHECKED_COSINE = 0.995
"""Half of the error that any tile may have, as the unchecked tiles are many more."""
_CALIBRATE_ON_EVERY = 4
_MAX_FAINT_FAILURES = 1 / 4
_PLAINEST_SHARE = 1 / 8
_BLANK = 1.0  # the contrast of glass and fat
_MIN_TILES = 300
_MIN_WORK = 5e14  # tiles x pixels x bytes of weights: some ten seconds at full precision
_MAX_WEIGHT_BYTES = 400 * 2**20  # calibration holds several copies of the weights


@dataclass(frozen=True, kw_only=True)
class EmbeddingRuntime:
    """How a slide's embeddings were computed, and how int8's check came out, if one was made."""

    name: str = "onnxruntime"
    version: str = field(default_factory=runtime_version)
    precision: Literal["float32", "int8"] = "float32"
    float_share: float | None = None
    """Of the arithmetic, the first layers that the int8 copy leaves in floating point."""
    checked_tiles: int = 0
    least_cosine: float | None = None
    """To full precision, of the checked tiles that are of a kind that int8 is used for."""
    full_precision_tiles: int | None = None
    note: str = ""


@dataclass(frozen=True)
class Int8Encoder:
    network: EncoderNetwork
    faintest: float
    """A tile of less `contrast` is lost in the rounding, or was not vouched for by the check."""

    def suits(self, tile: NDArray[np.uint8]) -> bool:
        return contrast(tile) >= self.faintest


def contrast(tile: NDArray[np.uint8]) -> float:
    """The mean step in green between pixels two apart, where the tile is plainest.

    Over a blank part the rounding errors are all alike, so they add up and do not cancel.
    """
    steps = Image.fromarray(np.abs(np.diff(tile[::4, ::2, 1].astype(np.float32))))
    by_part = np.asarray(steps.resize((8, 8), Image.Resampling.BOX))
    return float(np.quantile(by_part, _PLAINEST_SHARE))


def cosines(one: Embeddings, other: Embeddings) -> NDArray[np.float32]:
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return (one * other).sum(axis=1) / np.maximum(lengths, 1e-30)


def pays_for_its_check(tile_count: int, encoder: Encoder, network: EncoderNetwork) -> bool:
    """Whether int8 is worth trying. Counts decide, so that a busy machine gives the same."""
    return (
        tile_count >= _MIN_TILES
        and tile_count * network.card.network_px**2 * encoder.weight_bytes >= _MIN_WORK
        and encoder.weight_bytes <= _MAX_WEIGHT_BYTES
        and network.fixed_batch in (None, 1)
    )


def try_int8(
    full: EncoderNetwork, sample: Tiles, exact: Embeddings
) -> tuple[Int8Encoder | None, EmbeddingRuntime]:
    """The fastest copy that passes on the sample, whose embeddings at full precision are `exact`.

    It is never used for a tile that is partly blank, as a sample misses the worst of those. It may
    fail on the faintest of the others, and is then not used for their like.
    """
    from lobule.inference.quantisation.encoders import int8_copies

    contrasts = np.array([contrast(tile) for tile in sample])
    if (is_filled := contrasts >= _BLANK).mean() < 1 / 2:
        return None, EmbeddingRuntime(note="most tiles are partly blank, which int8 does not suit")
    sample, exact, contrasts = sample[is_filled], exact[is_filled], contrasts[is_filled]
    calibration = sample[np.argsort(-contrasts, kind="stable")[::_CALIBRATE_ON_EVERY]]
    note = "int8 is for plain convolutional networks and transformers, in one file"
    try:
        with full.explaining("it cannot be quantised"):
            for graph, float_share in int8_copies(full, calibration):
                network = full.with_graph(graph)
                alike = cosines(network.embed(sample), exact)
                is_trusted = contrasts > contrasts[alike < CHECKED_COSINE].max(initial=-1)
                if is_trusted.mean() >= 1 - _MAX_FAINT_FAILURES:
                    return Int8Encoder(network, contrasts[is_trusted].min()), EmbeddingRuntime(
                        precision="int8",
                        float_share=float_share,
                        checked_tiles=len(sample),
                        least_cosine=round(float(alike[is_trusted].min()), 4),
                    )
                note = "int8 failed its check on this slide"
    except InputError:
        note = "this network does not run in int8"
    return None, EmbeddingRuntime(note=note)
