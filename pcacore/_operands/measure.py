"""The moments of a dense array, taken about a provisional origin and then moved to the mean."""

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import refuse_non_finite
from pcacore._linalg import products
from pcacore._linalg.frame import ORIGIN, SCALE, frame_at, reciprocal_power_of_two, refuse_too_large
from pcacore._operands.base import SAFE_SQUARES
from pcacore._operands.moments import Moments
from pcacore._types import Array, Doubles

# Centring about a provisional origin may cancel this factor of a sum of squares, and no more.
_MOST_CANCELLATION = 8
_MOST_COLUMN_CANCELLATION = 64
# A constant with more digits than a float64 takes three to cancel, and three more after rescaling.
_MOST_PASSES = 8
_MOST_SAMPLE_ROWS = 256


class Measurement:
    """`roots` are the square roots of the rows' weights, which sum to `count`.

    With `each`, every column is accurate relative to itself, and not only to the largest.
    `single` asks for products in float32, and is cleared if the data does not suit them.
    """

    def __init__(
        self, array: Array, roots: Doubles | None, count: float, each: bool, single: bool
    ) -> None:
        self._array, self._roots, self._count, self._each = array, roots, count, each
        self.single = single

    def moments(self, with_products: bool) -> Moments:
        # The squaring pass sums its rows too, but only in its own precision.
        at_once = with_products and not (self._each and self.single)
        if self._roots is not None and self._array.dtype.kind == "f" and not self._roots.all():
            self._check_every_row()
        with np.errstate(all="ignore"):
            frame, spread, matrix, sums = self._settle(at_once)
        if matrix is not None:
            _kernels.products.subtract_outer(matrix, sums, sums / (2 * self._count))
        elif with_products:
            matrix = self._square(frame)[0]
        return Moments(self._count, frame, spread, matrix)

    def _check_every_row(self) -> None:
        """Rows of no weight are read as zeros, whatever they hold."""
        if not np.isfinite(products.moments(products.read(self._array))[0]).all():
            refuse_non_finite(self._array, "X")

    def _square(self, frame: Doubles) -> tuple[Doubles, Doubles]:
        working = "f" if self.single else "d"
        return products.square(products.read_in(self._array, frame, working, True, self._roots))

    def _settle(self, squaring: bool) -> tuple[Doubles, Doubles, Doubles | None, Doubles]:
        """Return the frame at the mean, the squares about it, and the last pass's own results.

        One pass nearly always does it. Another follows if the first frame was far from the
        mean, or the data is too large or small to square.
        """
        frame, matrix, rescaled = self._first_frame(), None, False
        for _ in range(_MOST_PASSES):
            if squaring:
                matrix, sums = self._square(frame)
                squares = matrix.diagonal()
            else:
                sums, squares = self._sums(frame, slice(None))
            if not rescaled and not self._in_range(squares):
                self.single, rescaled = False, True
                frame = self._rescaled_frame()
                continue
            spread = squares - sums * sums / self._count
            _kernels.products.centre_frame(frame, sums, self._count)
            if self._is_accurate(squares, spread):
                break
        return frame, spread, matrix, sums

    def _sums(self, frame: Doubles, rows: slice) -> Doubles:
        roots = None if self._roots is None else np.ascontiguousarray(self._roots[rows])
        return products.moments(products.read_in(self._array[rows], frame, roots=roots))

    def _frame_at_a_row(self) -> Doubles:
        heaviest = 0 if self._roots is None else self._roots.argmax()
        return frame_at(self._array[heaviest], self._array.shape[1])

    def _first_frame(self) -> Doubles:
        """Return an unscaled frame near the mean, whose origin is a constant column's value."""
        n, frame = len(self._array), self._frame_at_a_row()
        if n >= 32:
            rows = slice(None, None, max(8, n // _MOST_SAMPLE_ROWS))
            count = len(range(n)[rows]) if self._roots is None else np.sum(self._roots[rows] ** 2)
            frame[ORIGIN] += self._sums(frame, rows)[0] / (count or 1)
        return frame

    def _in_range(self, squares: Doubles) -> bool:
        least, most = SAFE_SQUARES[self.single]
        smallest = largest = squares.max()
        if self._each:
            # Zero is a constant column, or an underflow if the data can be that small.
            may_underflow = self._array.dtype.kind == "f" and self._array.itemsize > 4
            smallest = squares.min(initial=self._count, where=may_underflow or squares > 0)
        return bool(least < smallest / self._count and largest / self._count < most)

    def _is_accurate(self, squares: Doubles, spread: Doubles) -> bool:
        if self._each:
            return bool((squares <= _MOST_COLUMN_CANCELLATION * spread).all())
        return bool(squares.sum() <= _MOST_CANCELLATION * spread.sum())

    def _rescaled_frame(self) -> Doubles:
        least, greatest = self._extremes()
        reach = greatest - least
        refuse_too_large(reach)
        frame = self._frame_at_a_row()
        frame[SCALE] = reciprocal_power_of_two(reach if self._each else reach.max())
        return frame

    def _extremes(self) -> tuple[Doubles, Doubles]:
        """Return each column's least and greatest value. Raise if any value is not finite."""
        n, d = self._array.shape
        least, greatest = np.full(d, np.inf), np.full(d, -np.inf)
        for start, stop in _pool.split(0, n, 1 + n * d / 2**20):
            rows = self._array[start:stop]
            if rows.dtype.kind == "f" and not np.isfinite(rows).all():
                refuse_non_finite(self._array, "X")
            if self._roots is not None:
                rows = rows[self._roots[start:stop] > 0]
            if len(rows):
                least = np.minimum(least, rows.min(axis=0).astype(np.float64))
                greatest = np.maximum(greatest, rows.max(axis=0).astype(np.float64))
        return least, greatest
