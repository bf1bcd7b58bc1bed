"""The fitted attributes mean what they say."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pcacore import PCA
from reference import ExactPCA
from strategies import counts, make_matrix, matrices, options


@given(X=matrices(), options=options, data=st.data())
def test_variances(solver, X, options, data):
    k = data.draw(counts(X))
    model = PCA(k, solver=solver, **options).fit(X)
    exact = ExactPCA.like(model, X)
    exact.assert_met_by(model)
    assert np.all(np.diff(model.singular_values_) <= 0)

    # Squaring doubles the relative error that the table allows a singular value.
    rtol, atol = 2 * exact.promise.relative, 2 * exact.promise.absolute
    assert_allclose(model.explained_variance_, exact.variances[:k], rtol, atol * exact.variances[0])
    assert_allclose(model.explained_variance_ratio_, exact.shares[:k], rtol, atol)
    assert model.explained_variance_.dtype == model.explained_variance_ratio_.dtype == exact.dtype

    if k == min(X.shape):
        assert model.noise_variance_ == 0
    else:
        # The discarded variance may be found as the total minus the kept.
        error = abs(model.noise_variance_ - exact.variances[k:].mean()) * (min(X.shape) - k)
        assert error <= rtol * exact.variances.sum()
        assert model.noise_variance_ >= 0


@given(X=matrices(), options=options)
def test_column_moments(isa, X, options):
    model = PCA(1, **options).fit(X)
    exact = ExactPCA.like(model, X)
    assert (model.n_samples_, model.n_features_in_) == X.shape

    rounding = 2 * np.finfo(exact.dtype).eps
    spread = np.abs(exact.matrix * exact.scale).max() if model.center else 0
    assert model.mean_.dtype == exact.dtype
    assert_allclose(model.mean_, exact.mean, rounding, exact.promise.absolute * spread)
    if model.standardize:
        assert_allclose(model.scale_, exact.scale, exact.promise.residual)
    else:
        assert model.scale_ is None


def test_a_constant_column_has_scale_one(solver):
    X = make_matrix((30, 4))
    X[:, 2] = 0.1  # Thirty of these do not sum to exactly 3.
    model = PCA(solver=solver, standardize=True).fit(X)
    assert model.scale_[2] == 1
    assert_allclose(model.explained_variance_.sum(), 3)


def test_the_solver_that_ran_is_named(solver):
    ran = PCA(2, solver=solver).fit(make_matrix((40, 30))).solver_
    assert ran != "auto"
    assert solver in ("auto", ran)
