"""SciPy sparse matrices, centred and scaled implicitly."""

from dataclasses import replace
from functools import partial
from math import log

import numpy as np

from pcacore import _kernels, _pool
from pcacore._cached import cached_property
from pcacore._checks import result_type
from pcacore._linalg import products, sparse, sparse_costs
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import (
    MOST_FILLED,
    SCALE,
    far_columns,
    frame_at,
    refuse_too_large,
    safe_scales,
)
from pcacore._linalg.sparse_heavy import WithDenseRows, heavy_rows
from pcacore._machine import require_memory
from pcacore._operands.base import SAFE_SQUARES, USUAL_DECAY, Operand
from pcacore._operands.measure import Measurement
from pcacore._operands.moments import Moments
from pcacore._types import Array, Doubles

# Products are summed before they are scaled, which takes some headroom.
_LARGEST_VALUE = 1e280
# Passes are quickest with the longer side as lines. Turning a matrix that has at most this many
# entries for each of those takes no more memory than the blocks of vectors that it saves.
_MOST_TURNED = 24
_MOMENT_COST = 40.0
_BLOCK_ITEMS = 2**19
_EARLY_RANK, _LATE_RANK = 4, 32

Framed = sparse.FramedSparse | WithDenseRows


class SparseOperand(Operand):
    def __init__(
        self, matrix: Compressed, center: bool, standardize: bool, weights: Doubles | None = None
    ) -> None:
        if matrix.length < matrix.across and matrix.entries <= _MOST_TURNED * matrix.across:
            matrix = matrix.part(0, matrix.across, of_columns=matrix.by_rows)
        self._matrix = matrix
        super().__init__(matrix.shape, result_type(matrix), center, standardize, weights)
        self._full: tuple[Array, Array] | None = None
        self._framed: Framed | None = None

    @property
    def working(self) -> str:
        """Very sparse data is multiplied in float64, though float32's tolerances still do."""
        return "f" if self.single and sparse.suits_float32(self._matrix) else "d"

    def weigh(self, weights: Doubles | None) -> None:
        super().weigh(weights)
        self._heavy, self._light = heavy_rows(self._matrix, weights), weights
        if weights is not None and len(self._heavy):
            self._light = weights.copy()
            self._light[self._heavy] = 0

    def moments(self, with_products: bool) -> Moments:
        moments = self._light_moments()
        if self.weights is not None and len(self._heavy):
            heavy = self._measure(self._heavy_block(), self.weights[self._heavy])
            moments = heavy if moments is None else heavy.merged(moments)
        assert moments is not None
        if not with_products:
            return moments
        return replace(moments, products=self._in(moments.frame).square(False, at_mean=True))

    def _measure(self, block: Array, weights: Doubles | None) -> Moments:
        roots, count = (None, len(block)) if weights is None else (np.sqrt(weights), weights.sum())
        return Measurement(block, roots, count, self.standardize, False).moments(False)

    @property
    def _light_count(self) -> float:
        return self.count if self._light is None else float(self._light.sum())

    def _light_moments(self) -> Moments | None:
        """Measure all but the heavy rows, and take out the columns that they nearly fill."""
        count, frame = self._light_count, frame_at(0, self.shape[1])
        if not count:
            self._matrix.refuse_non_finite()
            self._full = self._take_out(np.empty(0, np.intp))
            return None
        with np.errstate(all="ignore"):
            filled, sums, squares = self._sums(frame[SCALE])
            least, most = SAFE_SQUARES[False]
            means = squares[filled > 0] / count
            if not (np.isfinite(squares).all() and ((least < means) & (means < most)).all()):
                frame[SCALE] = self._safe_scales()
                filled, sums, squares = self._sums(frame[SCALE])
            _kernels.products.centre_frame(frame, sums, count)
            squares -= sums * sums / count
        full, block = self._full = self._take_out(np.flatnonzero(filled > MOST_FILLED * count))
        if len(full):
            exact = self._measure(block, self._light)
            frame[:, full], squares[full] = exact.frame, exact.squares
        return Moments(count, frame, squares)

    def _sums(self, scales: Doubles) -> Doubles:
        """Return each column's weight of non-zeros, sum and sum of squares, in the light rows."""
        matrix = self._matrix
        weights = self._light
        add = partial(_kernels.sparse.add_moments, matrix.lines, matrix.by_rows, weights, scales)
        cost = _MOMENT_COST * (matrix.line_entries + 1)
        return _pool.sum_ranges(add, matrix.length, cost, (self.shape[1], 3)).T.copy()

    def _safe_scales(self) -> Doubles:
        self._matrix.refuse_non_finite()
        magnitudes = abs(self._matrix.matrix.astype(np.float64))
        if self._light is not None:
            magnitudes = magnitudes[self._light > 0]
        reach = magnitudes.max(axis=0).toarray().ravel()
        refuse_too_large(reach, _LARGEST_VALUE)
        return safe_scales(reach)

    def _take_out(self, full: Array) -> tuple[Array, Array]:
        size = len(full) * len(self._matrix) * self._matrix.dtype.itemsize
        require_memory(size, f"centring the {len(full)} columns of X that are nearly full")
        return full, self._matrix.dense_columns(full)

    def _heavy_block(self) -> Array:
        block: Array = self._matrix.matrix[self._heavy].toarray()
        return block

    def _in(self, frame: Doubles) -> Framed:
        assert self._full is not None
        if self.roots is None or self._light is None or not len(self._heavy):
            return sparse.FramedSparse(self._matrix, frame, self.roots, *self._full)
        light = sparse.FramedSparse(self._matrix, frame, np.sqrt(self._light), *self._full)
        dense = np.empty((len(self._heavy), self.shape[1]))
        products.read_in(self._heavy_block(), frame, roots=self.roots[self._heavy]).read(0, dense)
        return WithDenseRows(light, self._heavy, dense)

    def _in_frame(self) -> Framed:
        if self._framed is None:
            columns = self.columns
            if self._full is None:  # a part of a larger matrix, which was measured as a whole
                far = far_columns(columns.frame, columns.deviations)
                if len(far):
                    filled = self._sums(np.zeros(self.shape[1]))[0]
                    far = far[filled[far] > MOST_FILLED * self._light_count]
                self._full = self._take_out(far)
            self._framed = self._in(columns.frame)
        return self._framed

    def square(self, transposed: bool) -> Doubles:
        framed = self._in_frame()
        self.single, self.cancelled = False, framed.cancelled
        return framed.square(transposed, self.center)

    def times(self, vectors: Doubles, transposed: bool) -> Doubles:
        return self._in_frame().times(vectors, transposed, self.working)

    def normal(self, vectors: Doubles, transposed: bool) -> Doubles:
        self.cancelled = 0.0
        return self._in_frame().normal(vectors, transposed, self.working)

    def projected_square(self, vectors: Doubles, transposed: bool) -> Doubles:
        count, size = vectors.shape
        total = np.zeros((count, count))
        for piece in self._in_frame().pieces(transposed, max(size, _BLOCK_ITEMS // count)):
            total += products.square(products.read(piece.times(vectors, transposed, "d")))[0]
        return total

    def square_cost(self, transposed: bool) -> float:
        return sparse_costs.square_cost(self._matrix, transposed)

    def normal_cost(self, count: int) -> float:
        panels = -(-count // sparse.panel_width(self.working))
        return 2 * panels * sparse_costs.pass_cost(self._matrix)

    def decay(self) -> float:
        return self._variance_decay

    @cached_property
    def _variance_decay(self) -> float:
        """Sparse columns seldom overlap, so the eigenvalues fall much as their variances do."""
        spreads = np.sort(self.columns.deviations * self.columns.frame[SCALE])[::-1]
        if len(spreads) < _LATE_RANK or not spreads[_LATE_RANK - 1]:
            return USUAL_DECAY
        fall = spreads[_EARLY_RANK - 1] / spreads[_LATE_RANK - 1]
        return min(2 * log(fall, _LATE_RANK / _EARLY_RANK), USUAL_DECAY)
