"""Bad input gets an error that names the cause and the place."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcacore import PCA, NotFittedError, TooLargeError
from strategies import DTYPES, make_matrix, matrices

METHODS = [
    "transform",
    "inverse_transform",
    "reconstruction_error",
    "error_curve",
    "mahalanobis",
    "score_samples",
    "score",
]
writable_floats = matrices(
    dtypes=st.sampled_from([dtype for dtype in DTYPES if dtype.kind == "f"]),
    layouts=st.sampled_from(["C", "Fortran", "strided", "reversed"]),
)


def raises_at(row, column):
    return pytest.raises(ValueError, match=rf"row {row}, column {column}\b")


@pytest.fixture
def X():
    return make_matrix((12, 7), "flat")


@given(X=writable_floats, value=st.sampled_from([np.nan, np.inf, -np.inf]), data=st.data())
def test_fit_locates_a_non_finite_value(solver, isa, X, value, data):
    row, column = (data.draw(st.integers(0, length - 1)) for length in X.shape)
    X[row, column] = value
    with raises_at(row, column):
        PCA(1, solver=solver, center=data.draw(st.booleans())).fit(X)


@pytest.mark.parametrize("shape", [(70_001, 33), (33, 70_001)])
def test_the_place_is_counted_from_the_start_and_not_within_a_block(rng, shape):
    X = rng.random(shape, dtype=np.float32)
    X[-2, -3] = np.nan
    with raises_at(shape[0] - 2, shape[1] - 3):
        PCA(1).fit(X)


@pytest.mark.parametrize("method", ["fit", *METHODS])
@pytest.mark.parametrize("flaw", [np.nan, np.inf, np.ma.masked], ids=["nan", "inf", "masked"])
def test_every_method_locates_a_missing_value(X, method, flaw):
    model = PCA().fit(X)
    flawed = np.ma.array(X) if flaw is np.ma.masked else X
    flawed[9, 4] = flaw
    with raises_at(9, 4):
        getattr(model, method)(flawed)


@pytest.mark.parametrize("method", METHODS)
def test_the_wrong_width_is_refused_with_both_widths(X, method):
    with pytest.raises(ValueError, match=r"(?s)(?=.*\b7\b)(?=.*\b5\b)"):
        getattr(PCA().fit(X), method)(X[:, :5])


@pytest.mark.parametrize("method", METHODS)
def test_an_unfitted_model_says_so(X, method):
    with pytest.raises(NotFittedError, match="not fitted") as caught:
        getattr(PCA(), method)(X)
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, AttributeError)


def test_a_cube_is_refused_with_the_call_that_was_meant():
    with pytest.raises(ValueError, match=r"X\.reshape\(len\(X\), -1\).*pcacore\.image\.ColorKLT"):
        PCA(2).fit(np.zeros((8, 9, 3)))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((), "2-D"), ((5,), "2-D"), ((0, 3), "row"), ((1, 3), "row"), ((4, 0), "column")],
)
def test_too_few_axes_rows_or_columns(shape, cause):
    with pytest.raises(ValueError, match=cause):
        PCA().fit(np.zeros(shape))


@pytest.mark.parametrize("dtype", ["complex128", "U3", "datetime64[s]"])
def test_values_that_are_not_real_numbers(dtype):
    with pytest.raises((TypeError, ValueError), match=re.escape(str(np.dtype(dtype)))):
        PCA().fit(np.arange(12).reshape(4, 3).astype(dtype))


@pytest.mark.parametrize("n_components", [0, -1, 8, 0.0, -0.5, 1.5, np.nan, True, "all", [2]])
def test_an_impossible_number_of_components(X, n_components):
    with pytest.raises((TypeError, ValueError), match="n_components"):
        PCA(n_components).fit(X)


def test_one_point_zero_is_refused_with_both_meanings(X):
    with pytest.raises(ValueError, match=r"(?s)(?=.*\b1\b(?!\.\d))(?=.*None)"):
        PCA(1.0).fit(X)


def test_an_unknown_solver_is_refused_with_the_choices(X):
    with pytest.raises(ValueError, match=r"(?s)(?=.*randomized)(?=.*krylov)"):
        PCA(solver="randomized").fit(X)


@pytest.mark.parametrize(
    ("shape", "k", "solver"),
    [
        ((10**7, 10**7), None, "auto"),
        ((10**7, 3), 2, "gram"),
        ((3, 10**7), 2, "covariance"),
        ((10**10, 10**4), 2, "svd"),
    ],
)
def test_a_job_too_large_for_memory_is_refused_with_its_size(shape, k, solver):
    with pytest.raises(TooLargeError, match=r"\d ?GB") as caught:
        PCA(k, solver=solver).fit(np.broadcast_to(np.uint8(1), shape))
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, MemoryError)
