"""The symmetric eigensolvers and the basis routines against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose, assert_array_equal

from pcacore import _kernels
from pcacore._linalg import eigen
from pcacore._linalg.basis import orthonormalize
from strategies import SPECTRA, lengths, seeds

pytestmark = pytest.mark.usefixtures("isa")

EPS = np.finfo(float).eps


def rounding(size):
    """What a backward stable method may lose, as a share of the matrix's norm."""
    return (16 + 2 * size) * EPS


def orthonormal_rows(rng, count, size):
    return np.linalg.qr(rng.standard_normal((size, size))).Q[:count].copy()


def tridiagonal(diagonal, beside):
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


def rotated(spectrum):
    def build(rng, size):
        Q = orthonormal_rows(rng, size, size)
        return Q.T * spectrum(size) ** 2 @ Q

    return build


def graded(rng, size):
    rows = rng.standard_normal((size, size)) * np.logspace(0, -12, size)[:, None]
    return rows @ rows.T


# Each builds a positive semi-definite matrix.
MATRICES = {name: rotated(spectrum) for name, spectrum in SPECTRA.items()} | {
    "zero": lambda rng, size: np.zeros((size, size)),
    "identity": lambda rng, size: np.eye(size),
    "ones": lambda rng, size: np.ones((size, size)),
    "centring": lambda rng, size: np.eye(size) - 1 / size,
    "diagonal": lambda rng, size: np.diag(rng.integers(0, 9, size).astype(float)),
    "large first": graded,
    "large last": lambda rng, size: graded(rng, size)[::-1, ::-1],
    "Wilkinson": lambda rng, size: tridiagonal(
        2 + np.abs(np.arange(size) - size // 2), np.ones(size - 1)
    ),
}


def build(kind, size, scale=1.0, seed=0):
    matrix = MATRICES[kind](np.random.default_rng(seed), size)
    return np.ascontiguousarray(matrix + matrix.T) * scale


kinds = st.sampled_from(list(MATRICES))
scales = st.sampled_from([1.0, 1e-200, 1e200])


def assert_leading_pairs(matrix, values, vectors):
    expected, count = np.linalg.eigvalsh(matrix)[::-1], len(values)
    bound = rounding(len(matrix)) * np.abs(expected).max()
    assert np.abs(values - expected[:count]).max() <= bound
    assert np.abs(vectors @ matrix - values[:, None] * vectors).max() <= bound
    # Inverse iteration orthogonalises only vectors whose values are within a thousandth.
    assert np.abs(vectors @ vectors.T - np.eye(count)).max() <= 1e3 * EPS
    assert (np.diff(values) <= 0).all()


@given(kinds, lengths(), scales, seeds)
def test_eigenpairs(kind, size, scale, seed):
    matrix = build(kind, size, scale, seed)
    values, vectors = np.full(size, np.nan), np.full((size, size), np.nan)
    assert _kernels.spectral.eigenpairs(matrix, np.abs(matrix).max() or 1, values, vectors)
    assert_leading_pairs(matrix, values, vectors)


@given(kinds, lengths(2), scales, seeds)
def test_the_tridiagonal_form_is_an_orthogonal_similarity(kind, size, scale, seed):
    matrix = build(kind, size, scale, seed)
    norm = np.linalg.norm(matrix, 2) or 1
    diagonal, beside, Q = np.full(size, np.nan), np.full(size - 1, np.nan), np.eye(size)
    _kernels.spectral.Tridiagonal(matrix, norm, diagonal, beside).restore(Q)
    assert np.abs(Q @ Q.T - np.eye(size)).max() <= rounding(size)
    assert np.abs(Q @ (matrix / norm) @ Q.T - tridiagonal(diagonal, beside)).max() <= rounding(size)


@given(lengths(), st.booleans(), seeds, st.data())
def test_bisect(size, whole, seed, data):
    entries = np.random.default_rng(seed).standard_normal((2, size))
    # Whole numbers bring zero pivots, zero couplings and repeated values.
    diagonal, beside = entries.round() if whole else entries
    values = np.full(data.draw(st.integers(1, size)), np.nan)
    _kernels.spectral.bisect(diagonal, beside[1:], values)
    expected = np.linalg.eigvalsh(tridiagonal(diagonal, beside[1:]))[::-1]
    assert np.abs(values - expected[: len(values)]).max() <= rounding(size) * np.abs(expected).max()


def test_bisect_counts_a_negative_zero_as_zero():
    values = np.empty(3)
    _kernels.spectral.bisect(np.array([-0.0, 0.0, -3.0]), np.array([1.0, 0.0]), values)
    assert_allclose(values, [1, -1, -3], rtol=rounding(3))


@given(kinds, lengths() | st.integers(48, 170), scales, seeds, st.data())
def test_leading_eigenpairs(kind, size, scale, seed, data):
    matrix, count = build(kind, size, scale, seed), data.draw(st.integers(1, size))
    original = matrix.copy()
    values, vectors = eigen.leading_eigenpairs(matrix, count)
    assert len(values) >= count
    assert_leading_pairs(original, values, vectors)
    assert_array_equal(matrix, original)


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("in_cache", [True, False])
def test_a_subset_of_every_kind_of_spectrum(monkeypatch, kind, in_cache):
    if not in_cache:
        monkeypatch.setattr(eigen, "_LARGEST_IN_CACHE", 50)
    matrix = build(kind, 67)
    values, vectors = eigen.leading_eigenpairs(matrix, 31)
    assert len(values) >= 31
    assert_leading_pairs(matrix, values, vectors)


def test_a_count_chosen_from_the_spectrum_computes_only_those_vectors():
    matrix = build("slow", 90, 1000.0)
    values, vectors = eigen.leading_eigenpairs(matrix, lambda values: int((values > 190).sum()))
    assert len(values) == 10
    assert_leading_pairs(matrix, values, vectors)


@given(lengths(), st.sampled_from([0.0, 1e-15, 1e-8, 1.0]), seeds, st.data())
def test_orthonormalize_completes_dependent_rows(size, noise, seed, data):
    rng = np.random.default_rng(seed)
    count = size - data.draw(st.integers(0, size - 1))
    start, rank = data.draw(st.integers(0, count)), data.draw(st.integers(0, count))
    basis = orthonormal_rows(rng, count, size)
    original = rng.integers(-1, 2, (count, rank)) @ basis[:rank]
    original += noise * rng.standard_normal((count, size))
    original[:start] = basis[:start]
    rows = original.copy()
    orthonormalize(rows, start)
    assert_array_equal(rows[:start], original[:start])
    assert np.abs(rows @ rows.T - np.eye(count)).max() <= rounding(size)
    # Each row still lies in the span of the new rows up to its own.
    left_over = np.linalg.norm(original - np.tril(original @ rows.T) @ rows, axis=1)
    assert (left_over <= (1e-14 + rounding(size)) * np.linalg.norm(original, axis=1)).all()


def test_a_dependent_row_takes_nothing_from_the_rows_after_it(rng):
    a, b = rng.standard_normal((2, 20))
    rows = np.array([a, 3 * a, b])
    orthonormalize(rows)
    assert np.linalg.norm(b - rows @ b @ rows) <= rounding(20) * np.linalg.norm(b)


def test_orthonormalize_agrees_with_qr(rng):
    rows = rng.standard_normal((70, 201))
    Q, R = np.linalg.qr(rows.T)
    orthonormalize(rows)
    assert_allclose(rows, (Q * np.sign(R.diagonal())).T, rtol=0, atol=rounding(201))


@given(lengths(), lengths(), st.sampled_from([0.0, 1e-9, 0.3]), st.booleans(), seeds)
def test_fix_signs(count, size, tie, nearly_tied, seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((count, size))
    if nearly_tied:
        rows = rows.round() * (1 + 1e-12 * rng.random((count, size)))
    magnitudes = np.abs(rows)
    first = np.argmax(magnitudes >= magnitudes.max(axis=1, keepdims=True) * (1 - tie), axis=1)
    expected = rows * np.sign(rows[np.arange(count), first])[:, None]
    _kernels.spectral.fix_signs(rows, tie)
    assert_array_equal(rows, expected)


@given(lengths(), st.integers(1, 4), st.integers(0, 12), st.floats(0.1, 0.9), seeds, st.data())
def test_power_steps_apply_a_chebyshev_polynomial(size, count, steps, edge, seed, data):
    rng, known = np.random.default_rng(seed), data.draw(st.integers(0, size - 1))
    Q, spectrum = orthonormal_rows(rng, size, size), rng.random(size)
    # These would swamp the rest if they were not projected out at every step.
    spectrum[:known] += 10
    matrix, parts = Q.T * spectrum @ Q, rng.standard_normal((count, size - known))
    result = _kernels.spectral.power_steps(
        lambda rows: rows @ matrix, parts @ Q[known:], Q[:known], edge, 1.0, steps
    )
    polynomial = Chebyshev.basis(steps, domain=[0, edge])
    expected = parts * polynomial(spectrum[known:]) / polynomial(1.0) @ Q[known:]
    assert_allclose(result, expected, rtol=0, atol=1e-11)
