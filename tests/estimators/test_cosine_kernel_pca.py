import tracemalloc

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

from lobule.estimators import CosineKernelPCA


def pixels(rows, columns):
    X = np.random.default_rng(0).integers(100, 256, (rows, columns), np.uint8)
    X[3] = 0
    return X


@pytest.mark.parametrize("shape", [(120, 12), (20, 90)])
@pytest.mark.parametrize(("dtype", "error"), [(float, 1e-9), (np.float32, 1e-4), (np.uint8, 1e-4)])
def test_it_equals_scikit_learn_up_to_sign(shape, dtype, error):
    X = pixels(*shape)
    oracle = KernelPCA(5, kernel="cosine", eigen_solver="dense").fit(X[:-5].astype(float))
    model = CosineKernelPCA(5).fit(X[:-5].astype(dtype))
    ours, theirs = model.transform(X.astype(dtype)), oracle.transform(X.astype(float))
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=error)
    np.testing.assert_allclose(model.eigenvalues_, oracle.eigenvalues_, rtol=error)


def test_blocks_equal_one_fit():
    X = pixels(100, 8).astype(float)
    in_blocks = CosineKernelPCA(4).fit_blocks(np.array_split(X, 7))
    whole = CosineKernelPCA(4).fit(X)
    np.testing.assert_allclose(in_blocks.transform(X), whole.transform(X), atol=1e-10)


def test_the_input_is_never_copied_whole():
    X = pixels(400_000, 100)
    tracemalloc.start()
    CosineKernelPCA(2).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
