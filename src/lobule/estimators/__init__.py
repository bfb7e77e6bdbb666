"""The published methods as scikit-learn estimators."""

from lobule.core.lazy import lazy_names

# Resolved on first use, so that only the estimators that need Numba load it.
_HOMES = {
    "AssociativeClassifier": "associative",
    "CosineKernelPCA": "cosine_kernel_pca",
    "FuzzyARTMAP": "fuzzy_artmap",
    "FuzzyCMeans": "fuzzy_cmeans",
    "IntervalClustering": "interval_clustering",
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
