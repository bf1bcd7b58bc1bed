"""`partial_fit` equals `fit`, whatever the batches."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from pcacore import PCA, NotFittedError, TooLargeError
from pcacore._pca import stream
from reference import ExactPCA, assert_same_axes, assert_same_bits
from strategies import counts, frequencies, make_matrix, matrices, options, sparse_matrices


def streamed(model, X, ends, weights=None):
    for start, stop in zip([0, *ends], [*ends, None], strict=True):
        model.partial_fit(
            X[start:stop], sample_weight=None if weights is None else weights[start:stop]
        )
    return model


def assert_meets_stream_promise(model, X):
    exact, k = ExactPCA.like(model, X), model.n_components_
    share = 1e-6 if exact.dtype == np.float32 else 1e-13
    assert model.components_.dtype == exact.dtype
    assert model.n_samples_ == len(X)
    # Dividing first keeps the squares of very large or small data in range.
    top = exact.singular_values[0] or 1
    values = (exact.singular_values[:k] / top) ** 2
    assert_allclose((model.singular_values_.astype(float) / top) ** 2, values, rtol=0, atol=share)
    C, axes = exact.matrix / top, model.components_.astype(float)
    assert np.abs(C.T @ (C @ axes.T) - axes.T * values).max() <= exact.promise.residual
    assert np.abs(axes @ axes.T - np.eye(k)).max() <= exact.promise.residual


def cuts(X):
    return st.lists(st.integers(0, X.shape[0]), max_size=12).map(sorted)


@pytest.fixture(autouse=True)
def short_holding(monkeypatch):
    """Let small data reach the merging that large data does."""
    monkeypatch.setattr(stream, "_LEAST_BATCH", 512)
    monkeypatch.setattr(stream, "_LEAST_ITEMS", 0)


@pytest.fixture(params=[1, 7, stream._LEAST_BATCH])
def any_holding(short_holding, request, monkeypatch):
    monkeypatch.setattr(stream, "_LEAST_BATCH", request.param)


def test_float32_values_that_repeat(isa):
    """In float32, their sums would round the same way every time."""
    alternating = np.tile(np.float32([[1.3], [-1.3]]), (10_000, 32))
    for X in alternating, np.eye(30_000, 100, dtype=np.float32):
        assert_meets_stream_promise(streamed(PCA(1), X, range(0, len(X), 1000)), X)


def test_float32_values_that_repeat_in_rows_still_held(rng):
    X = np.tile(np.float32([[1.45], [-1.45]]), (200, 2560))
    X[:, :60] = rng.standard_normal((400, 60)) * 11
    assert_meets_stream_promise(streamed(PCA(40), X, [100, 200]), X)


@given(X=matrices(), options=options, data=st.data())
def test_any_batches(isa, any_holding, X, options, data):
    model = streamed(PCA(data.draw(counts(X)), **options), X, data.draw(cuts(X)))
    assert_meets_stream_promise(model, X)


@given(X=matrices() | sparse_matrices(), options=options, data=st.data())
def test_weighted_and_sparse_batches(any_holding, X, options, data):
    weights = data.draw(frequencies(X))
    repeated = np.repeat(X.toarray() if sparse.issparse(X) else X, weights, axis=0)
    k = min(data.draw(counts(X)), len(repeated))
    assert_meets_stream_promise(
        streamed(PCA(k, **options), X, data.draw(cuts(X)), weights), repeated
    )


def test_one_row_at_a_time_on_a_flat_spectrum(rng):
    X = rng.standard_normal((1300, 40))
    model, whole = streamed(PCA(5), X, range(1, len(X))), PCA(5).fit(X)
    assert_meets_stream_promise(model, X)
    assert_same_axes(model, whole)
    for name in ("mean_", "feature_std_", "noise_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(model, name), getattr(whole, name), 1e-11)
    assert_allclose(model.score(X), whole.score(X), 1e-12)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_large_enough_for_lanczos(dtype):
    X = make_matrix((1900, 700), "slow", dtype, offset=0.1)
    assert_meets_stream_promise(streamed(PCA(3), X, [800, 900, 1700]), X)


def test_rounding_does_not_pile_up_over_many_equal_batches(rng, monkeypatch):
    monkeypatch.setattr(stream, "_LEAST_BATCH", 1)
    X, model = rng.standard_normal((3, 2)), PCA()
    for _ in range(3000):
        model.partial_fit(X)
    assert_allclose(model.explained_variance_, ExactPCA(X, repeats=3000).variances, 5e-15)


@pytest.mark.parametrize("factor", [1e-200, 1, 1e200])
@pytest.mark.parametrize("standardize", [False, True])
def test_batches_far_apart(rng, factor, standardize):
    X = rng.standard_normal((1800, 3))
    X[:600] = 0
    X[1200:, 0] += 1e4
    X = (X + 1e8) * factor
    assert_meets_stream_promise(streamed(PCA(standardize=standardize), X, [600, 1200]), X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_null_directions_whiten_to_zero(rng, dtype):
    X = rng.standard_normal((1200, 60)).astype(dtype)
    X[:, -1] = X[:, 0] + X[:, 1]
    scores = streamed(PCA(whiten=True), X, [600]).transform(X)
    assert not scores[:, -1].any()
    assert_allclose(scores[:, :-1].std(axis=0, ddof=1), 1, 1e-4)


def test_a_fraction_and_mle(rng):
    X = rng.standard_normal((1200, 9)) * [9, 7, 5, 1, 1, 1, 1, 1, 1]
    assert streamed(PCA("mle"), X, [600]).n_components_ == 3
    assert streamed(PCA(0.7), X, [600]).n_components_ == 2


def test_it_solves_only_when_asked_and_asking_changes_nothing(rng, monkeypatch):
    X, asked = rng.standard_normal((1500, 6)), PCA(2)
    for batch in np.split(X, 15):
        asked.partial_fit(batch).transform(batch)
    with monkeypatch.context() as patch:
        patch.setattr("pcacore._pca.model.fit_stream", None)
        quiet = streamed(PCA(2), X, range(100, 1500, 100))
    assert_same_bits(asked, quiet)


def test_the_caller_may_reuse_its_buffer_and_pickle_midway(rng):
    X, buffer, model = rng.standard_normal((60, 4)), np.empty((10, 4)), PCA()
    for batch in np.split(X, 6):
        buffer[:] = batch
        model = pickle.loads(pickle.dumps(model.partial_fit(buffer)))
    assert_same_bits(model, PCA().fit(X))


def test_one_float64_batch_makes_the_results_float64(rng):
    X = rng.standard_normal((20, 3))
    assert PCA().partial_fit(X.astype("f4")).partial_fit(X).components_.dtype == np.float64


@pytest.mark.parametrize("size", [10, 600])
def test_a_refused_batch_loses_nothing(rng, size):
    X = rng.standard_normal((2 * size, 3))
    model, bad = PCA(2).partial_fit(X[:size]), X[size:].copy()
    bad[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3, column 1"):
        model.partial_fit(bad)
    with pytest.raises(ValueError, match="NaN at row 3, column 1"):
        model.partial_fit(bad, sample_weight=np.zeros(size))
    with pytest.raises(ValueError, match="2 columns, but earlier batches had 3"):
        model.partial_fit(X[:, :2])
    assert_same_bits(model.partial_fit(X[size:]), streamed(PCA(2), X, [size]))


def test_too_few_rows_so_far():
    model = PCA(3).partial_fit(np.eye(4)[:2])
    with pytest.raises(NotFittedError, match="2 of the 3 rows"):
        model.transform(np.eye(4))
    assert model.partial_fit(np.eye(4)[2:]).n_components_ == 3
    with pytest.raises(NotFittedError, match="frequencies"):
        PCA().partial_fit(np.eye(4), sample_weight=np.full(4, 0.25)).transform(np.eye(4))


def test_fit_forgets_a_stream_and_cannot_be_continued(rng):
    X = rng.standard_normal((20, 3))
    model = PCA().partial_fit(X + 5).fit(X)
    assert_same_bits(model, PCA().fit(X))
    with pytest.raises(ValueError, match="made by fit"):
        model.partial_fit(X)


def test_the_first_batch_is_refused_if_it_can_never_work():
    with pytest.raises(TooLargeError, match=r"GB.*memory map or a Dask array"):
        PCA(2).partial_fit(np.zeros((1, 10**7), np.uint8))
    with pytest.raises(ValueError, match="only its covariance"):
        PCA(solver="gram").partial_fit(np.eye(3))
    with pytest.raises(ValueError, match="n_components=4"):
        PCA(4).partial_fit(np.eye(3))
    with pytest.raises(ValueError, match="standardize"):
        PCA().partial_fit(np.eye(3)).set_params(standardize=True).partial_fit(np.eye(3))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("size", [5, 600])
def test_a_batch_of_tiny_values_among_others(rng, standardize, size):
    X = rng.standard_normal((600 + size, 3))
    X[600:] *= 1e-310
    assert_meets_stream_promise(streamed(PCA(2, standardize=standardize), X, [600]), X)


def test_batches_with_no_common_dtype(rng):
    X = 2**60 + rng.integers(0, 50, (20, 3))
    assert_meets_stream_promise(PCA().partial_fit(X[:9]).partial_fit(X[9:].astype("u8")), X)
