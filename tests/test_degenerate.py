"""Data with exact structure, or with scales so far apart that a difference would cancel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pcacore import PCA
from reference import ExactPCA, assert_follows_sign_rule, assert_meets_promise


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_wide_data_of_low_rank_gets_a_whole_basis(solver, dtype):
    one_row = np.zeros((100, 200), dtype)
    one_row[0] = 255
    counts = np.random.default_rng(4).poisson(0.003, (200, 400)).astype(dtype)
    for X in (one_row, counts):
        assert_meets_promise(PCA(solver=solver).fit(X), X)


def test_a_single_varying_entry(solver):
    X = np.zeros((70, 100))
    X[0, 3] = 255
    assert_meets_promise(PCA(1, solver=solver, standardize=True).fit(X), X)


@pytest.mark.parametrize("shape", [(300, 120), (50, 6)])
@pytest.mark.parametrize("count", [1, 3])
def test_noise_variance_beside_a_dominant_column(rng, shape, count):
    X = rng.standard_normal(shape)
    X[:, 0] *= 1e9
    model = PCA(count).fit(X)
    assert_allclose(model.noise_variance_, ExactPCA(X).variances[count:].mean(), rtol=1e-6)
    assert np.isfinite(model.score(X))


def test_a_constant_with_more_digits_than_float64_stays_constant(rng):
    for _ in range(40):
        X = rng.standard_normal((5, 9)).astype(np.longdouble)
        X[:, 0] = np.longdouble(1e20) / 3
        model = PCA(standardize=True, solver="gram").fit(X, sample_weight=rng.uniform(1, 4, 5))
        assert model.feature_std_[0] == 0
        assert_allclose(model.explained_variance_.sum(), 8)


def test_float32_whitening_keeps_small_real_components(rng):
    X = rng.standard_normal((300, 120), np.float32)
    X[:, 0] *= 1e8
    assert_allclose(PCA(3, whiten=True).fit_transform(X).std(axis=0, ddof=1), 1, rtol=1e-4)


def test_mle_sees_past_a_constant_column_and_rounding(rng):
    signal = rng.standard_normal((300, 3)) @ rng.standard_normal((3, 120))
    noisy = signal + 0.01 * rng.standard_normal(signal.shape)
    noisy[:, 7] = 0
    assert PCA("mle").fit(noisy).n_components_ == 3
    assert PCA("mle").fit((signal + 1e3).astype(np.float32)).n_components_ == 3


@pytest.mark.parametrize(
    "method", ["reconstruction_error", "error_curve", "mahalanobis", "score_samples"]
)
def test_an_overflowing_result_is_refused(rng, method):
    X = rng.standard_normal((30, 5))
    with pytest.raises(ValueError, match="too large"):
        getattr(PCA(2).fit(X), method)(X * 1e200)


def test_unusable_numbers_are_named(rng):
    X = rng.standard_normal((30, 5))
    with pytest.raises(ValueError, match="column 1 of X varies by less"):
        PCA(standardize=True).fit(X * [1, 1e-310, 1, 1, 1])
    with pytest.raises(ValueError, match="row 1, column 0"):
        PCA().fit([[1, 2], [10**400, 3]])
    with pytest.raises(ValueError, match="masked"):
        PCA().fit(list(np.ma.masked_greater(X, 2)))


@pytest.mark.parametrize("shape", [(40, 12), (12, 40), (90, 70)])
@pytest.mark.parametrize("center, constant", [(True, 0), (True, 1.5), (False, 0), (False, 1)])
@pytest.mark.parametrize("how", ["auto", "gram", "krylov", "power", "svd", "sparse", "stream"])
def test_constant_columns_add_no_error_to_tiny_standardised_data(rng, shape, center, constant, how):
    rank, unit = 4, 1e-24
    X = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    X[:, [0, 3, 10]] = constant
    X *= np.where(np.ptp(X, axis=0) > 0, unit, 1 if center else unit)
    given = sparse.csr_array(X) if how == "sparse" else X
    for count in (rank - 1, rank, rank + 1, rank + 3, min(shape)):
        solver = "auto" if how in ("sparse", "stream") else how
        model = PCA(count, solver=solver, center=center, standardize=True)
        (model.partial_fit if how == "stream" else model.fit)(given)
        varying = X.std(axis=0) > 1e-3 * unit
        small = X[:, varying]
        alone = PCA(min(count, rank), center=center, standardize=True).fit(small)
        expected = np.square(small - alone.inverse_transform(alone.transform(small))).sum(axis=1)
        if constant and not center and count <= rank:  # uncentred, the constants add to the rank
            scores = alone.transform(small)
            ones = np.ones(len(X))
            expected += 3 * np.square(unit * (ones - scores @ np.linalg.pinv(scores) @ ones))
        expected /= shape[1] * unit**2
        assert_allclose(model.reconstruction_error(given) / unit**2, expected, 1e-6, 1e-15)
        assert_allclose(model.error_curve(given)[-1] / unit**2, expected.mean(), 1e-6, 1e-15)
        assert_allclose(model.components_ @ model.components_.T, np.eye(count), atol=1e-12)
        assert_follows_sign_rule(model.components_)


@pytest.mark.parametrize("dtype, unit", [("f8", 1e-12), ("f8", 1e-100), ("f4", 1e-12)])
@pytest.mark.parametrize("shape, rank", [((40, 9), 5), ((40, 9), 2), ((8, 30), 3), ((8, 30), 8)])
@pytest.mark.parametrize("streamed", [False, True])
def test_unequal_faint_constants_get_one_axis(rng, monkeypatch, dtype, unit, shape, rank, streamed):
    monkeypatch.setattr("pcacore._pca.stream._LEAST_BATCH", 1)
    monkeypatch.setattr("pcacore._pca.stream._LEAST_ITEMS", 0)
    X = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    X[:, [0, 2, 3, 7]] = 2, -5, 0, 1e-3
    X = (X * unit).astype(dtype)
    close = 1e-11 if dtype == "f8" else 1e-4
    for count in range(min(rank + 1, *shape), min(shape) + 1):
        model = PCA(count, center=False, standardize=True)
        (model.partial_fit if streamed else model.fit)(X)
        assert_allclose(model.components_ @ model.components_.T, np.eye(count), atol=close)
        assert_allclose(model.inverse_transform(model.transform(X)) / unit, X / unit, 0, close)
        assert model.error_curve(X.astype(float))[rank + 1 :].max(initial=0) < close * unit**2
        assert set(model.components_[:, 3]) <= {0, 1}
        if not streamed:
            assert_meets_promise(model, X)
