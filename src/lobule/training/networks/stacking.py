"""Fitting the fuzzy ARTMAP that joins several networks' probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from lobule.estimators import FuzzyARTMAP

_LEAST_WEIGHT = 0.01


def fit_artmap(opinions: NDArray[np.float32], labels: NDArray[np.intp]) -> FuzzyARTMAP:
    """`opinions` are by row, network and class, for rows that the networks did not learn from.

    Match tracking gives every exception a category of its own, and where classes overlap those
    categories drown the rest. So it learns only the rows that the networks, together, get right.
    """
    count, networks, classes = opinions.shape
    truth = labels[:, None] == np.arange(classes)
    weights = nnls(opinions.transpose(0, 2, 1).reshape(-1, networks), truth.ravel())[0]
    weights = np.maximum(weights / (weights.max() or 1), _LEAST_WEIGHT)
    joint = np.einsum("rnc,n->rc", opinions, weights)
    # Against each class's mean, so that a rare class is not left without a category.
    is_right = (joint / joint.mean(axis=0)).argmax(axis=1) == labels
    is_kept = is_right | ~np.isin(labels, labels[is_right])
    # An ARTMAP counts all inputs alike, so a weaker network's are given a narrower range.
    artmap = FuzzyARTMAP(bounds=(0, np.repeat(1 / weights, classes)), learning_rate=0.1)
    return artmap.fit(opinions.reshape(count, -1)[is_kept], labels[is_kept])
