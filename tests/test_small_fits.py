"""The kernel that makes a small fit in one call, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pcacore import _kernels
from reference import ExactPCA, deviations
from strategies import counts, lengths, make_matrix, matrices, seeds

pytestmark = pytest.mark.usefixtures("isa")

shapes = st.tuples(lengths(3), lengths()) | st.sampled_from([(700, 3), (5, 700), (300, 13)])


def fit_small(X, count, *, weights=None, center=True, standardize=False, share=0.0):
    roots, weight = (None, len(X)) if weights is None else (np.sqrt(weights), weights.sum())
    return _kernels.products.fit_small(X, roots, weight, center, standardize, count, share, 0.0)


@given(matrices(shapes=shapes, offsets=st.just(0.0)), *[st.booleans()] * 3, seeds, st.data())
def test_every_result_is_exact(X, center, standardize, weighted, seed, data):
    weights = np.random.default_rng(seed).integers(1, 4, len(X)) if weighted else None
    count = data.draw(counts(X))
    found = fit_small(X, count, weights=weights, center=center, standardize=standardize)
    rows = X if weights is None else np.repeat(X, weights, axis=0)
    exact, spreads = ExactPCA(rows, center=center, standardize=standardize), deviations(rows)
    if not spreads.any() or (standardize and not center and not spreads.any(axis=0).all()):
        assert found is None
        return
    values, axes, frame, column_deviations, total, left_over, _ = found
    C, singular = exact.matrix, exact.singular_values
    top, rest = singular[0], np.linalg.norm(singular[count:])
    assert_allclose(np.sqrt(values), singular[:count], 1e-8, 1e-13 * top)
    assert_allclose(total, np.square(singular).sum(), rtol=1e-13)
    assert_allclose(left_over**0.5, rest, 1e-6, 1e-13 * top * min(X.shape) ** 0.5)
    assert_allclose(column_deviations, spreads.std(axis=0, ddof=1), 1e-9)
    assert np.abs(axes @ C.T @ C - values[:, None] * axes).max() <= 1e-9 * top**2
    assert np.abs(axes @ axes.T - np.eye(count)).max() <= 1e-9
    assert (axes.max(axis=1) >= -axes.min(axis=1)).all()
    centred = np.empty(rows.shape)
    _kernels.products.Reader(rows, frame).read(0, centred)
    assert np.abs(centred - C).max() <= 1e-13 * np.abs(C).max()


@given(matrices(shapes=shapes, dtypes=st.just("f8"), offsets=st.just(0.0)), st.integers(1, 9))
def test_a_share_takes_the_fewest_that_exceed_it(X, nines):
    share, shares = 1 - 0.29**nines, ExactPCA(X).shares.cumsum()
    values, axes, *_ = fit_small(X, min(X.shape), share=share)
    assert len(values) == len(axes) == np.searchsorted(shares, share) + 1


@pytest.mark.parametrize("shape", [(90, 20), (20, 90)])
@pytest.mark.parametrize(("spectrum", "refines"), [("flat", False), ("graded", True)])
def test_the_data_is_read_again_only_for_small_values(shape, spectrum, refines):
    assert bool(fit_small(make_matrix(shape, spectrum), 15)[-1]) == refines


def test_a_small_value_beside_a_flat_spectrum_is_refined(rng):
    U = rng.standard_normal((220, 200))
    singular = np.append(np.ones(199), 6.5e-4)
    X = np.linalg.qr(U - U.mean(axis=0)).Q * singular @ np.linalg.qr(U[:200]).Q
    values, *_, passes = fit_small(X, 200)
    assert passes
    assert_allclose(values**0.5, singular, rtol=1e-10)


def test_an_origin_far_from_the_mean_loses_nothing(rng):
    X = rng.standard_normal((64 * 500, 3))
    X[::500] += 1e6  # the very rows that are sampled
    assert_allclose(fit_small(X, 3)[0] ** 0.5, ExactPCA(X).singular_values, 1e-8)


@pytest.mark.parametrize(
    ("factor", "standardize"), [(np.nan, False), (np.inf, True), (1e200, False), (1e-200, True)]
)
@pytest.mark.parametrize("shape", [(20, 4), (4, 20)])
def test_a_difficult_column_is_declined(rng, shape, factor, standardize):
    X = rng.standard_normal(shape)
    assert fit_small(X, 4, standardize=standardize)
    X[:, 2] *= factor
    assert fit_small(X, 4, standardize=standardize) is None
