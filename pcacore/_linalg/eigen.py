"""The leading eigenpairs of a dense symmetric matrix."""

from collections.abc import Callable

import numpy as np

from pcacore import _kernels
from pcacore._types import Doubles

# Beyond this the matrix leaves the cache, and LAPACK's blocked, threaded reduction wins.
_LARGEST_IN_CACHE = 1300
# Beyond this, LAPACK's divide and conquer is the quicker way to most of the eigenvectors.
_LARGEST_WHOLE = 600


def takes_all(size: int, count: int) -> bool:
    """Whether it is quicker to find every eigenpair than only `count` of them."""
    return size > _LARGEST_WHOLE and (1.5 if size <= _LARGEST_IN_CACHE else 2.6) * count > size


def eigenpairs_cost(size: int, count: int) -> float:
    if takes_all(size, count):
        return 4.0 * size**3
    if size > _LARGEST_IN_CACHE:
        return 2.3 * size**3 + 4 * size**2 * count
    return 1.1 * size**3 + (1.3 * (size + count) + 450) * size * (count + 12)


def all_eigenpairs(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """Return every eigenvalue, largest first, and the eigenvectors as rows."""
    return leading_eigenpairs(matrix, len(matrix))


def leading_eigenpairs(
    matrix: Doubles, count: int | Callable[[Doubles], int]
) -> tuple[Doubles, Doubles]:
    """Return at least `count` of the largest eigenvalues, and their eigenvectors as rows.

    `count` may be a function of all the eigenvalues.
    """
    size = len(matrix)
    some = callable(count) or not takes_all(size, count)
    if some and size <= _LARGEST_IN_CACHE:
        if pairs := _kernels.spectral.eigenpairs(np.ascontiguousarray(matrix), count):
            return pairs
    elif some and not callable(count):
        from scipy.linalg import eigh

        subset = size - count, size - 1
        values, vectors = eigh(matrix.T, subset_by_index=subset, check_finite=False)
        if len(values) == count:  # LAPACK can come up short in a cluster of equal values
            return _largest_first(values, vectors)
    return _largest_first(*np.linalg.eigh(matrix))


def _largest_first(values: Doubles, columns: Doubles) -> tuple[Doubles, Doubles]:
    return values[::-1], np.ascontiguousarray(columns.T[::-1])
