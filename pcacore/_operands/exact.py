"""Second moments of bytes, with no rounding until the last step of centring.

Products of codes are integers far below 2⁵³, so float64 holds them exactly. Centring first moves
them by the mean rounded to an integer, which is exact too. What is left to subtract is smaller
than the result, so nothing cancels.
"""

import numpy as np

from pcacore import _kernels
from pcacore._linalg import products
from pcacore._linalg.frame import frame_at
from pcacore._operands.moments import Moments
from pcacore._types import Array, Doubles


def _code_origin(array: Array) -> float:
    return 128.0 if array.dtype.kind == "u" else 0.0


def _move_origin(matrix: Doubles, sums: Doubles, shift: Doubles, depth: int) -> None:
    """Turn A Aᵀ into the same product with `shift` taken off each column of A."""
    _kernels.products.subtract_outer(matrix, shift, sums - depth / 2 * shift)


def moments(array: Array) -> Moments:
    n, d = array.shape
    matrix, sums = products.square(products.read(array, "b", transpose=True))
    shift = np.rint(sums / n)
    _move_origin(matrix, sums, shift, n)
    frame, sums = frame_at(shift + _code_origin(array), d), sums - n * shift
    _kernels.products.subtract_outer(matrix, sums, sums / (2 * n))
    _kernels.products.centre_frame(frame, sums, n)
    return Moments(n, frame, matrix.diagonal().copy(), matrix)


def gram(array: Array, center: bool) -> Doubles:
    """Return C Cᵀ, for C the array less its column means if `center`."""
    n, d = array.shape
    matrix, sums = products.square(products.read(array, "b"))
    if not center:
        _move_origin(matrix, sums, np.full(n, -_code_origin(array)), d)
        return matrix
    # Centring the columns of X centres both the rows and the columns of X Xᵀ.
    means = np.rint(matrix.sum(axis=1) / n)
    _kernels.products.subtract_outer(matrix, np.ones(n), means - np.rint(means.mean()) / 2)
    means = matrix.sum(axis=1) / n
    _kernels.products.subtract_outer(matrix, np.ones(n), means - means.mean() / 2)
    return matrix
