"""The fitted attributes mean what they say."""

from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pcacore import PCA
from reference import assert_same_statistics
from strategies import counts, make_matrix, matrices, options


@given(X=matrices(), options=options, data=st.data())
def test_statistics(solver, isa, X, options, data):
    assert_same_statistics(PCA(data.draw(counts(X)), solver=solver, **options).fit(X), X)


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
