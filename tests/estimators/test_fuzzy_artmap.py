import numpy as np
import pytest
from artlib.optimized.backends.cpp.FuzzyARTMAP import FuzzyARTMAP as Oracle
from hypothesis import given
from hypothesis import strategies as st

from lobule.core.errors import InputError
from lobule.estimators import FuzzyARTMAP


def noisy_classes(seed, n=400):
    random = np.random.default_rng(seed)
    X = random.random((n, 3))
    return X, np.digitize(X[:, 0] + random.normal(0, 0.2, n), [0.33, 0.66])


@given(st.integers(0, 1000), st.sampled_from([0.0, 0.5, 0.9]), st.sampled_from([0.5, 1.0]))
def test_it_learns_the_same_categories_as_artlib(seed, vigilance, rate):
    X, y = noisy_classes(seed)
    coded = np.hstack([X, 1 - X])
    oracle = Oracle(vigilance, 1e-3, rate).fit(coded[:300], y[:300])
    model = FuzzyARTMAP(vigilance, learning_rate=rate).fit(X[:300], y[:300])
    np.testing.assert_allclose(model.weights_, oracle.module_a.W)
    assert (model.predict(X) == oracle.predict(coded)).all()


def test_match_tracking_adds_a_category_inside_a_wrong_one():
    model = FuzzyARTMAP(vigilance=0).fit([[0.1], [0.9], [0.5]], ["a", "a", "b"])
    np.testing.assert_allclose(model.weights_, [[0.1, 0.1], [0.5, 0.5]])
    assert model.predict([[0.2], [0.5]]).tolist() == ["a", "b"]


def test_partial_fit_equals_fit():
    X, y = noisy_classes(0)
    model = FuzzyARTMAP().partial_fit(X[:1], y[:1], [0, 1, 2])
    assert model.predict_proba(X[:1])[0, y[0]] == 1
    model.partial_fit(X[1:], y[1:])
    assert (model.weights_ == FuzzyARTMAP().fit(X, y).weights_).all()


def test_probabilities_follow_from_the_fitted_arrays_as_documented():
    X, y = noisy_classes(1)
    X = X * 40 - 7
    model = FuzzyARTMAP().fit(X[:50], y[:50])
    a, w = ((X - model.low_) / model.span_).clip(0, 1), model.weights_
    choice = np.minimum(np.hstack([a, 1 - a])[:, None], w).sum(2) / (model.alpha + w.sum(1))
    best = np.column_stack([choice[:, model.category_classes_ == c].max(1) for c in range(3)])
    odds = np.exp(model.sharpness * best)
    np.testing.assert_allclose(model.predict_proba(X), odds / odds.sum(1, keepdims=True))


@pytest.mark.parametrize("wrong", [{"vigilance": 2}, {"alpha": 0}, {"bounds": (1, 0)}])
def test_impossible_parameters_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        FuzzyARTMAP(**wrong).fit(*noisy_classes(0))
