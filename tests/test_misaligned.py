"""Arrays at odd addresses give the same answers. Only the sanitizers see every misaligned read."""

import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

from pcacore import PCA, _checks, generalized_procrustes


def misaligned(array):
    moved = np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1)
    assert not moved.flags.aligned
    return moved.reshape(array.shape)


def test_weights(rng):
    X, weights = rng.standard_normal((300, 70)), rng.uniform(1, 2, 300)
    assert _checks.as_sample_weights(misaligned(weights), 300).flags.aligned
    fits = [PCA(2).fit(X, sample_weight=w).components_ for w in (weights, misaligned(weights))]
    assert_array_equal(*fits)


def test_shapes_and_their_weights(rng):
    shapes, weights = rng.random((6, 3)) + 0.01 * rng.random((20, 6, 3)), rng.uniform(1, 2, 6)
    assert_array_equal(
        generalized_procrustes(misaligned(shapes), weights=misaligned(weights)).aligned,
        generalized_procrustes(shapes, weights=weights).aligned,
    )


def test_the_parts_of_a_sparse_matrix(rng):
    X = sparse.csr_array(rng.random((200, 30)) * (rng.random((200, 30)) < 0.1))
    expected = PCA(2).fit_transform(X)
    X.data, X.indices, X.indptr = map(misaligned, (X.data, X.indices, X.indptr))
    assert_array_equal(PCA(2).fit_transform(X), expected)
