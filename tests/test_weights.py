"""Sample weights are frequencies."""

import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from pcacore import PCA
from reference import ExactPCA, assert_same_statistics
from strategies import counts, frequencies, matrices, options, sparse_matrices


def assert_equals_repeated_rows(X, dense, weights, k, **options):
    repeated = np.repeat(dense, weights, axis=0)
    model = PCA(min(k, len(repeated)), **options).fit(X, sample_weight=weights)
    assert_same_statistics(model, repeated)


@given(X=matrices(), options=options, data=st.data())
def test_integers_equal_repeated_rows(solver, isa, X, options, data):
    weights, k = data.draw(frequencies(X)), data.draw(counts(X))
    assert_equals_repeated_rows(X, X, weights, k, solver=solver, **options)


@pytest.mark.parametrize("solver", ["auto", "gram", "covariance", "krylov", "power"])
@given(X=sparse_matrices(), options=options, data=st.data())
def test_on_sparse_data_too(solver, X, options, data):
    weights, k = data.draw(frequencies(X)), data.draw(counts(X))
    assert_equals_repeated_rows(X, X.toarray(), weights, k, solver=solver, **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_large_enough_for_threads(rng, solver, dtype, order):
    X = (rng.random((2100, 130)) * np.linspace(250, 5, 130)).astype(dtype, order)
    assert_equals_repeated_rows(X, X, rng.integers(0, 3, len(X)), 5, solver=solver)


def test_fractions_follow_numpy(rng):
    X, weights = rng.standard_normal((50, 4)), rng.random(50)
    model = PCA().fit(X, sample_weight=weights)
    total = weights.sum()
    covariance = np.cov(X.T, aweights=weights, ddof=0) * total / (total - 1)
    assert model.n_samples_ == pytest.approx(total)
    assert_allclose(model.mean_, np.average(X, 0, weights))
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(covariance)[::-1])
    assert_allclose(PCA().fit_transform(X, sample_weight=weights), model.transform(X))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
def test_rows_of_no_weight_have_no_effect_however_far_off(rng, store, standardize):
    X = rng.standard_normal((80, 4))
    X[:, 3] = 0.1
    X[::8], weights = 1e200, np.arange(80) % 8 > 0
    model = PCA(3, standardize=standardize).fit(store(X), sample_weight=weights)
    ExactPCA(X[weights], standardize=standardize).assert_met_by(model)


@pytest.mark.parametrize(
    "weights, message",
    [
        (np.full(5, 0.2), "sums to 1, but weights are frequencies"),
        (np.zeros(5), "sums to 0"),
        ([1, 1, -1, 1, 1], "negative at row 2"),
        ([1, 1, 1, np.nan, 1], "NaN at row 3"),
        (np.ones(4), r"shape \(5,\)"),
        (np.ones((5, 1)), r"shape \(5,\)"),
        (np.full(5, 1e308), "counts over 1e.15 rows at row 0"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(np.eye(5), sample_weight=weights)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("dtype, fill", [(np.float32, 9.97e36), (np.float64, 1.7e308)])
@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
def test_a_fill_value_in_a_row_of_no_weight(rng, store, dtype, fill, solver):
    X = (rng.standard_normal((150, 60)) * (rng.random((150, 60)) < 0.5) * 1e-6).astype(dtype)
    X[0], weights = fill, np.arange(150) > 0
    model = PCA(2, solver=solver, standardize=True).fit(store(X), sample_weight=weights)
    ExactPCA(X[1:], standardize=True).assert_met_by(model)
    X[0, 3] = np.nan
    with pytest.raises(ValueError, match="NaN at row 0, column 3"):
        model.fit(store(X), sample_weight=weights)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("tiny", [1e-100, 1e-150, 1e-280])
def test_all_the_spread_in_rows_of_tiny_weight(rng, store, tiny):
    X = rng.standard_normal((100, 4))
    model = PCA().fit(store(X), sample_weight=np.r_[3, np.full(99, tiny)])
    assert_allclose(model.singular_values_, np.linalg.svd(X - X[0]).S * tiny**0.5, 1e-9)


@pytest.mark.parametrize("wanted", [6, 0.99, "mle"])
def test_weights_allow_what_repeated_rows_would(rng, solver, wanted):
    X = rng.standard_normal((3, 8))
    model = PCA(wanted, solver=solver).fit(X, sample_weight=[3, 3, 3])
    assert model.n_components_ == PCA(wanted).fit(np.repeat(X, 3, axis=0)).n_components_
    ExactPCA(np.repeat(X, 3, axis=0)).assert_met_by(model)


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov", "power"])
@pytest.mark.parametrize("kind", ["csr", "csc", "chunks"])
@pytest.mark.parametrize("heavy, light", [([1e14], 1), ([1e9, 1e5, 3e9], 1), ([5, 2, 3], 0)])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"center": False}])
def test_a_few_heavy_sparse_rows(rng, solver, kind, heavy, light, options):
    X = rng.standard_normal((120, 50)) * (rng.random((120, 50)) < 0.05)
    X[:, 1] += 1e6
    X[:, 2], X[:, 3] = 0.1, X[:, 4]
    rows, weights = [7, 60, 119][: len(heavy)], np.full(120, float(light))
    X[rows, 20:], weights[rows] = rng.standard_normal(30), heavy
    stored = sparse.csc_array(X) if kind == "csc" else sparse.csr_array(X)
    if kind == "chunks":
        stored = da.from_array(X, (60, -1)).map_blocks(sparse.csr_matrix)
    count = 3 if solver in ("krylov", "power") else 50
    with dask.config.set(scheduler="synchronous"):
        model = PCA(count, solver=solver, **options).fit(stored, sample_weight=weights)
    dense = PCA(count, solver="svd", **options).fit(X, sample_weight=weights)
    largest = dense.singular_values_[0]
    assert_allclose(model.singular_values_, dense.singular_values_, 1e-8, 1e-13 * largest)
    assert_allclose(model.mean_, dense.mean_, 1e-13)
    along = np.abs(model.components_[0] @ dense.components_[0])
    assert along == pytest.approx(1, abs=1e-9)


def test_a_heavy_row_does_not_make_its_columns_dense(rng):
    n, d = 20_000, 2000  # 320 MB if it did
    places = np.r_[np.zeros(d, int), np.arange(n)], np.r_[np.arange(d), rng.integers(0, d, n)]
    X = sparse.csr_array((rng.random(n + d) ** 9, places))
    tracemalloc.start()
    try:
        PCA(1).fit(X, sample_weight=np.r_[1e9, np.ones(n - 1)])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8e7


def test_an_outlying_first_row_of_little_weight(rng):
    X, weights = rng.standard_normal((50, 3)) * [1e3, 1e3, 1e-4], np.r_[1e-16, np.ones(49)]
    X[0, 2] = 1e3
    centred = X - np.average(X, 0, weights)
    expected = np.sqrt(weights @ centred**2 / 48)
    assert_allclose(PCA(1).fit(X, sample_weight=weights).feature_std_, expected, 1e-12)
