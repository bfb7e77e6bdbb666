"""Running an encoder over a slide's tiles, while other threads decode the next ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lobule.core.progress import Progress
from lobule.inference import encoder_precision as precision
from lobule.inference.encoder import Embeddings, Encoder, EncoderNetwork
from lobule.inference.encoder_precision import EmbeddingRuntime, Int8Encoder
from lobule.tissue.canvas import read_ahead
from lobule.tissue.windows import Tiles, Windows, batches

_THREADS_PER_READER = 4


def embed(
    windows: Windows, encoder: Encoder, network: EncoderNetwork, may_round: bool, progress: Progress
) -> tuple[Embeddings, EmbeddingRuntime]:
    """A row for each window, which is NaN if it cannot be read."""
    features = np.full((len(windows), network.width), np.nan, np.float32)
    int8, runtime = None, EmbeddingRuntime()
    if may_round and precision.pays_for_its_check(len(windows), encoder, network):
        progress("Checking 8-bit arithmetic", 0, 1)
        int8, runtime = _checked(windows, network, features)
        progress("Checking 8-bit arithmetic", 1, 1)

    def run(part: tuple[NDArray, Tiles]) -> tuple[int, bool]:
        indices, tiles = part
        chosen = int8.network if int8 and int8.suits(tiles[0]) else network
        features[indices] = chosen.embed_run(tiles)
        return len(indices), chosen is network

    is_done = ~np.isnan(features[:, 0])
    done = exact = int(is_done.sum())
    parts = batches(_readable(windows, ~is_done, network.threads), network.fixed_batch or 1)
    for count, is_exact in read_ahead(run, parts, network.threads):
        done, exact = done + count, exact + count * is_exact
        progress("Embedding tiles", done, len(windows))
    return features, replace(runtime, full_precision_tiles=exact)


def _checked(
    windows: Windows, network: EncoderNetwork, features: Embeddings
) -> tuple[Int8Encoder | None, EmbeddingRuntime]:
    """On tiles from the faintest to the busiest, whose exact embeddings go into `features`."""
    tissue = windows.tissue
    grain = tissue.window_means(tissue.overview.grain, windows.canvas.mpp, windows.grid)
    order = np.argsort(grain[windows.rows, windows.columns], kind="stable")
    chosen = order[np.linspace(0, len(order) - 1, precision.SAMPLE_TILES).astype(int)]
    cuts = zip(*read_ahead(windows.cut, chosen[:, None], network.threads), strict=True)
    sample, is_read = map(np.concatenate, cuts)
    if is_read.mean() < 0.75:
        return None, EmbeddingRuntime(note="too few tiles could be read to check int8")
    exact = features[chosen[is_read]] = network.embed(sample[is_read])
    return precision.try_int8(network, sample[is_read], exact)


def _readable(
    windows: Windows, is_wanted: NDArray[np.bool_], threads: int
) -> Iterator[tuple[NDArray, Tiles]]:
    def cut(indices: NDArray) -> tuple[NDArray, Tiles]:
        tiles, is_read = windows.cut(indices)
        is_kept = is_read & is_wanted[indices]
        return indices[is_kept], tiles[is_kept]

    blocks = windows.by_block() if len(windows) else []
    return read_ahead(cut, blocks, 1 + threads // _THREADS_PER_READER)
