"""The one splitter: seeded splits that never part the rows of one patient, or other group."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobule.core.errors import InputError
from lobule.core.labels import label_key
from lobule.datasets.dataset import patient_key
from lobule.datasets.manifest import PATIENT_NAMES

HELD_OUT_SHARE = 0.15
ROLES = ("train", "validation", "test")
ROLE_NAMES = {
    "train": "train", "training": "train",
    "val": "validation", "valid": "validation", "validation": "validation",
    "test": "test", "testing": "test",
}  # fmt: skip
_ATTEMPTS = 300

Indices = NDArray[np.intp]


class Split(NamedTuple):
    """Row numbers. A list of these is a valid `cv` for scikit-learn."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class PatientSplit:
    train: Indices
    validation: Indices
    test: Indices


def read_roles(path: Path) -> dict[str, str]:
    """Each patient's role, by `patient_key`, from a table of patient and split.

    A patient whose split is none of `ROLE_NAMES`, nor "extra", is left out.
    """
    from lobule.tables.sheet import read_sheet

    sheet = read_sheet(path, expected=("patient", "split"))
    patient, split = sheet.find(*PATIENT_NAMES), sheet.find("split", "set")
    if patient is None or split is None:
        raise InputError(f"{path} needs the columns patient and split")
    roles: dict[str, str] = {}
    names = ROLE_NAMES | {"extra": "train"}
    for name, given in sheet.cells.select(patient, split).drop_nulls().iter_rows():
        role = names.get(label_key(given), "")
        if roles.setdefault(patient_key(name), role) != role:
            raise InputError(f"{path} puts patient {name} in two splits")
    return {name: role for name, role in roles.items() if role}


def split_patients(
    labels: Indices,
    patients: np.ndarray,
    roles: np.ndarray | None = None,
    *,
    seed: int = 0,
    sides: np.ndarray | None = None,
) -> PatientSplit:
    """Rows for training, validation and test: by each row's role, or else 70 : 15 : 15 at random.

    Two patients give no test part. Roles that name no validation patient get some of the training
    ones. `sides` is as for `hold_out`.
    """
    rows, sides = np.arange(len(labels)), labels if sides is None else sides

    def parted(rows: Indices, share: float, keep: int = 1) -> tuple[Indices, Indices]:
        split = hold_out(labels[rows], patients[rows], share, seed, keep=keep, sides=sides[rows])
        return rows[split.train], rows[split.test]

    if roles is None:
        has_test = len(np.unique(patients)) > 2
        rest, test = parted(rows, HELD_OUT_SHARE, keep=2) if has_test else (rows, rows[:0])
        return PatientSplit(*parted(rest, HELD_OUT_SHARE / (1 - HELD_OUT_SHARE)), test)
    train, validation, test = (rows[roles == role] for role in ROLES)
    if not len(validation):
        train, validation = parted(train, HELD_OUT_SHARE)
    for name, part in (("training", train), ("validation", validation)):
        if len(np.unique(sides[part])) < min(2, len(np.unique(sides))):
            raise InputError(f"the splits need {name} patients, with tumour and other tissue")
    return PatientSplit(train, validation, test)


def hold_out(
    labels: Indices,
    patients: np.ndarray,
    share: float,
    seed: int,
    *,
    keep: int = 1,
    sides: np.ndarray | None = None,
) -> Split:
    """One split that tests `share` of the patients, where a patient may have several classes.

    Every class stays with `keep` training patients. The tested rows have two values of `sides`,
    such as tumour and other tissue, or by default two classes.
    """
    names, owner = np.unique(patients, return_inverse=True)
    sides = labels if sides is None else sides
    has = np.zeros((len(names), labels.max(initial=0) + 1), bool)
    has[owner, labels] = True
    needed, needed_sides = np.minimum(has.sum(0), keep), min(2, len(np.unique(sides)))
    random = np.random.default_rng(seed)
    for attempt in range(_ATTEMPTS if len(names) > 1 else 0):
        # Where each patient has one class, it takes more of them to hold out two classes.
        held = random.permutation(len(names)) < max(1, round(share * len(names))) + attempt // 100
        if (
            len(np.unique(sides[held[owner]])) >= needed_sides
            and (has[~held].sum(0) >= needed).all()
        ):
            return _split(held[owner])
    both = ", with tumour and with other tissue" if needed_sides > 1 else ""
    raise InputError(
        f"the patients are too few to split: training, validation and test need their own{both}"
    )


def source_folds(labels: Indices, patients: np.ndarray, sources: np.ndarray) -> list[Split]:
    """A split for each source, such as a laboratory, that tests the patients of that source.

    A source of one class can teach, but says nothing of telling classes apart, and is not tested.
    """
    tested = [one for one in np.unique(sources) if np.ptp(labels[sources == one])]
    held = [np.isin(patients, patients[sources == one]) for one in tested]
    if held and np.sum(held, axis=0).max() > 1:
        raise InputError("a patient belongs to two sources, so neither can be left out whole")
    return list(map(_split, held))


def subsample(rows: Indices, most: int | None, seed: int) -> Indices:
    """A random `most` of the rows, in order."""
    if most is None or most >= len(rows):
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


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
