"""The published methods as scikit-learn estimators."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that only the estimators that need Numba load it.
_HOMES = {
    "AssociativeClassifier": "associative",
    "CosineKernelPCA": "cosine_kernel_pca",
    "FuzzyARTMAP": "fuzzy_artmap",
    "FuzzyCMeans": "fuzzy_cmeans",
    "IntervalClustering": "interval_clustering",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
