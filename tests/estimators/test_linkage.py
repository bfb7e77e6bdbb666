import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from lobule.estimators.linkage import LINKAGES, linkage_tree


@pytest.mark.parametrize("linkage", LINKAGES)
@given(st.integers(0, 1000), st.integers(2, 150))
def test_the_tree_equals_scipys(linkage, seed, n):
    pairs = pdist(np.random.default_rng(seed).normal(size=(n, 3)))
    ours = linkage_tree(squareform(pairs), linkage)
    np.testing.assert_allclose(ours, hierarchy.linkage(pairs, linkage))


@given(st.integers(0, 1000))
def test_ties_fall_as_in_scipy(seed):
    pairs = pdist(np.random.default_rng(seed).integers(3, size=(40, 3)), "cityblock")
    ours = linkage_tree(squareform(pairs), "complete")
    assert (ours == hierarchy.linkage(pairs, "complete")).all()
