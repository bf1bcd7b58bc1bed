"""Dense arrays of any real dtype and layout, in memory or mapped."""

from __future__ import annotations

from functools import cached_property
from math import log
from typing import TYPE_CHECKING

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT32, FLOAT64, refuse_non_finite, result_type
from pcacore._linalg import products
from pcacore._linalg.basis import lengths
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._operands import exact
from pcacore._operands.base import USUAL_DECAY, Columns, Operand
from pcacore._operands.frame import ORIGIN, SCALE, centre_of, frame_at, in_float32
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from pcacore._kernels.products import Reader

# Narrower data is bound by memory, so float32 products would risk a second pass for little.
_NARROWEST_IN_FLOAT32 = 48
# A mean within this many standard deviations of zero may be subtracted after multiplying.
_MOST_LATE_CENTRING = 4
_SMALLEST_WORTH_A_GUESS = 200
_MOST_SAMPLE_ROWS = 256
_BLOCK_ITEMS = 2**19


class DenseOperand(Operand):
    def __init__(self, array: Array, center: bool, standardize: bool) -> None:
        super().__init__(array.shape, result_type(array), center, standardize)
        self._array = array
        self.single = self.dtype == FLOAT32 and min(array.shape) >= _NARROWEST_IN_FLOAT32

    def square(self, transposed: bool) -> Doubles:
        self.cancelled = 0.0
        if self._is_exact(transposed):
            return exact.gram(self._array, self.center) if transposed else self._byte_covariance()
        if transposed or self.standardize or self._columns is not None:
            return products.square(self._reader(not transposed))[0]
        return self._covariance_and_moments()

    def times(self, vectors: Doubles, transposed: bool) -> Doubles:
        reader = self._reader(transposed)
        return products.multiply(products.read(vectors, reader.working_type), reader)

    def normal(self, vectors: Doubles, transposed: bool) -> Doubles:
        mean = None if self._careful else self._small_mean
        if mean is None:
            return products.normal(self._reader(transposed), vectors)
        # Unconverted float64 needs no copy on its way to the tiles, which nearly halves a pass.
        raw, n = products.read(self._array, transpose=transposed), self.shape[0]
        self.cancelled = n * float(np.square(mean).sum())
        if not transposed:
            result = products.normal(raw, vectors)
            products.subtract_combination(result, n * products.inner(vectors, mean), mean)
        elif self.center:
            result = products.normal(raw, vectors - vectors.mean(axis=1, keepdims=True))
            result -= result.mean(axis=1, keepdims=True)
        else:
            result = products.normal(raw, vectors)
        return result

    @cached_property
    def _small_mean(self) -> Doubles | None:
        """The mean as one row, if C is just the array less a mean that is not far from zero."""
        columns = self.columns
        if self._array.dtype != FLOAT64 or self.standardize or columns.unit != 1:
            return None
        mean = centre_of(columns.frame)[None]
        reach = _MOST_LATE_CENTRING * (columns.total / self.shape[0]) ** 0.5
        return mean if np.abs(mean).max() <= reach and lengths(mean)[0] <= reach else None

    def projected_square(self, vectors: Doubles, transposed: bool) -> Doubles:
        frame, count = self.columns.frame, len(vectors)
        length = self.shape[transposed]
        total = np.zeros((count, count))
        for start, stop in _pool.split(0, length, 1 + length // max(count, _BLOCK_ITEMS // count)):
            if transposed:
                block, block_frame = self._array[:, start:stop], frame[:, start:stop].copy()
            else:
                block, block_frame = self._array[start:stop], frame
            reader = _kernels.products.Reader(block, block_frame, "d", transposed)
            scores = products.multiply(reader, products.read(vectors))
            total += products.square(products.read(scores, transpose=True))[0]
        return total

    def square_cost(self, transposed: bool) -> float:
        size, depth = self.shape if transposed else self.shape[::-1]
        working = "b" if self._is_exact(transposed) else self._working
        return products.square_cost(size, depth, working)

    def normal_cost(self, count: int) -> float:
        return products.normal_cost(*self.shape, count, self._working)

    def decay(self) -> float:
        return self._sampled_decay if min(self.shape) >= _SMALLEST_WORTH_A_GUESS else USUAL_DECAY

    @cached_property
    def _sampled_decay(self) -> float:
        sample = self._array[:: self.shape[0] // 24][:24]
        with np.errstate(all="ignore"):
            frame = frame_at(sample[0], self.shape[1])
            gram = products.square(_kernels.products.Reader(sample, frame))[0]
            gram -= gram.mean(axis=0)
            gram -= gram.mean(axis=1, keepdims=True)
        if not gram.trace() < 1e300:
            return USUAL_DECAY
        values = all_eigenpairs(gram)[0]
        if not values[11] > 1e-14 * values[0]:
            return USUAL_DECAY
        if values[0] < 1.7 * values[11]:
            return 0.0  # not even the first stands out from noise
        # The first often stand alone, and say nothing of the rest. A sample flattens the slope.
        return max(USUAL_DECAY, log(values[2] / values[11]) / log(4))

    def dense(self) -> Doubles:
        matrix = np.empty(self.shape)
        _kernels.products.Reader(self._array, self.columns.frame).read(0, matrix)
        return matrix

    @property
    def _working(self) -> str:
        return "f" if self.single else "d"

    def _is_exact(self, transposed: bool) -> bool:
        """Bytes multiply exactly, unless each term of the sum needs a scale of its own."""
        return self._array.itemsize == 1 and not (transposed and self.standardize)

    def _reader(self, transposed: bool, frame: Doubles | None = None) -> Reader:
        frame = self.columns.frame if frame is None else frame
        narrowed = in_float32(frame) if self.single else frame
        return _kernels.products.Reader(self._array, narrowed, self._working, transposed)

    def _covariance_and_moments(self) -> Doubles:
        """Take CᵀC about a provisional origin and correct it, so that one pass gives both."""
        matrix = sums = np.empty(0)

        def measure(frame: Doubles) -> Doubles:
            nonlocal matrix, sums
            matrix, sums = products.square(self._reader(True, frame))
            return np.array([sums, matrix.diagonal()])

        self._columns = self._settle(measure)
        if self.center:
            _kernels.products.subtract_outer(matrix, sums, sums / (2 * self.shape[0]))
        return matrix

    def _byte_covariance(self) -> Doubles:
        n, d = self.shape
        matrix, origin, sums = exact.second_moments(self._array, self.center)
        if self.standardize and not self.center:
            frame = self.columns.frame
        else:
            frame, spread = frame_at(origin, d), matrix.diagonal()
            if self.center:
                _kernels.products.subtract_outer(matrix, sums, sums / (2 * n))
                _kernels.products.centre_frame(frame, sums, n)
            self._columns = (
                self._standardized(frame, spread)
                if self.standardize
                else Columns(frame, float(spread.sum()))
            )
        if self.standardize:
            matrix *= frame[SCALE]
            matrix *= frame[SCALE, :, None]
        return matrix

    def _first_frame(self) -> Doubles:
        n, d = self.shape
        frame = frame_at(self._array[0], d)
        if n >= 32:
            sample = self._array[:: max(8, n // _MOST_SAMPLE_ROWS)]
            sums = products.moments(_kernels.products.Reader(sample, frame))[0]
            frame[ORIGIN] += sums / len(sample)
        return frame

    def _moments(self, frame: Doubles) -> Doubles:
        return products.moments(_kernels.products.Reader(self._array, frame))

    def _extremes(self) -> tuple[Doubles, Doubles]:
        n, d = self.shape
        least, greatest = np.full(d, np.inf), np.full(d, -np.inf)
        for start, stop in _pool.steps(0, n, 100 * d):
            least = np.minimum(least, self._array[start:stop].min(axis=0).astype(np.float64))
            greatest = np.maximum(greatest, self._array[start:stop].max(axis=0).astype(np.float64))
            if not np.isfinite(greatest - least).all():
                refuse_non_finite(self._array, "X")
        return least, greatest
