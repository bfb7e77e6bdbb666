import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from skfuzzy import cmeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning

from lobule.estimators import FuzzyCMeans
from lobule.estimators.fuzzy_cmeans import density_start

IRIS = load_iris().data


@pytest.mark.parametrize("fuzziness", [1.5, 2, 3])
@pytest.mark.parametrize("init", ["density", "random"])
def test_it_reaches_scikit_fuzzys_optimum(fuzziness, init):
    centres, memberships, *_ = cmeans(IRIS.T, 3, fuzziness, 1e-9, 1000, seed=0)
    model = FuzzyCMeans(3, fuzziness=fuzziness, init=init, tol=1e-9).fit(IRIS)
    ours, theirs = model.cluster_centers_[:, 0].argsort(), centres[:, 0].argsort()
    np.testing.assert_allclose(model.cluster_centers_[ours], centres[theirs], atol=1e-6)
    np.testing.assert_allclose(model.memberships_[:, ours], memberships.T[:, theirs], atol=1e-6)
    np.testing.assert_allclose(model.memberships(IRIS), model.memberships_)


def test_many_rows_give_the_same_partition():
    few = FuzzyCMeans(init=IRIS[[0, 100]]).fit(IRIS)
    many = FuzzyCMeans(init=IRIS[[0, 100]]).fit(np.tile(IRIS, (1000, 1)))
    np.testing.assert_allclose(many.memberships_, np.tile(few.memberships_, (1000, 1)))


def test_a_case_on_a_centre_belongs_to_it_wholly():
    model = FuzzyCMeans(3).fit(IRIS)
    np.testing.assert_allclose(model.memberships(model.cluster_centers_), np.eye(3), atol=1e-12)


@given(st.integers(0, 1000))
def test_the_density_start_takes_dense_rows_that_lie_apart(seed):
    X, _ = make_blobs(100, centers=[[0, 0], [10, 10]], cluster_std=0.2, random_state=seed)
    X = np.vstack([X, [[20, -20], [-20, 20], [30, 30]]])
    radius = pdist(X).mean() / 2
    start = density_start(X, 2, np.random.RandomState(seed))
    assert pdist(start)[0] > 2 * radius
    assert (cdist(start, X) <= radius).sum(1).min() >= (cdist(X, X) <= radius).sum(1).mean()


def test_identical_rows_are_shared_evenly():
    np.testing.assert_allclose(FuzzyCMeans().fit(np.ones((5, 2))).memberships_, 0.5)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning):
        FuzzyCMeans(max_iter=2).fit(IRIS)


def test_a_random_start_survives_a_high_fuzziness():
    rows = np.random.default_rng(0).random((20, 2))
    model = FuzzyCMeans(fuzziness=1e6, init="random").fit(rows)
    assert np.isfinite(model.cluster_centers_).all()
