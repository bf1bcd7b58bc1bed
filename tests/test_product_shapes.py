"""The products at sizes that cross every block length, with each axis from 1 to thousands.

The values are small whole numbers, so every result must be equal bit for bit.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore import _kernels
from pcacore._linalg import products
from strategies import LAYOUTS

pytestmark = pytest.mark.usefixtures("isa")


def problems(count=250):
    """Yield an array, its frame, the working type, the matrix that they stand for, and a factor."""
    rng = np.random.default_rng(0)
    while count:
        n, d, k = np.exp(rng.uniform(0, np.log([3000, 6000, 1500]))).astype(int)
        if n * d * k > 3e7 or n * d > 1e6:
            continue
        dtype = rng.choice(["f8", "f8", "f4", "f4", "u1", "i8"])
        working = "f" if dtype == "f4" else "d"
        values, frame = rng.integers(0, 3, (n, d)).astype(float), None
        array = LAYOUTS[rng.choice([*LAYOUTS, "C", "Fortran"])](values.astype(dtype))
        if rng.random() < 0.5:
            frame = rng.integers([[-1], [1], [-1]], [[2], [3], [2]], (3, d)).astype(working)
            values = (values - frame[0]) * frame[1] - frame[2]
        yield array, frame, working, values, rng.integers(-1, 2, (k, d)).astype(float)
        count -= 1


def test_products_with_either_factor_packed():
    for array, frame, working, A, B in problems():
        reader, base = _kernels.products.Reader(array, frame, working), B[:, 0].copy()
        assert_array_equal(products.multiply(products.read(B, working), reader), B @ A.T)
        mapping = _kernels.products.Map(B.astype(working), True, frame, base, np.dtype(working))
        assert_array_equal(mapping.apply(array)[0], A @ B.T + base)


def test_squares_of_the_shorter_side():
    rng = np.random.default_rng(0)
    for array, frame, working, A, _ in problems(120):
        tall, roots = len(A) > A.shape[1], rng.integers(0, 3, len(A)) * 1.0
        square, sums = products.square(_kernels.products.Reader(array, frame, working, tall, roots))
        M = A.T * roots if tall else A * roots[:, None]
        assert_array_equal(square, M @ M.T)
        assert_array_equal(sums, M @ roots if tall else M.sum(axis=1))


def test_normal_products_on_either_side():
    for array, frame, _, A, B in problems(120):
        frame, V = None if frame is None else frame.astype(float), B[:9]
        rows, columns = (_kernels.products.Reader(array, frame, "d", t) for t in (False, True))
        assert_array_equal(products.normal(rows, V), V @ A.T @ A)
        assert_array_equal(products.normal(columns, V @ A.T), V @ A.T @ A @ A.T)


def test_normal_products_in_float32():
    for array, frame, working, A, B in problems(200):
        if working == "f":
            V = B[:9] / 7
            for transpose, M, W in (False, A, V), (True, A.T, V @ A.T):
                found = products.normal(_kernels.products.Reader(array, frame, "f", transpose), W)
                assert (abs(found - W @ M.T @ M) <= 2e-5 * (abs(W) @ abs(M.T) @ abs(M))).all()


@pytest.mark.parametrize("transpose", [False, True])
def test_normal_products_ignore_what_lies_beside_a_view(rng, transpose):
    whole = np.full((300, 200), np.nan)
    A = whole[5:-5, 3:-30]
    A[:] = rng.integers(-2, 3, A.shape)
    M = A.T if transpose else A
    V = rng.integers(-1, 2, (4, M.shape[1])).astype(float)
    assert_array_equal(products.normal(products.read(A, transpose=transpose), V), V @ M.T @ M)


def test_quadratic_forms():
    for array, frame, working, A, B in problems(120):
        along, out, squares = B[:, 0] + 1, np.empty(len(A)), np.square(A @ B.T)
        axes = _kernels.products.Kept(B.astype(working), frame)
        form = _kernels.products.Quadratic(axes, along, 1, -1e300)
        assert_array_equal(form.write(array, out, True, 0, len(A))[1], squares.sum(axis=0))
        assert_array_equal(out, squares @ (along - 1) + np.square(A).sum(axis=1))
