"""Seeded, stratified splits that never part the rows of one group."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lobule.core.errors import InputError


class Split(NamedTuple):
    """Row numbers. A list of these is a valid `cv` for scikit-learn."""

    train: np.ndarray
    test: np.ndarray


def repeated_folds(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    folds: int = 10,
    repeats: int = 1,
    seed: int = 0,
) -> list[Split]:
    """`repeats` x `folds` splits, repeat by repeat. Each repeat tests every row once."""
    group, stratum = _strata(labels, groups)
    if not 2 <= folds <= len(stratum):
        raise InputError(
            f"cannot make {folds} folds of {len(stratum)} independent cases: "
            "there must be at least 2 folds, and a case for each"
        )
    splits = []
    for order in _shuffles(stratum, repeats, seed):
        fold = np.empty(len(order), int)
        fold[order] = np.arange(len(order)) % folds
        splits += [_split(fold[group] == number) for number in range(folds)]
    return splits


def repeated_holdout(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    test_share: float = 0.3,
    repeats: int = 1,
    seed: int = 0,
) -> list[Split]:
    """`repeats` splits that each test `test_share` of the groups. Every class is trained on."""
    if not 0 < test_share < 1:
        raise InputError(f"the share held out must lie between 0 and 1, not {test_share:g}")
    group, stratum = _strata(labels, groups)
    sizes = np.unique(stratum, return_counts=True)[1]
    tested = [min(max(round(size * test_share), 1), size - 1) for size in sizes]
    if not any(tested):
        raise InputError(f"{len(stratum)} independent cases are too few to hold any out")
    chosen = np.concatenate([np.arange(size) < k for size, k in zip(sizes, tested, strict=True)])
    return [_split(np.isin(group, order[chosen])) for order in _shuffles(stratum, repeats, seed)]


def _strata(labels: ArrayLike, groups: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and each group's commonest class."""
    label = np.unique(labels, return_inverse=True)[1]
    if groups is None or not label.size:
        return np.arange(len(label)), label
    group = np.unique(groups, return_inverse=True)[1]
    votes = np.zeros((group.max() + 1, label.max() + 1), int)
    np.add.at(votes, (group, label), 1)
    return group, votes.argmax(axis=1)


def _shuffles(stratum: np.ndarray, repeats: int, seed: int) -> Iterator[np.ndarray]:
    """The groups class by class, in a new random order within each class for every repeat."""
    if repeats < 1:
        raise InputError(f"there must be at least 1 repeat, not {repeats}")
    random = np.random.default_rng(seed)
    for _ in range(repeats):
        yield np.lexsort((random.random(len(stratum)), stratum))


def _split(is_tested: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))
