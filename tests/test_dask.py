"""Dask arrays give the in-memory answer, and stay on the workers."""

import os
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from pcacore import PCA
from pcacore._operands.chunks import shared
from reference import (
    assert_meets_promise,
    assert_same_bits,
    assert_same_methods,
    assert_same_statistics,
)
from strategies import counts, frequencies, make_matrix, matrices, options


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunkings(X):
    """Up to three chunks along each axis, some of them empty."""

    def sizes(length):
        ends = st.lists(st.integers(0, length), max_size=2)
        return ends.map(lambda inner: tuple(np.diff([0, *sorted(inner), length]).tolist()))

    return st.tuples(*map(sizes, X.shape))


@pytest.mark.parametrize("solver", ["auto", "gram", "covariance", "krylov", "power"])
@given(X=matrices(), options=options, data=st.data())
def test_any_chunking(solver, X, options, data):
    chunked = da.from_array(X, data.draw(chunkings(X)))
    k = min(data.draw(counts(X)), 3 if solver == "power" else 99)
    assert_same_statistics(PCA(k, solver=solver, **options).fit(chunked), X)


@given(X=matrices(), options=options, data=st.data())
def test_weights(X, options, data):
    chunked, weights = da.from_array(X, data.draw(chunkings(X))), data.draw(frequencies(X))
    k = min(data.draw(counts(X)), weights.sum())
    model = PCA(k, **options).fit(chunked, sample_weight=weights)
    assert_same_statistics(model, np.repeat(X, weights, axis=0))


@given(X=matrices(), options=options, data=st.data())
def test_methods_equal_the_dense_ones(X, options, data):
    model = PCA(data.draw(counts(X)), **options).fit(X)
    assert_same_methods(model, da.from_array(X, data.draw(chunkings(X))), X)


@pytest.mark.parametrize("shape", [(300, 60), (60, 300)])
@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_chunks(rng, shape, solver, dtype):
    X = (rng.random(shape) * (rng.random(shape) < 0.3)).astype(dtype)
    X[:, 5] += 1e4
    chunked = da.from_array(X, (40, -1)).map_blocks(sparse.csr_matrix)
    model = PCA(4, solver=solver).fit(chunked)
    assert_meets_promise(model, X)
    assert_same_methods(model, chunked, X)


def test_results_for_each_row_are_lazy(rng):
    def never(block):
        raise AssertionError("computed")

    model = PCA(2).fit(rng.standard_normal((30, 5)))
    X = da.zeros((100, 5), chunks=(10, 2)).map_blocks(never, meta=np.empty((0, 0)))
    scores = model.transform(X)
    assert (scores.shape, model.inverse_transform(scores).shape) == ((100, 2), (100, 5))
    for method in (model.reconstruction_error, model.mahalanobis, model.score_samples):
        assert method(X).shape == (100,)


def test_unknown_chunk_sizes_and_batches(rng):
    X = rng.standard_normal((90, 4))
    chunked = da.from_array(X, (20, 3))
    chosen, rows = chunked[chunked[:, 0] > 0], X[X[:, 0] > 0]
    model = PCA().fit(chosen)
    assert np.isnan(chosen.shape[0])  # the caller's array is left as it was
    assert_meets_promise(model, rows)
    assert_allclose(model.transform(chosen).compute(), model.transform(rows), atol=1e-14)
    assert_meets_promise(PCA().partial_fit(chunked[:50]).partial_fit(X[50:]), X)


@pytest.mark.parametrize("shape", [(40, 30), (30, 40)])
def test_places_count_from_the_start_of_the_whole_array(rng, shape):
    X = rng.standard_normal(shape)
    model = PCA(2).fit(X)
    masked = np.ma.array(X.copy())
    masked[23, 17], X[23, 17] = np.ma.masked, np.nan
    for data, what in ((X, "NaN"), (masked, "a masked entry")):
        chunked = da.from_array(data, 10, asarray=False)
        for call in (PCA(2).fit, lambda rows: model.transform(rows).compute()):
            with pytest.raises(ValueError, match=f"{what} at row 23, column 17"):
                call(chunked)


def test_chunks_in_one_process_share_the_model(rng, monkeypatch):
    X = rng.standard_normal((40, 5))
    model = PCA(2).fit(X)
    monkeypatch.setattr(type(model._fit), "__reduce__", None)  # so that it cannot be copied
    chunked = da.from_array(X, (10, -1))
    assert_allclose(model.transform(chunked).compute(), model.transform(X), atol=1e-14)
    assert_allclose(model.error_curve(chunked), model.error_curve(X))


def test_arrays_that_travel_arrive_aligned():
    vector, buffers = np.arange(5.0), []
    header = pickle.dumps(shared([vector]).compute(), 5, buffer_callback=buffers.append)
    shifted = [memoryview(b" " + buffer.raw().tobytes())[1:] for buffer in buffers]
    (arrived,) = pickle.loads(header, buffers=shifted).value
    assert shifted
    assert arrived.flags.aligned
    assert_allclose(arrived, vector)


def test_what_dask_arrays_cannot_do():
    with pytest.raises(ValueError, match=r"svd.*in memory"):
        PCA(2, solver="svd").fit(da.eye(4))
    with pytest.raises(ValueError, match="2-D"):
        PCA(2).fit(da.ones((4, 4, 4)))
    with pytest.raises(TypeError, match="complex"):
        PCA(2).fit(da.eye(4) * 1j)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "shape, chunks, dtype, solver, k",
    [
        ((900, 60), (100, -1), np.uint8, "auto", 30),
        ((900, 60), (500, -1), np.float32, "krylov", 2),
        ((60, 900), (-1, 100), np.float64, "auto", 30),
        ((60, 900), (35, 500), np.float64, "gram", 30),
    ],
)
def test_on_a_cluster_of_processes(client, monkeypatch, shape, chunks, dtype, solver, k):
    X, here = make_matrix(shape, "graded", dtype, offset=0.1), os.getpid()

    def only_elsewhere(block):
        assert os.getpid() != here
        return block

    chunked = da.from_array(X, chunks).map_blocks(only_elsewhere, meta=X[:0, :0])
    with dask.config.set(scheduler=client), monkeypatch.context() as patch:
        # With these gone, the client can neither gather the array nor work on a chunk of it.
        patch.delattr(da.Array, "__array__")
        patch.setattr("pcacore._operands.dense.DenseOperand.__init__", None)
        model = PCA(k, solver=solver).fit(chunked)
        assert_same_bits(model, PCA(k, solver=solver).fit(chunked))
        scores = model.transform(chunked).compute()
    assert_meets_promise(model, X)
    assert_allclose(scores, model.transform(X), atol=1e-6 * np.abs(scores).max())
