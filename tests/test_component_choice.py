"""Choosing the number of components by a share of the variance, or by Minka's evidence."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pcacore import PCA
from reference import ExactPCA, assert_meets_promise, minka_log_evidence
from strategies import make_matrix, matrices, options, seeds


@given(X=matrices(), options=options, fraction=st.floats(0.01, 0.9999))
def test_a_fraction_keeps_the_fewest_that_exceed_it(solver, isa, X, options, fraction):
    model = PCA(fraction, solver=solver, **options).fit(X)
    exact = ExactPCA.like(model, X)
    exact.assert_met_by(model)
    assume(exact.singular_values[0] > 0)
    k, rounding = model.n_components_, exact.promise.residual
    assert exact.shares[:k].sum() > fraction - rounding
    assert exact.shares[: k - 1].sum() <= fraction + rounding


def test_a_fraction_of_a_flat_spectrum(solver):
    X = make_matrix((300, 120), "flat")
    model = PCA(0.9, solver=solver).fit(X)
    shares = model.explained_variance_ratio_
    assert shares[:-1].sum() <= 0.9 < shares.sum()
    assert_meets_promise(model, X)


@given(seed=seeds, n=st.integers(30, 120), d=st.integers(3, 12), options=options)
def test_mle_maximises_the_evidence(solver, isa, seed, n, d, options):
    rng = np.random.default_rng(seed)
    # Factors that fade into the noise, so that the choice is a close one.
    strengths = np.geomspace(3, 0.3, d // 2)
    X = rng.standard_normal((n, d // 2)) * strengths @ rng.standard_normal((d // 2, d))
    X += rng.standard_normal((n, d))
    model = PCA("mle", solver=solver, **options).fit(X)
    exact = ExactPCA.like(model, X)
    exact.assert_met_by(model)
    best = max(range(1, d), key=lambda k: minka_log_evidence(exact.variances, n, k))
    assert model.n_components_ == best


def test_mle_finds_the_rank_of_noiseless_data(solver, rng):
    X = rng.standard_normal((200, 3)) @ rng.standard_normal((3, 10))
    assert PCA("mle", solver=solver).fit(X).n_components_ == 3


def test_mle_gives_a_rank_when_all_variances_are_equal(solver):
    X = np.vstack([np.eye(6), -np.eye(6)])
    model = PCA("mle", solver=solver).fit(X)
    assert 1 <= model.n_components_ <= 6
    assert_meets_promise(model, X)


def test_mle_refuses_wide_data():
    with pytest.raises(ValueError, match="mle"):
        PCA("mle").fit(make_matrix((5, 8)))
