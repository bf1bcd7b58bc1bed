"""KNeighborsTransformer beside scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors

from pcacore.sklearn import KNeighborsTransformer


@pytest.fixture
def X(rng):
    return rng.standard_normal((80, 6))


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["minkowski", "euclidean", "l2", "sqeuclidean", "cosine"])
def test_graphs_equal_scikit_learns(X, metric, mode):
    ours, theirs = (
        kind(mode=mode, metric=metric, n_neighbors=4).fit(X[:60])
        for kind in (KNeighborsTransformer, neighbors.KNeighborsTransformer)
    )
    for graph, expected in (
        (ours.transform(X[60:]), theirs.transform(X[60:])),
        (ours.kneighbors_graph(None, 3, mode), theirs.kneighbors_graph(None, 3, mode)),
    ):
        assert (type(graph), graph.shape) == (type(expected), expected.shape)
        assert_array_equal(graph.indptr, expected.indptr)
        assert_array_equal(graph.indices, expected.indices)
        assert_allclose(graph.data, expected.data)
    assert_array_equal(*(model.kneighbors(return_distance=False) for model in (ours, theirs)))


def test_each_row_stores_itself_first_at_distance_zero(X):
    graph = KNeighborsTransformer(n_neighbors=2).fit_transform(X.astype(np.float32) + 1000)
    assert_array_equal(graph.indices[::3], np.arange(80))
    assert_array_equal(graph.data[::3], 0)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"metric": "manhattan"}, "manhattan"),
        ({"metric": "precomputed"}, "precomputed"),
        ({"metric": np.dot}, "dot"),
        ({"p": 1}, "p=1"),
        ({"metric_params": {"p": 3}}, "p=3"),
        ({"metric_params": {"w": np.ones(6)}}, "'w'"),
    ],
)
def test_other_metrics_are_refused(X, options, named):
    with pytest.raises(ValueError, match=f"cannot search with .*{named}.*use sklearn.neighbors"):
        KNeighborsTransformer(**options).fit(X)


def test_sparse_rows_are_refused(X):
    with pytest.raises(TypeError, match="dense data is required"):
        KNeighborsTransformer().fit(sparse.csr_array(X))
