"""When 8-bit integers may stand in for full precision, and the record of that choice."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lobule.core.errors import InputError
from lobule.inference.network import Network, Probabilities, Tiles
from lobule.inference.odds import log_odds
from lobule.inference.session import runtime_version

Precision = Literal["auto", "full"]

CALIBRATION_TILES = 24
CHECKED_TILES = 200
MIN_AGREEMENT = 0.995
MAX_MEAN_ERROR = 0.03
MAX_RESCORED = 1 / 3
_MARGIN_IN_ERRORS = 2.0
_MIN_MARGIN = 0.1  # in log-odds
_MIN_TILES = 800
_MIN_PIXELS = 15_000_000
_MAX_TILE_PX = 512  # the sample is held in memory
_MAX_WEIGHT_BYTES = 200 * 2**20  # calibration holds several copies of the weights


@dataclass(frozen=True, kw_only=True)
class RuntimeRecord:
    """How a slide's tiles were computed, and how a check of int8 came out, if one was made."""

    name: str = "onnxruntime"
    version: str = field(default_factory=runtime_version)
    precision: Literal["float32", "int8"] = "float32"
    checked_tiles: int = 0
    agreement: float | None = None
    """The share of the checked tiles on which int8 and full precision decided alike."""
    mean_error: float | None = None
    largest_error: float | None = None
    """Both are differences in tumour probability on the checked tiles."""
    rescored_within: tuple[float, float] | None = None
    """A tile whose int8 tumour probability lies in this range is scored at full precision."""
    note: str = ""


@dataclass(frozen=True)
class Int8:
    network: Network
    rescored_within: tuple[float, float]

    def doubts(self, tumour: Probabilities) -> NDArray[np.bool_]:
        low, high = self.rescored_within
        return (tumour >= low) & (tumour <= high)


def pays_for_its_check(tile_count: int, network: Network, weight_bytes: int) -> bool:
    """Whether int8 is worth trying. Counts decide, so that a busy machine gives the same."""
    return (
        tile_count >= _MIN_TILES
        and tile_count * network.card.network_px**2 >= _MIN_PIXELS
        and network.card.tile_px <= _MAX_TILE_PX
        and weight_bytes <= _MAX_WEIGHT_BYTES
        and network.fixed_batch in (None, 1)  # one doubtful tile would cost a whole batch
    )


def sample_indices(tile_count: int) -> NDArray[np.intp]:
    size = CALIBRATION_TILES + CHECKED_TILES
    return np.sort(np.random.default_rng(0).choice(tile_count, size, replace=False))


def try_int8(full: Network, sample: Tiles, threshold: float) -> tuple[Int8 | None, RuntimeRecord]:
    """Make an int8 network from some of the sample, and keep it if it passes on the rest."""
    from lobule.inference.quantisation.convolutions import quantised

    def tumour(network: Network, tiles: Tiles) -> Probabilities:
        return network.card.tumour_probability(network.probabilities(tiles))

    if len(sample) < CALIBRATION_TILES + CHECKED_TILES:
        return None, RuntimeRecord(note="too few tiles could be read to check int8")
    calibration, checked = _split(sample)
    expected = tumour(full, calibration)
    try:
        with full.explaining("it cannot be quantised"):
            network = quantised(full, calibration)
        if network is None:
            return None, RuntimeRecord(note="int8 is for plain convolutional networks")
        int8 = Int8(network, _doubtful_range(tumour(network, calibration), expected, threshold))
        reduced = tumour(network, checked)
    except InputError:
        return None, RuntimeRecord(note="this network does not run in int8")
    doubtful = int8.doubts(reduced)
    if doubtful.mean() > MAX_RESCORED:
        return None, RuntimeRecord(note="too many tiles lie too near the threshold for int8")

    exact = tumour(full, checked)
    final = np.where(doubtful, exact, reduced)
    agreement = float(np.mean((final >= threshold) == (exact >= threshold)))
    errors = np.abs(final - exact)
    record = RuntimeRecord(
        checked_tiles=len(checked),
        agreement=agreement,
        mean_error=round(float(errors.mean()), 4),
        largest_error=round(float(errors.max()), 4),
    )
    if agreement < MIN_AGREEMENT or errors.mean() > MAX_MEAN_ERROR:
        return None, replace(record, note="int8 failed its check on this slide")
    return int8, replace(record, precision="int8", rescored_within=int8.rescored_within)


def _split(tiles: Tiles) -> tuple[Tiles, Tiles]:
    """Tiles to calibrate on, from the darkest to the lightest, and the others to check on."""
    by_brightness = np.argsort(tiles[:, ::4, ::4].mean(axis=(1, 2, 3)), kind="stable")
    chosen = by_brightness[np.linspace(0, len(tiles) - 1, CALIBRATION_TILES).astype(int)]
    return tiles[chosen], np.delete(tiles, chosen, axis=0)


def _doubtful_range(
    reduced: Probabilities, full: Probabilities, threshold: float
) -> tuple[float, float]:
    """The tumour probabilities that errors like these could carry across the threshold.

    Log-odds show the error even on tiles that are far from the threshold, as most are.
    """
    error = np.sqrt(np.mean((log_odds(reduced) - log_odds(full)) ** 2))
    margin = max(_MARGIN_IN_ERRORS * error, _MIN_MARGIN)
    low, high = expit(log_odds(threshold) + np.array([-margin, margin]))
    return round(float(low), 4), round(float(high), 4)
