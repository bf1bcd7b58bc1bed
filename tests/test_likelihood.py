"""The scores are the log-density of the probabilistic PCA model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from pcacore import PCA
from reference import model_covariance, promise_for
from strategies import make_matrix, options, seeds


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("shape", [(60, 9), (24, 30)])
@given(options=options, k=st.integers(1, 9), seed=seeds)
def test_scores_are_a_gaussian_log_density(shape, dtype, options, k, seed):
    X = make_matrix(shape, "slow", dtype, seed=seed)
    seen, unseen = X[:-5], X[-5:]
    model = PCA(k, **options).fit(seen)
    expected = multivariate_normal(model.mean_, model_covariance(model)).logpdf(unseen)
    # A log-density is a sum over the columns, and may itself be near zero.
    rtol = promise_for(X).relative
    assert_allclose(model.score_samples(unseen), expected, rtol, rtol * shape[1])
    assert_allclose(model.score(unseen), expected.mean(), rtol, rtol * shape[1])


@pytest.mark.parametrize("standardize", [False, True])
def test_all_components_give_the_sample_gaussian(rng, standardize):
    X = rng.standard_normal((80, 4)) * [30, 5, 1, 0.2] + 7
    expected = multivariate_normal(X.mean(axis=0), np.cov(X.T)).logpdf(X)
    assert_allclose(PCA(standardize=standardize).fit(X).score_samples(X), expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [(60, 9), (200, 70)])
@pytest.mark.parametrize("power", [-60, -70, -73, -76, -95, -110, 63, 110])
def test_float32_scores_survive_squares_that_float32_cannot_hold(rng, shape, power):
    X = rng.standard_normal(shape).astype(np.float32)
    model = PCA(3).fit(X)
    expected = multivariate_normal(model.mean_, model_covariance(model)).logpdf(X)
    expected -= shape[1] * power * np.log(2)
    scaled = np.ldexp(X, power)
    assert_allclose(PCA(3).fit(scaled).score_samples(scaled), expected, rtol=1e-6)


def test_centring_by_a_numpy_flag_takes_one_dimension(rng):
    X = rng.standard_normal((5, 9))
    assert PCA(3, center=np.True_).fit(X).noise_variance_ == PCA(3).fit(X).noise_variance_ > 0


def test_whitening_does_not_change_the_score():
    X = make_matrix((60, 9))
    assert_allclose(PCA(3, whiten=True).fit(X).score(X), PCA(3).fit(X).score(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("shape", "spectrum", "k"),
    [((6, 20), "flat", None), ((40, 6), "rank-deficient", None), ((40, 6), "rank-deficient", 3)],
)
def test_a_singular_covariance_has_no_density(shape, spectrum, k):
    X = make_matrix(shape, spectrum)
    model = PCA(k).fit(X)
    with pytest.raises(ValueError, match="singular"):
        model.score_samples(X)
