import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule.core.errors import InputError
from lobule.datasets.splits import repeated_folds, repeated_holdout

LABELS = np.array(["benign"] * 70 + ["malignant"] * 30)


def test_folds_are_stratified_and_test_each_row_once_a_repeat():
    splits = repeated_folds(LABELS, folds=10, repeats=2)
    assert all((LABELS[test] == "malignant").sum() == 3 for _, test in splits)
    assert sorted(np.concatenate([test for _, test in splits[10:]])) == list(range(100))
    assert not np.array_equal(splits[0].test, splits[10].test)


@given(st.integers(0, 1000))
def test_no_group_is_on_both_sides(seed):
    groups = np.random.default_rng(seed).integers(25, size=100)
    for train, test in repeated_folds(LABELS, groups, folds=4) + repeated_holdout(LABELS, groups):
        assert len(test) > 0
        assert len(train) + len(test) == 100
        assert not set(groups[train]) & set(groups[test])


def test_a_tiny_training_share_keeps_every_class():
    for train, _ in repeated_holdout(LABELS, test_share=0.99, repeats=5):
        assert set(LABELS[train]) == {"benign", "malignant"}


def test_more_folds_than_patients_are_refused():
    with pytest.raises(InputError, match="10 folds of 2"):
        repeated_folds(LABELS, LABELS)
