"""The symmetric eigensolvers and the basis routines against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose, assert_array_equal

from pcacore import _kernels
from pcacore._linalg import basis, eigen
from pcacore._linalg.basis import orthonormalize, random_rows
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
CLUSTERED = {"repeated", "clustered", "centring", "large first", "large last"}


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
    # LAPACK's inverse iteration orthogonalises only vectors whose values are within a thousandth.
    assert np.abs(vectors @ vectors.T - np.eye(count)).max() <= 1e3 * EPS
    assert (np.diff(values) <= 0).all()


@given(st.sampled_from(sorted(set(MATRICES) - CLUSTERED)), lengths(), scales, seeds, st.data())
def test_the_kernel_needs_no_help_without_tight_clusters(kind, size, scale, seed, data):
    matrix, count = build(kind, size, scale, seed), data.draw(st.integers(1, size))
    values, vectors = _kernels.spectral.eigenpairs(matrix, count)
    assert len(values) >= count
    assert_leading_pairs(matrix, values, vectors)


@given(lengths(), st.booleans(), seeds)
def test_a_tridiagonal_matrix_that_is_not_definite(size, whole, seed):
    entries = np.random.default_rng(seed).standard_normal((2, size))
    # Whole numbers bring zero minors, zero couplings and repeated values.
    diagonal, beside = entries.round() if whole else entries
    matrix = tridiagonal(diagonal, beside[1:])
    assert_leading_pairs(matrix, *eigen.all_eigenpairs(matrix))


@given(lengths(), lengths(), st.integers(0, 99))
def test_random_rows_repeat_and_are_independent(count, size, salt):
    rows = random_rows(count, size, salt)
    assert_array_equal(rows, random_rows(count, size, salt))
    assert not np.isin(rows, random_rows(count, size, salt + 1)).all()
    assert np.linalg.matrix_rank(rows) == min(count, size)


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


@pytest.fixture(params=[0, np.inf], ids=["in blocks", "by rows"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(basis, "_LEAST_BLOCKED", request.param)


@pytest.mark.usefixtures("either_way")
@given(lengths(), st.sampled_from([0.0, 1e-15, 1e-8, 1.0]), seeds, st.data())
def test_orthonormalize_completes_dependent_rows(size, noise, seed, data):
    rng = np.random.default_rng(seed)
    count = size - data.draw(st.integers(0, size - 1))
    start, rank = data.draw(st.integers(0, count)), data.draw(st.integers(0, count))
    known = orthonormal_rows(rng, count, size)
    original = rng.integers(-1, 2, (count, rank)) @ known[:rank]
    original += noise * rng.standard_normal((count, size))
    original[:start] = known[:start]
    rows = original.copy()
    orthonormalize(rows, start)
    assert_array_equal(rows[:start], original[:start])
    assert np.abs(rows @ rows.T - np.eye(count)).max() <= rounding(size)
    # Each row still lies in the span of the new rows up to its own.
    left_over = np.linalg.norm(original - np.tril(original @ rows.T) @ rows, axis=1)
    assert (left_over <= (1e-14 + rounding(size)) * np.linalg.norm(original, axis=1)).all()


@pytest.mark.usefixtures("either_way")
def test_a_dependent_row_takes_nothing_from_the_rows_after_it(rng):
    a, b = rng.standard_normal((2, 20))
    rows = np.array([a, 3 * a, b])
    orthonormalize(rows)
    assert np.linalg.norm(b - rows @ b @ rows) <= rounding(20) * np.linalg.norm(b)


@given(lengths(), lengths(), seeds, st.data())
def test_project_out(count, size, seed, data):
    rng = np.random.default_rng(seed)
    Q = orthonormal_rows(rng, data.draw(st.integers(0, size + 20)), size + 20)
    block = rng.uniform(-1, 1, (count, size + 20))
    expected = block - block @ Q.T @ Q
    basis.project_out(block, Q)
    assert_allclose(block, expected, rtol=0, atol=rounding(size + 20))


@pytest.mark.usefixtures("either_way")
def test_orthonormalize_agrees_with_qr(rng):
    rows = rng.standard_normal((70, 201))
    Q, R = np.linalg.qr(rows.T)
    orthonormalize(rows)
    assert_allclose(rows, (Q * np.sign(R.diagonal())).T, rtol=0, atol=rounding(201))


@given(lengths(), lengths(), seeds)
def test_centre_rows(count, size, seed):
    rows = np.random.default_rng(seed).integers(-9, 9, (count, size)).astype(float)
    expected = rows - rows.mean(axis=1, keepdims=True)
    _kernels.spectral.centre_rows(rows)
    assert_array_equal(rows, expected)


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
