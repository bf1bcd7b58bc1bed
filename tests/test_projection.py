"""Scores, reconstructions and their errors, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pcacore import PCA
from reference import ExactPCA, plain_reconstruction, plain_scores, promise_for, result_type
from strategies import counts, make_matrix, matrices, options


def assert_close(actual, expected, X):
    """Compare a result for X to the table's residual, relative to the largest entry."""
    assert actual.dtype == result_type(X)
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, 0, promise_for(X).residual * np.abs(expected).max())


@given(X=matrices(), center=st.booleans(), standardize=st.booleans(), data=st.data())
def test_scores_of_any_matrix(isa, X, center, standardize, data):
    model = PCA(data.draw(counts(X)), center=center, standardize=standardize)
    results = model.fit_transform(X), model.transform(X)
    exact = ExactPCA.like(model, X)
    expected = exact.matrix @ model.components_.T
    rounding_of_mean = np.finfo(exact.dtype).eps * np.linalg.norm(exact.mean / exact.scale)
    allowed = exact.promise.residual * exact.singular_values[0] + rounding_of_mean
    for scores in results:
        assert scores.dtype == exact.dtype
        assert_allclose(scores, expected, rtol=0, atol=allowed)


@given(X=matrices(spectra=st.just("flat"), offsets=st.just(0.0)), standardize=st.booleans())
def test_all_components_give_the_data_back(X, standardize):
    model = PCA(standardize=standardize).fit(X)
    assert_close(model.inverse_transform(model.transform(X)), X.astype(np.float64), X)


def test_whitened_scores_are_uncorrelated_with_unit_variance(solver):
    scores = PCA(6, solver=solver, whiten=True).fit_transform(make_matrix((80, 20), "slow"))
    assert_allclose(np.cov(scores.T), np.eye(6), atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("shape", [(90, 13), (40, 71), (3001, 131)])
class TestUnseenRows:
    @pytest.fixture
    def rows(self, shape, dtype):
        X = make_matrix(shape, "slow", dtype, offset=0.1)
        return X[::2], X[1::2]

    @pytest.fixture(
        params=[{}, {"center": False}, {"whiten": True}, {"standardize": True, "whiten": True}],
        ids=lambda options: "+".join(options) or "default",
    )
    def model(self, request, isa, rows):
        return PCA(5, **request.param).fit(rows[0])

    def test_scores(self, model, rows):
        X = rows[1]
        scores = plain_scores(model, X)
        whitened = scores / np.sqrt(model.explained_variance_)
        assert_close(model.transform(X), whitened if model.whiten else scores, X)
        assert_close(model.mahalanobis(X), np.linalg.norm(whitened, axis=1), X)

    def test_reconstructions(self, model, rows):
        X = rows[1]
        rebuilt = [plain_reconstruction(model, X, m) for m in range(6)]
        errors = ((X - np.array(rebuilt)) ** 2).mean(axis=2)
        assert_close(model.inverse_transform(model.transform(X)), rebuilt[-1], X)
        assert_close(model.reconstruction_error(X), errors[-1], X)
        assert_close(model.error_curve(X), errors.mean(axis=1), X)


@given(options=options)
def test_fit_transform_equals_fit_then_transform(solver, options):
    X = make_matrix((30, 45), "slow", offset=0.05)
    model = PCA(4, solver=solver, **options)
    assert_close(model.fit_transform(X), model.transform(X), X)


def test_one_row_is_enough_to_transform():
    X = make_matrix((30, 9))
    model = PCA(3).fit(X)
    assert_close(model.transform(X[7:8]), model.transform(X)[7:8], X)


def test_a_tiny_error_is_not_lost_beside_the_signal(rng):
    # Taking the kept energy from the total would leave only rounding here.
    X = rng.standard_normal((50, 2)) @ rng.standard_normal((2, 12))
    X += 1e-9 * rng.standard_normal(X.shape)
    model = PCA(2).fit(X)
    expected = ((X - plain_reconstruction(model, X, 2)) ** 2).mean(axis=1)
    assert_allclose(model.reconstruction_error(X), expected, rtol=1e-4)
    assert_allclose(model.error_curve(X)[2], expected.mean(), rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"n_components": 1}])
def test_no_rows_of_wide_data_have_no_errors(rng, options):
    X = rng.standard_normal((4, 5000))
    assert PCA(**options).fit(X).reconstruction_error(X[:0]).shape == (0,)


def test_a_very_wide_row_near_the_subspace_has_its_own_error(rng):
    X = rng.standard_normal((3, 2**20 + 1), np.float32)
    model = PCA(1).fit(X)
    row = X[:1] + 1e5 * model.components_
    expected = np.square(row - plain_reconstruction(model, row, 1)).mean()
    assert_allclose(model.reconstruction_error(row), [expected], rtol=1e-4)
