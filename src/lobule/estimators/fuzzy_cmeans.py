"""Fuzzy c-means, with the density start of its revised form."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from lobule.core.errors import InputError
from lobule.estimators.checks import check_choice, check_cluster_count, check_count, check_number
from lobule.estimators.fuzzy_partition import FuzzyPartition

STARTS = ("density", "random")
DENSITY_SAMPLE = 1000


class FuzzyCMeans(ClusterMixin, BaseEstimator):
    """Clusters to which every row belongs by degrees.

    Membership is u_ij = 1 / sum_k (d_ij / d_ik)^(2 / (m - 1)), and each centre is the mean of
    the rows weighted by u^m.

    Parameters
    ----------
    n_clusters : int
    fuzziness : float over 1
        The exponent m.
    init : "density", "random" or (n_clusters, n_features)
        Start from dense rows that lie apart, from random memberships, or from given centres.
    tol : float
        Stop when no membership changes by this much.
    max_iter : int
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features)
    memberships_ : (n_samples, n_clusters), each row summing to 1
    labels_ : (n_samples,), the cluster of the largest membership
    n_iter_ : int
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        fuzziness: float = 2.0,
        init: str | ArrayLike = "density",
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = 0,
    ):
        self.n_clusters = n_clusters
        self.fuzziness = fuzziness
        self.init = init
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64)
        check_cluster_count(self.n_clusters, len(rows))
        check_number("fuzziness", self.fuzziness, 1, low_allowed=False)
        check_number("tol", self.tol, 0)
        check_count("max_iter", self.max_iter)
        following = self._start(rows)
        partition = FuzzyPartition(rows, self.n_clusters, self.fuzziness)
        self.n_iter_, moving = 0, True
        while moving and self.n_iter_ < self.max_iter:
            self.cluster_centers_ = following
            following, moving = partition.step(following, self.tol)
            self.n_iter_ += 1
        if moving and self.tol > 0:
            message = f"memberships were still changing after {self.max_iter} iterations"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.memberships_ = partition.memberships()
        self.labels_ = self.memberships_.argmax(axis=1)
        return self

    def memberships(self, X: ArrayLike) -> np.ndarray:
        """How far each case belongs to each fitted cluster."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        partition = FuzzyPartition(rows, len(self.cluster_centers_), self.fuzziness)
        partition.step(np.array(self.cluster_centers_), 0)
        return partition.memberships()

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.memberships(X).argmax(axis=1)

    def _start(self, rows: np.ndarray) -> np.ndarray:
        if not isinstance(self.init, str):
            centres = check_array(self.init, dtype=np.float64, order="C", copy=True)
            if centres.shape != (self.n_clusters, rows.shape[1]):
                raise InputError("init must hold one centre for each cluster")
            return centres
        check_choice("init", self.init, STARTS)
        random = check_random_state(self.random_state)
        if self.init == "density":
            return density_start(rows, self.n_clusters, random)
        memberships = random.random_sample((self.n_clusters, len(rows)))
        memberships /= memberships.sum(axis=0)
        # Relative to each cluster's largest, so that a high power cannot make them all zero.
        weights = (memberships / memberships.max(axis=1, keepdims=True)) ** self.fuzziness
        return weights @ rows / weights.sum(axis=1, keepdims=True)


def density_start(rows: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Rows of at least the mean density, met in random order, that lie over 2r apart.

    r is half the mean distance between rows, and a row's density is the number within r. If too
    few qualify the separation is halved, and at last the demand for density is dropped.
    """
    sample = rows[random.permutation(len(rows))[: max(DENSITY_SAMPLE, count)]]
    pairs = pdist(sample)
    radius = pairs.sum() / max(len(pairs), 1) / 2
    distances = squareform(pairs)
    density = (distances <= radius).sum(axis=1)
    for eligible in (density >= density.mean(), density > 0):
        for halvings in range(40):
            kept: list[int] = []
            free = eligible.copy()
            while free.any() and len(kept) < count:
                kept.append(free.argmax())
                free &= distances[kept[-1]] > 2 * radius / 2**halvings
            if len(kept) == count:
                return sample[kept]
    return sample[np.resize(kept, count)]
