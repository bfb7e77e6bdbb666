"""Fitting the fuzzy ARTMAP that joins several networks' probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from lobule.estimators import FuzzyARTMAP

_MIN_WEIGHT = 0.01


def fit_artmap(outputs: NDArray[np.float32], labels: NDArray[np.intp]) -> FuzzyARTMAP:
    """`outputs` are by row, network and class, for rows that the networks did not learn from.

    Match tracking gives every exception a category of its own, and where classes overlap those
    categories drown the rest. So it learns only the rows that the networks, together, get right.
    """
    count, networks, classes = outputs.shape
    truth = labels[:, None] == np.arange(classes)
    weights = nnls(outputs.transpose(0, 2, 1).reshape(-1, networks), truth.ravel())[0]
    weights = np.maximum(weights / (weights.max() or 1), _MIN_WEIGHT)
    joint = np.einsum("rnc,n->rc", outputs, weights)
    # Against each class's mean, so that a rare class is not left without a category.
    is_right = (joint / joint.mean(axis=0)).argmax(axis=1) == labels
    is_kept = is_right | ~np.isin(labels, labels[is_right])
    # An ARTMAP counts all inputs alike, so a weaker network's are given a narrower range.
    artmap = FuzzyARTMAP(bounds=(0, np.repeat(1 / weights, classes)), learning_rate=0.1)
    return artmap.fit(outputs.reshape(count, -1)[is_kept], labels[is_kept])
