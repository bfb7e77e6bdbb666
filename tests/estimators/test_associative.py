import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score

from lobule.core.errors import InputError
from lobule.estimators import AssociativeClassifier


@pytest.fixture
def worked_example():
    return AssociativeClassifier().fit([[6, 5, 2], [-4, 11, -8]], [1, 2])


def test_the_papers_worked_example(worked_example):
    assert worked_example.mean_.tolist() == [1, 8, -3]
    assert worked_example.activations([[6, 5, 2], [4, 7, -1]]).tolist() == [[59, -59], [28, -28]]
    assert worked_example.predict([[4, 7, -1], [-4, 11, -8]]).tolist() == [1, 2]


def test_the_neutral_position_names_no_class(worked_example):
    cases = [[1, 8, -3], [2, 8, -4], [6, 5, 2]]
    assert worked_example.is_neutral(cases).tolist() == [True, True, False]
    assert worked_example.predict(cases).tolist() == [-1, -1, 1]
    assert worked_example.score(cases, [1, 1, 1]) == pytest.approx(1 / 3)


@given(st.integers(0, 1000), st.integers(1, 59), st.integers(2, 4))
def test_partial_fit_and_fit_both_give_the_definition(seed, cut, n_classes):
    random = np.random.default_rng(seed)
    X, y = random.normal(5, 2, (60, 4)), random.permutation(60) % n_classes
    memory = [(X[y == c] - X.mean(axis=0)).sum(axis=0) for c in range(n_classes)]
    z = (X - X.mean(axis=0)) @ np.transpose(memory)
    in_parts = AssociativeClassifier().partial_fit(X[:cut], y[:cut], range(n_classes))
    for model in (in_parts.partial_fit(X[cut:], y[cut:]), AssociativeClassifier().fit(X, y)):
        np.testing.assert_allclose(model.activations(X), z, atol=1e-9)
        assert (model.predict(X) == z.argmax(axis=1)).all()
        assert model.is_neutral([X.mean(axis=0)]).all()


def test_an_unannounced_class_is_refused(worked_example):
    with pytest.raises(InputError, match="label 3 is new"):
        worked_example.partial_fit([[0, 0, 0]], [3])


@pytest.mark.parametrize(
    ("labels", "neutral"),
    [
        (["B", "M"], "neutral"),
        (np.array(["neutral", "other"], object), "neutral_"),
        ([False, True], -1),
        (np.array([0, 1], np.uint64), -1),
        ([-1, 1], 0),
    ],
)
def test_scikit_learns_metrics_never_take_a_tie_for_a_class(labels, neutral):
    called = AssociativeClassifier().fit([[0], [2]], labels).predict([[1], [2]])
    assert np.asarray(called).tolist() == [neutral, labels[1]]
    assert accuracy_score(labels, called) == 0.5
