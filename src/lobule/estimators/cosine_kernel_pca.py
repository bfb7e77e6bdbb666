"""Kernel PCA with the cosine kernel, which is PCA of the rows scaled to unit length."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.extmath import svd_flip
from sklearn.utils.validation import check_is_fitted, validate_data

from lobule.core.errors import InputError
from lobule.estimators.checks import check_count

_BLOCK_CELLS = 5_000_000


class CosineKernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`KernelPCA(kernel="cosine")`, up to each component's sign, with no n x n matrix.

    Rows are read in blocks, so memory does not grow with their number. `transform` is
    (x / |x| - mean_) @ components_.T, where a row of zeros has x / |x| = 0. Input of float32,
    or of 8 or 16 bits, is worked on and returned as float32.

    Parameters
    ----------
    n_components : int or None
        At most the number of rows or of columns is kept. None keeps all that have variance.

    Attributes
    ----------
    components_ : (n_components, n_features)
    mean_ : (n_features,)
    eigenvalues_ : (n_components,), those of the centred kernel matrix
    """

    def __init__(self, n_components: int | None = None):
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X)
        if len(rows) >= rows.shape[1]:
            return self._fit_scatter(_unit_blocks(rows))
        # With few rows of many columns, the scatter matrix would be larger than the data.
        unit = np.vstack(list(_unit_blocks(rows)), dtype=float)
        self.mean_ = unit.mean(axis=0)
        _, singular, axes = linalg.svd(unit - self.mean_, full_matrices=False)
        count = self._count(len(rows))
        return self._keep(singular[:count] ** 2, axes[:count])

    def fit_blocks(self, blocks: Iterable[ArrayLike]) -> Self:
        """`fit` on rows that come in blocks and need never be in memory together."""
        checked = (validate_data(self, block, reset=not i) for i, block in enumerate(blocks))
        return self._fit_scatter(unit for rows in checked for unit in _unit_blocks(rows))

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False)
        dtype = _working_type(rows)
        axes, mean = self.components_.T.astype(dtype), self.mean_.astype(dtype)
        result, start = np.empty((len(rows), axes.shape[1]), dtype), 0
        for unit in _unit_blocks(rows):
            unit -= mean
            np.matmul(unit, axes, out=result[start : start + len(unit)])
            start += len(unit)
        return result

    def _fit_scatter(self, blocks: Iterator[np.ndarray]) -> Self:
        n = 0
        for unit in blocks:
            if n == 0:
                # Sums about a rough mean keep their digits when the true one is taken out.
                origin, width = unit.mean(axis=0), unit.shape[1]
                total, scatter = np.zeros(width), np.zeros((width, width))
            unit -= origin
            n += len(unit)
            total += unit.sum(axis=0, dtype=float)
            scatter += unit.T @ unit
        if n == 0:
            raise InputError("there are no rows to fit")
        self.mean_ = origin + total / n
        scatter -= np.outer(total, total / n)
        largest = (width - self._count(min(n, width)), width - 1)
        values, vectors = linalg.eigh(scatter.T, subset_by_index=largest, overwrite_a=True)
        return self._keep(values[::-1].clip(0), vectors.T[::-1])

    def _count(self, available: int) -> int:
        if self.n_components is None:
            return available
        check_count("n_components", self.n_components)
        return min(self.n_components, available)

    def _keep(self, eigenvalues: np.ndarray, axes: np.ndarray) -> Self:
        count = len(axes)
        if self.n_components is None:
            count = max(1, int((eigenvalues > 1e-12 * eigenvalues[0]).sum()))
        self.eigenvalues_ = eigenvalues[:count]
        self.components_ = svd_flip(None, axes[:count].copy(), u_based_decision=False)[1]
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _working_type(rows: np.ndarray) -> np.dtype:
    return np.result_type(rows.dtype, np.float32)


def _unit_blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    step = max(1, _BLOCK_CELLS // rows.shape[1])
    for start in range(0, len(rows), step):
        block = rows[start : start + step].astype(_working_type(rows), order="C")
        length = np.sqrt(np.einsum("ij,ij->i", block, block))
        block /= np.where(length > 0, length, 1)[:, None]
        yield block
