"""A fixed affine map, applied to users' rows: one at a time, or millions."""

from functools import partial
from typing import Any

import numpy as np

from pcacore import _kernels, _pool
from pcacore._cached import cached_property
from pcacore._checks import explain_non_finite
from pcacore._linalg import products
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.sparse_scores import SparseProjection
from pcacore._machine import require_memory
from pcacore._types import Array, Doubles


class AffineMap:
    """Maps rows A, read in `frame`, to ``base + A @ matrix`` (or its transpose) as `dtype`.

    `matrix` and `frame` are float32 or float64, and the arithmetic follows them.
    """

    def __init__(
        self,
        matrix: Array,
        transpose: bool,
        frame: Array | None,
        base: Doubles | None,
        dtype: np.dtype[Any],
    ) -> None:
        self._rows = matrix if transpose else matrix.T
        self.row_shape = self._rows.shape[1:]
        self._row_cost = products.row_cost(self._rows.shape[1], len(self._rows), matrix.dtype.char)
        self._most_inline = _pool.most_inline() / self._row_cost
        self._frame, self._dtype = frame, dtype
        self._base = np.zeros(len(self._rows)) if base is None else base
        self._kernel = _kernels.products.Map(matrix, transpose, frame, self._base, dtype)

    def apply(self, array: Array, out: Array | None = None) -> Array:
        """Map each row. Raise, naming the place, if the input or the result is not finite."""
        if out is None and len(array) <= self._most_inline:
            out, finite = self._kernel.apply(array)
        else:
            out = np.empty(self._result_shape(len(array)), self._dtype) if out is None else out
            self._kernel.prepare(len(array))
            work = partial(self._kernel.write, array, out)
            finite = all(_pool.map_ranges(work, len(array), self._row_cost, 8))
        if not finite:
            explain_non_finite(array, out, "X")
        return out

    @cached_property
    def _sparse(self) -> SparseProjection:
        return SparseProjection(self._rows, self._frame, self._base)

    def apply_to_sparse(self, matrix: Compressed, far: Array) -> Array:
        """Map sparse rows. In a frame, the columns `far` are centred as dense."""
        out = np.empty(self._result_shape(len(matrix)), self._dtype)
        if len(out) and not self._sparse.score(out, matrix, far):
            matrix.refuse_non_finite()
            explain_non_finite(matrix, out, "X")
        return out

    def _result_shape(self, count: int) -> tuple[int, int]:
        size = count * len(self._rows) * self._dtype.itemsize
        require_memory(size, "the result", "Pass fewer rows at a time.")
        return count, len(self._rows)
