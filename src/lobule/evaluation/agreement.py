"""How far clusters found without labels agree with the labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from lobule.evaluation.counts import Counts, proportion
from lobule.evaluation.estimate import Estimate


@dataclass(frozen=True)
class Agreement:
    labels: tuple[str, ...]
    table: tuple[tuple[int, ...], ...]
    """Cases by cluster and label."""
    matches: tuple[str | None, ...]
    """Each cluster's label, in the one-to-one pairing that agrees best."""
    accuracy: Estimate
    adjusted_rand: float

    def counts(self, positive: str) -> Counts:
        """The four counts, with the cluster that is paired with `positive` as the positive call."""
        table = np.array(self.table)
        called = np.array([match == positive for match in self.matches])
        true = np.array(self.labels) == positive
        cells = ((called, true), (~called, true), (called, ~true), (~called, ~true))
        return Counts(*(int(table[np.ix_(*cell)].sum()) for cell in cells))


def agreement(labels: ArrayLike, clusters: np.ndarray, n_clusters: int) -> Agreement:
    """Compare `clusters`, which are numbered from 0, with the labels."""
    names, label = np.unique(np.asarray(labels, str), return_inverse=True)
    table = np.zeros((n_clusters, len(names)), int)
    np.add.at(table, (clusters, label), 1)
    rows, columns = linear_sum_assignment(table, maximize=True)
    paired = dict(zip(rows, names[columns].tolist(), strict=True))
    return Agreement(
        tuple(names.tolist()),
        tuple(map(tuple, table.tolist())),
        tuple(paired.get(cluster) for cluster in range(n_clusters)),
        proportion(int(table[rows, columns].sum()), len(label)),
        float(adjusted_rand_score(label, clusters)),
    )
