"""Every solver meets the accuracy table under every instruction set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcacore import PCA
from reference import ExactPCA, assert_follows_sign_rule, assert_meets_promise
from strategies import DTYPES, LAYOUTS, counts, make_matrix, matrices, options

# Large enough for threads, several blocks and Krylov restarts: shape, spectrum, dtype, k.
LARGE = {
    "tall bytes": ((2051, 259), "slow", np.uint8, 12),
    "wide bytes": ((203, 1543), "slow", np.int8, 12),
    "tall float32": ((1801, 301), "slow", np.float32, 10),
    "wide graded": ((131, 1201), "graded", np.float64, 100),
    "square flat": ((521, 487), "flat", np.float64, 4),
    "narrow": ((2003, 7), "steep", np.float64, 7),
}


@given(X=matrices(), data=st.data())
def test_any_count(solver, isa, X, data):
    k = data.draw(counts(X))
    model = PCA(k, solver=solver).fit(X)
    assert model.n_components_ == k
    assert_meets_promise(model, X)
    assert_follows_sign_rule(model.components_)


@given(X=matrices(), options=options)
def test_all_components_with_any_options(solver, isa, X, options):
    model = PCA(solver=solver, **options).fit(X)
    assert model.n_components_ == min(X.shape)
    assert_meets_promise(model, X)
    assert_follows_sign_rule(model.components_)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_in_every_layout(isa, dtype):
    for shape, solver in [((37, 19), "covariance"), ((19, 37), "gram")]:
        X = make_matrix(shape, dtype=dtype, offset=1.0)
        exact = ExactPCA(X)
        for arrange in LAYOUTS.values():
            exact.assert_met_by(PCA(5, solver=solver).fit(arrange(X)))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_every_vector_remainder(isa, dtype):
    X = make_matrix((67, 67), "slow", dtype, offset=0.1)
    for length in range(2, 68):
        for part in (X[:length, :11], X[:11, :length]):
            exact = ExactPCA(part)
            for solver in ("gram", "covariance", "power"):
                exact.assert_met_by(PCA(2, solver=solver).fit(np.ascontiguousarray(part)))


@pytest.fixture(scope="module", params=list(LARGE))
def large_case(request):
    shape, spectrum, dtype, k = LARGE[request.param]
    X = make_matrix(shape, spectrum, dtype, offset=0.1)
    return X, k, ExactPCA(X)


def test_large_matrices(large_case, solver, isa):
    X, k, exact = large_case
    exact.assert_met_by(PCA(k, solver=solver).fit(X))
