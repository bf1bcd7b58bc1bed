"""Dense arrays of any real dtype and layout, in memory or mapped."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

import numpy as np

from pcacore import _kernels, _pool
from pcacore._cached import cached_property
from pcacore._checks import FLOAT64, result_type
from pcacore._linalg import products
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._linalg.frame import centre_of, frame_at, is_near_zero
from pcacore._operands import exact
from pcacore._operands.base import USUAL_DECAY, Operand
from pcacore._operands.measure import Measurement
from pcacore._operands.moments import Moments
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from pcacore._kernels.products import Reader

# A mean within this many standard deviations of zero may be subtracted after multiplying.
_MOST_LATE_CENTRING = 4
_SHORTEST_WORTH_A_GUESS, _LEAST_WORTH_A_GUESS = 100, 3e7
_BLOCK_ITEMS = 2**19


class DenseOperand(Operand):
    def __init__(
        self, array: Array, center: bool, standardize: bool, weights: Doubles | None = None
    ) -> None:
        super().__init__(array.shape, result_type(array), center, standardize, weights)
        self._array = array

    def moments(self, with_products: bool) -> Moments:
        if with_products and self._is_exact(False):
            return exact.moments(self._array)
        measurement = Measurement(
            self._array, self.roots, self.count, self.standardize, self.single
        )
        moments = measurement.moments(with_products)
        self.single = measurement.single
        return moments

    def square(self, transposed: bool) -> Doubles:
        self.cancelled, is_exact = 0.0, self._is_exact(transposed)
        if transposed and is_exact:
            return exact.gram(self._array, self.center)
        if not transposed and (is_exact or self._columns is None):
            return self._square_and_measure()
        return products.square(self._reader(not transposed))[0]

    def times(self, vectors: Doubles, transposed: bool) -> Doubles:
        reader = self._reader(transposed)
        return products.multiply(products.read(vectors, reader.working_type), reader)

    def normal(self, vectors: Doubles, transposed: bool) -> Doubles:
        mean = None if self.careful else self._small_mean
        if mean is None:
            return products.normal(self._reader(transposed), vectors)
        # Unconverted float64 needs no copy on its way to the tiles, which nearly halves a pass.
        raw, n = products.read(self._array, transpose=transposed), self.shape[0]
        self.cancelled = n * float(np.square(mean).sum())
        if not transposed:
            result = products.normal(raw, vectors)
            products.subtract_combination(result, n * products.inner(vectors, mean), mean)
        elif self.center:
            result = _centred(products.normal(raw, _centred(vectors.copy())))
        else:
            result = products.normal(raw, vectors)
        return result

    @cached_property
    def _small_mean(self) -> Doubles | None:
        """The mean as one row, if C is just the array less a mean that is not far from zero."""
        columns, plain = self.columns, self.roots is None and not self.standardize
        if self._array.dtype != FLOAT64 or not plain or columns.unit != 1:
            return None
        near = is_near_zero(columns.frame, columns.deviations, _MOST_LATE_CENTRING)
        return centre_of(columns.frame)[None] if near else None

    def projected_square(self, vectors: Doubles, transposed: bool) -> Doubles:
        count, length = len(vectors), self.shape[transposed]
        total = np.zeros((count, count))
        for start, stop in _pool.split(0, length, 1 + length // max(count, _BLOCK_ITEMS // count)):
            block, frame, roots = self._array, self.columns.frame, self.roots
            if transposed:
                block, frame = block[:, start:stop], frame[:, start:stop].copy()
            else:
                block, roots = block[start:stop], None if roots is None else roots[start:stop]
            reader = products.read_in(block, frame, "d", transposed, roots)
            scores = products.multiply(reader, products.read(vectors))
            total += products.square(products.read(scores, transpose=True))[0]
        return total

    def square_cost(self, transposed: bool) -> float:
        size, depth = self.shape if transposed else self.shape[::-1]
        working = "b" if self._is_exact(transposed) else self.working
        return products.square_cost(size, depth, working)

    def normal_cost(self, count: int) -> float:
        gathered = self._array.itemsize not in map(abs, self._array.strides)
        cost = products.normal_cost(*self.shape, count, self.working)
        return cost + gathered * products.READ_COST * self._array.size

    def decay(self) -> float:
        (n, d), side = self.shape, min(self.shape)
        if side < _SHORTEST_WORTH_A_GUESS or n * d * side < _LEAST_WORTH_A_GUESS:
            return USUAL_DECAY
        return self._sampled_decay

    @cached_property
    def _sampled_decay(self) -> float:
        sample = self._array[:: self.shape[0] // 24][:24]
        with np.errstate(all="ignore"):
            gram = products.square(products.read_in(sample, frame_at(sample[0], self.shape[1])))[0]
            if not gram.trace() < 1e300:
                return USUAL_DECAY
        values = all_eigenpairs(_centred(_centred(gram).T.copy()))[0]
        if not values[11] > 1e-14 * values[0]:
            return USUAL_DECAY
        if values[0] < 1.7 * values[11]:
            return 0.0  # not even the first stands out from noise
        # The first often stand alone, and say nothing of the rest. A sample flattens the slope.
        return max(USUAL_DECAY, log(values[2] / values[11]) / log(4))

    def dense(self) -> Doubles:
        matrix = np.empty(self.shape)
        products.read_in(self._array, self.columns.frame, roots=self.roots).read(0, matrix)
        return matrix

    def _is_exact(self, transposed: bool) -> bool:
        """Bytes multiply exactly, unless each term of the sum needs a scale of its own."""
        unscaled = self.roots is None and not (transposed and self.standardize)
        return self._array.itemsize == 1 and unscaled

    def _reader(self, transposed: bool) -> Reader:
        frame = self.columns.frame  # finding it may change the working type
        return products.read_in(self._array, frame, self.working, transposed, self.roots)


def _centred(rows: Doubles) -> Doubles:
    _kernels.spectral.centre_rows(rows)
    return rows
