"""The leading eigenpairs of a dense symmetric matrix."""

from collections.abc import Callable
from math import frexp

import numpy as np

from pcacore import _kernels
from pcacore._types import Doubles

# Beyond this the matrix leaves the cache, and LAPACK's blocked, threaded reduction wins.
_LARGEST_IN_CACHE = 1300
_SMALLEST_WORTH_A_SUBSET = 48
# Beyond this, LAPACK's divide and conquer finds all eigenvectors faster than rotations do.
_LARGEST_BY_ROTATIONS = 140


def takes_all(size: int, count: int) -> bool:
    """Whether it is quicker to find every eigenpair than only `count` of them."""
    return size < _SMALLEST_WORTH_A_SUBSET or 2.6 * count > size


def eigenpairs_cost(size: int, count: int) -> float:
    if takes_all(size, count):
        return 6.0 * size**3 + 4e3 * size**2
    reduction = 1.5 if size <= _LARGEST_IN_CACHE else 2.3
    return reduction * size**3 + (4 * size + 4e3) * size * count


def _scale_of(matrix: Doubles) -> float:
    return 2.0 ** frexp(max(matrix.max(), -matrix.min(), 1e-300))[1]


def all_eigenpairs(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """Return every eigenvalue, largest first, and the eigenvectors as rows."""
    if len(matrix) <= _LARGEST_BY_ROTATIONS:
        values, vectors = np.empty(len(matrix)), np.empty(matrix.shape)
        matrix = np.ascontiguousarray(matrix)
        if _kernels.spectral.eigenpairs(matrix, _scale_of(matrix), values, vectors):
            return values, vectors
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors.T[::-1])


def leading_eigenpairs(
    matrix: Doubles, count: int | Callable[[Doubles], int]
) -> tuple[Doubles, Doubles]:
    """Return at least `count` of the largest eigenvalues, and their eigenvectors as rows.

    `count` may be a function of all the eigenvalues. The matrix is positive semi-definite.
    """
    size = len(matrix)
    if takes_all(size, 0 if callable(count) else count):
        return all_eigenpairs(matrix)
    if size <= _LARGEST_IN_CACHE:
        return _by_inverse_iteration(matrix, count)
    if callable(count):
        return all_eigenpairs(matrix)
    from scipy.linalg import eigh

    values, vectors = eigh(matrix.T, subset_by_index=(size - count, size - 1), check_finite=False)
    if len(values) < count:  # LAPACK can come up short in a cluster of equal values
        return all_eigenpairs(matrix)
    return values[::-1], np.ascontiguousarray(vectors.T[::-1])


def _by_inverse_iteration(
    matrix: Doubles, count: int | Callable[[Doubles], int]
) -> tuple[Doubles, Doubles]:
    from scipy.linalg.lapack import dstein

    kernels, size = _kernels.spectral, len(matrix)
    scale = _scale_of(matrix)
    diagonal, beside = np.empty(size), np.empty(size - 1)
    form = kernels.Tridiagonal(np.ascontiguousarray(matrix), scale, diagonal, beside)
    values = np.empty(size if callable(count) else count)
    kernels.bisect(diagonal, beside, values)
    if callable(count):
        values = values[: count(values * scale)]
        if takes_all(size, len(values)):
            return all_eigenpairs(matrix)
    one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
    columns, failures = dstein(diagonal, beside, values[::-1], *one_block)
    if failures or not _are_eigenvectors(columns, diagonal, beside, values[::-1]):
        return all_eigenpairs(matrix)
    vectors = np.ascontiguousarray(columns.T[::-1])
    form.restore(vectors)
    return values * scale, vectors


def _are_eigenvectors(
    columns: Doubles, diagonal: Doubles, beside: Doubles, values: Doubles
) -> bool:
    """Inverse iteration can go astray in a tight cluster, and does not always say so."""
    rows = columns.T
    residuals = rows * (diagonal - values[:, None])
    residuals[:, 1:] += rows[:, :-1] * beside
    residuals[:, :-1] += rows[:, 1:] * beside
    return bool(np.abs(residuals).max() < 4e-15 * values[-1])
