"""What `learn` fits on top of an encoder: from a slide's tile embeddings to its classes."""

import io
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import softmax

from lobule.core.errors import InputError
from lobule.core.versioned import check_version

HEAD_FILE = "head.npz"
HEAD_VERSION = 1
CONTEXT_UM = 300.0
"""The spread of the neighbours that a tile is judged with: about a lobule's radius."""
_MAX_BYTES = 2**28
_MIN_SHARE = 0.01
_JUDGED_SHARE = 0.5
"""A tile with less tissue is mostly glass, which is no evidence of a strange stain."""

Floats = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Bag:
    """One slide's tiles, as multiple-instance learning takes them. Arrays have a row for each."""

    features: Floats
    centres_um: Floats
    shares: Floats
    """How much of each is tissue."""
    prior: Floats
    """The shipped model's log-odds of carcinoma, and 0 where it has none."""

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def log_shares(self) -> Floats:
        return np.log(self.shares.clip(_MIN_SHARE))

    @cached_property
    def context(self) -> sparse.csr_array:
        """A product with this averages each tile with its neighbours, by distance and tissue."""
        tree = KDTree(self.centres_um)
        near = tree.sparse_distance_matrix(tree, 2.5 * CONTEXT_UM, output_type="ndarray")
        weights = np.exp(self.log_shares[near["j"]] - (near["v"] / CONTEXT_UM) ** 2 / 2)
        weights /= np.bincount(near["i"], weights)[near["i"]]
        return sparse.csr_array((weights.astype(np.float32), (near["i"], near["j"])))


@dataclass(frozen=True, eq=False)
class Reading:
    """A head's answer for each tile of a bag."""

    logits: Floats
    salience: Floats
    """The logarithm of each tile's weight in the slide's answer."""
    is_unfamiliar: NDArray[np.bool_]
    shares: Floats

    @property
    def unfamiliar_share(self) -> float:
        return float(np.average(self.is_unfamiliar, weights=self.shares.clip(_MIN_SHARE)))

    def probabilities(self, counted: NDArray[np.bool_] | bool = True) -> Floats:
        """The slide's calibrated probability of each class, from its familiar tiles."""
        kept = counted & ~self.is_unfamiliar
        return softmax(softmax(self.salience[kept]) @ self.logits[kept])


@dataclass(frozen=True, eq=False, kw_only=True)
class Head:
    """A linear score for each tile and class, pooled by attention. It holds no tile of any slide.

    Tiles that lie far from the main directions of the training tiles are out of distribution.
    """

    weights: Floats
    bias: Floats
    prior_weights: Floats
    """What each class's logit gains for each unit of the shipped model's log-odds."""
    attention: Floats
    """A tile's salience is this product with its logits and, last, with its prior."""
    mean: Floats
    spread: Floats
    directions: Floats
    distance_limits: Floats
    """How far a tile may lie, and how far the median of a slide's tiles."""

    def __post_init__(self) -> None:
        width, classes = self.weights.shape
        shapes = [(classes,), (classes,), (classes + 1,), (width,), (width,)]
        shapes += [(width, *self.directions.shape[1:2]), (2,)]
        arrays = list(vars(self).values())
        if [one.shape for one in arrays[1:]] != shapes or self.directions.ndim != 2:
            raise ValueError("its arrays do not fit each other")
        if not all(np.isfinite(one).all() for one in arrays) or (self.spread <= 0).any():
            raise ValueError("it holds numbers that no head has")

    @property
    def uses_prior(self) -> bool:
        return bool(self.prior_weights.any() or self.attention[-1])

    def read(self, bag: Bag) -> Reading:
        prior = bag.context @ bag.prior
        logits = bag.context @ (bag.features @ self.weights).astype(float) + self.bias
        logits += np.outer(prior, self.prior_weights)
        salience = np.column_stack([logits, prior]) @ self.attention + bag.log_shares
        return Reading(logits, salience, self._is_unfamiliar(bag), bag.shares)

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, format_version=HEAD_VERSION, **vars(self))
        return content.getvalue()

    def _is_unfamiliar(self, bag: Bag) -> NDArray[np.bool_]:
        """A tile is judged with its neighbours, and a slide as a whole more strictly."""
        distances = distances_from(bag.features, self.mean, self.spread, self.directions)
        is_judged = bag.shares >= min(_JUDGED_SHARE, bag.shares.max())
        around = bag.context @ (distances * is_judged) / (bag.context @ is_judged).clip(1e-6)
        for_tile, for_slide = self.distance_limits
        return (around > for_tile) | (np.median(distances[is_judged]) > for_slide)


def distances_from(features: Floats, mean: Floats, spread: Floats, directions: Floats) -> Floats:
    """What orthonormal `directions` leave unexplained of each standardised embedding."""
    standard = (features - mean) / spread
    explained = np.square(standard @ directions.astype(np.float32)).sum(axis=1)
    return np.sqrt((np.square(standard).sum(axis=1) - explained).clip(0) / len(mean))


def load_head(path: Path) -> Head:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(one.file_size for one in archive.infolist()) > _MAX_BYTES:
                raise ValueError(f"it is over {_MAX_BYTES // 2**20} MB")
        with np.load(path, allow_pickle=False) as file:
            check_version(int(file["format_version"]), HEAD_VERSION, str(path))
            return Head(**{one.name: file[one.name] for one in fields(Head)})
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not from lobule learn: {error}") from None
