"""Inputs on which the usual shortcuts give a wrong answer in silence."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from pcacore import PCA
from pcacore._linalg.basis import random_rows
from reference import assert_meets_promise, assert_same_axes, promise_for
from strategies import make_matrix, with_singular_values


def mostly_255(rng, shape):
    return np.where(rng.random(shape) < 0.02, rng.integers(0, 255, shape), 255).astype(np.uint8)


def assert_scores_have_the_fitted_variances(model, X):
    variances = model.transform(X).var(axis=0, ddof=1, dtype=np.float64)
    assert_allclose(variances, model.explained_variance_, 2 * promise_for(X).relative)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1e8)])
class TestLargeOffset:
    @pytest.fixture
    def X(self, rng, dtype, offset):
        return (rng.standard_normal((2000, 3)) * [3, 2, 1] + offset).astype(dtype)

    def test_keeps_the_variances(self, solver, X):
        model = PCA(solver=solver).fit(X)
        assert_allclose(model.explained_variance_, [9, 4, 1], rtol=0.1)
        assert_meets_promise(model, X)
        assert_scores_have_the_fitted_variances(model, X)

    @pytest.mark.parametrize("far_rows", [1, 300])
    def test_with_the_first_rows_far_from_the_rest(self, solver, X, far_rows):
        X[:far_rows] = 0
        assert_meets_promise(PCA(solver=solver).fit(X), X)


@pytest.mark.parametrize("base", [np.int64(2**62), np.int64(-(2**63)), np.uint64(2**64 - 100)])
def test_integers_that_float64_cannot_tell_apart(solver, rng, base):
    X = base + rng.integers(0, [90, 30, 10], (200, 3)).astype(base.dtype)
    model = PCA(solver=solver).fit(X)
    assert_meets_promise(model, X)
    assert_scores_have_the_fitted_variances(model, X)


@pytest.mark.parametrize("solver", ["auto", "covariance", "krylov", "power"])
def test_a_million_float32_rows_off_centre(solver, rng):
    X = (rng.standard_normal((10**6, 2)) + 1000).astype(np.float32)
    model = PCA(solver=solver).fit(X)
    assert_allclose(model.explained_variance_, 1, rtol=0.01)
    assert_meets_promise(model, X)


@pytest.mark.parametrize("shape", [(200, 4), (200, 30), (30, 200)])
def test_singular_values_whose_squares_vanish_beside_the_first(solver, rng, shape):
    values = [1, 1e-3, 1e-6, 1e-9]
    X = with_singular_values(rng, shape, values)
    model = PCA(4, solver=solver).fit(X)
    assert_allclose(model.singular_values_, values, rtol=1e-3)
    assert_meets_promise(model, X)


def test_pure_noise_converges(solver, rng):
    X = rng.standard_normal((600, 200))
    assert_meets_promise(PCA(5, solver=solver).fit(X), X)


@pytest.mark.parametrize("k", [3, 20, 23])
def test_a_leading_value_repeated_twenty_times(solver, rng, k):
    values = np.concatenate([np.ones(20), np.linspace(0.8, 0.1, 180)])
    X = with_singular_values(rng, (400, 200), values)
    assert_meets_promise(PCA(k, solver=solver).fit(X), X)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(
    ("shape", "solver"),
    [((10**5, 5), "covariance"), ((5, 10**5), "gram"), ((10**5, 5), "power")],
)
def test_long_sums_of_bytes_do_not_wrap(isa, rng, shape, solver, center):
    X = mostly_255(rng, shape)
    assert_meets_promise(PCA(3, solver=solver, center=center).fit(X), X)


def test_twenty_million_pixels_do_not_wrap(isa, rng):
    tile, repeats = mostly_255(rng, (1000, 3)), 20_000
    model = PCA().fit(np.tile(tile, (repeats, 1)))
    assert_allclose(model.mean_, tile.mean(axis=0), rtol=1e-14)
    assert_meets_promise(model, tile, repeats=repeats)


def test_more_elements_than_a_32_bit_index_reaches(rng):
    # Overlapping windows of a periodic signal: a huge matrix in little memory, with a known answer.
    period, width = 100, 32
    repeats = 2**31 // (period * width) + 1
    signal = np.tile(rng.integers(0, 256, period, dtype=np.uint8), repeats + 1)
    X = sliding_window_view(signal, width)[: period * repeats]
    assert X.size > 2**31
    assert_meets_promise(PCA(2).fit(X), X[:period], repeats=repeats)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("dtype", "factor"), [(np.float64, 1e140), (np.float64, 1e-140), (np.float32, 1e-24)]
)
def test_extreme_units_give_the_same_axes(solver, isa, dtype, factor, standardize):
    X = make_matrix((60, 20), dtype=dtype)
    scaled = X * dtype(factor)
    model = PCA(3, solver=solver, standardize=standardize).fit(scaled)
    assert_meets_promise(model, scaled)
    assert_same_axes(model, PCA(3, solver=solver, standardize=standardize).fit(X))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_whitening_gives_a_null_direction_zero(solver, rng, dtype):
    free = rng.uniform(0, 100, (300, 2)).astype(dtype)
    X = np.column_stack([free, free.sum(axis=1, dtype=dtype)])
    model = PCA(solver=solver, whiten=True).fit(X)
    scores = model.transform(X)
    assert_array_equal(scores[:, 2], 0)
    rtol = promise_for(X).relative
    assert_allclose(scores[:, :2].std(axis=0, ddof=1), 1, rtol)
    assert_allclose(model.mahalanobis(X), np.linalg.norm(scores, axis=1), rtol)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(30, 4), (6, 30)])
@pytest.mark.parametrize("value", [0.0, 0.1, np.float32(1e4 / 3), np.uint8(255)])
def test_constant_data_gives_zeros_and_orthonormal_axes(solver, value, shape, standardize):
    X = np.full(shape, value)
    model = PCA(solver=solver, standardize=standardize, whiten=True).fit(X)
    assert_meets_promise(model, X)
    assert_array_equal(model.explained_variance_ratio_, 0)
    assert_array_equal(model.transform(X), 0)


def test_wide_data_of_rank_one_gives_orthonormal_axes(solver, rng):
    X = np.outer(rng.standard_normal(8), rng.standard_normal(50))
    model = PCA(solver=solver).fit(X)
    assert_meets_promise(model, X)
    assert_allclose(model.explained_variance_ratio_, np.eye(8)[0], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("sign", [1, -1])
def test_two_standardised_columns_tie_and_the_first_wins(solver, isa, rng, sign, dtype):
    for _ in range(5):
        X = (rng.standard_normal((100, 2)) @ [[3, sign], [0, 1]]).astype(dtype)
        model = PCA(solver=solver, standardize=True).fit(X)
        assert_array_equal(np.sign(model.components_), [[1, sign], [1, -sign]])


@pytest.mark.parametrize("neighbour", [1e-8, 2e-8, 4e-8])
def test_a_repeated_value_beside_one_that_the_first_block_favours(rng, neighbour):
    values = np.concatenate([[1 + neighbour], np.ones(4), [0.99], np.linspace(0.3, 0.03, 94)])
    axes = np.linalg.qr(rng.standard_normal((600, 100))).Q
    # Turn the first five axes so that the one direction which the block lacks is a repeated one.
    lacking = np.linalg.svd(random_rows(4, 600, 0) @ axes[:, :5]).Vh[-1]
    mirror = lacking - [1e-6, 0.5, 0.5, 0.5, 0.5]
    axes[:, :5] -= 2 * np.outer(axes[:, :5] @ mirror, mirror) / (mirror @ mirror)
    X = np.linalg.qr(with_singular_values(rng, (900, 100), np.ones(100))).Q * values @ axes.T
    assert_meets_promise(PCA(5, solver="krylov").fit(X), X)


@pytest.mark.usefixtures("isa")
def test_one_long_float32_row_is_as_accurate_as_a_batch(rng):
    patterns = rng.random((3, 200_000)) < 0.5
    X = (patterns[np.arange(12) % 3] ^ (rng.random((12, 200_000)) < 0.03)) * np.float32(0.7)
    model = PCA(2).fit(X)
    wide = X[:1].astype(float)
    assert_allclose(model.reconstruction_error(X[:1]), model.reconstruction_error(wide), 1e-4)
    scores = model.transform(wide)
    assert_allclose(model.transform(X[:1]), scores, rtol=0, atol=3e-6 * np.abs(scores).max())


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("method", ["transform", "reconstruction_error", "mahalanobis"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_overflow_is_blamed_on_its_own_row(rng, method, dtype):
    X = (1 + 1e-3 * rng.standard_normal((100, 2))).astype(dtype)
    model = PCA(1, standardize=True).fit(X)
    X[50, 0] = np.finfo(dtype).max
    with pytest.raises(ValueError, match="row 50 of X is too large"):
        getattr(model, method)(X)


def test_float32_rows_that_follow_a_huge_one(isa, rng):
    """A float32 sum that holds the huge row's square loses those of the rows after it."""
    n, d = 150_000, 64
    X = rng.standard_normal((n, d), np.float32) / 2
    X += np.outer(rng.choice([-1, 1], n), rng.choice([-1, 1], d))
    for share in 1.8e-3, 2.5e-3, 4e-3:
        X[129] = rng.choice([-1, 1], d) * (n / share) ** 0.5
        centred = X - X.mean(axis=0, dtype=np.float64)
        expected = np.linalg.eigvalsh(centred.T @ centred)[:-3:-1] ** 0.5
        assert_allclose(PCA(2, solver="covariance").fit(X).singular_values_, expected, 1e-4)
