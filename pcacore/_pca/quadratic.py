"""Weighted sums of each row's squared scores and squared residual.

Errors, distances and densities are all of this form. A dense row's residual is its square less
its scores', in the same pass, and is formed directly only where that difference would cancel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pcacore import _kernels, _pool
from pcacore._cached import cached_property
from pcacore._checks import FLOAT32
from pcacore._linalg import products
from pcacore._machine import require_memory
from pcacore._operands.local import Local
from pcacore._pca.residuals import LEAST_RESIDUAL, Residuals, Split
from pcacore._pca.subspace import Subspace
from pcacore._types import Array, Doubles

# The least share of a row's square that a difference may be: in float32 arithmetic, and in
# float64 arithmetic for a float32 result.
_LEAST_SINGLE_SHARE, _LEAST_WIDENED_SHARE = 1e-2, 1e-8
# With fewer axes left out, many rows lie too near the subspace for float32.
_LEAST_SINGLE_LEFT_OUT = 16
# Axes that may be added to complete the basis: at no cost to speak of, and at most.
_FREE_SPARE, _MOST_SPARE = 3, 64
_REDONE_ITEMS = 2**20


class Quadratic:
    """Σ along·score² + across·residual², accurate to `dtype`.

    Typical rows leave `usual_share` of their square. Unless `may_narrow`, it works in float64.
    """

    def __init__(
        self,
        subspace: Subspace,
        along: Doubles,
        across: float,
        dtype: np.dtype[Any],
        usual_share: float,
        may_narrow: bool,
    ) -> None:
        self._subspace, self._along, self._across = subspace, along, across
        count, width = subspace.axes.shape
        roomy = usual_share > 3 * _LEAST_SINGLE_SHARE and width - count >= _LEAST_SINGLE_LEFT_OUT
        single = may_narrow and (roomy or not across) and subspace.works_in_single(dtype)
        self._least_share = _least_share(single, subspace.axes.dtype, dtype)
        self._cancels = bool(across) and usual_share < self._least_share
        # The residual is a sum, not a difference, along axes that complete the basis.
        most_spare = min(count + 16, _MOST_SPARE) if self._cancels else _FREE_SPARE
        completes = bool(across) and not single and width - count <= most_spare
        self._cancels &= not completes
        self._size, self._single = width if completes else count, single
        self._row_cost = products.row_cost(width, self._size, "f" if single else "d")

    @cached_property
    def _write(self) -> Callable[..., tuple[int, Doubles]]:
        along, across, size = self._along, self._across, self._size
        axes = self._subspace.kept_axes(self._single, size if across and not self._single else None)
        if size == self._subspace.axes.shape[1]:
            along, across = np.append(along, np.full(size - len(along), across)), 0.0
        return _kernels.products.Quadratic(axes, along, across, self._least_share).write

    def __call__(self, data: Local, by_axis: Doubles | None = None) -> Doubles:
        """Return the sum for each row, and add the scores' squares to `by_axis`."""
        require_room(data)
        if self._cancels or not isinstance(data, np.ndarray):
            return self._directly(data, by_axis)
        out, left_out = np.empty(len(data)), 0
        work = partial(self._write, data, out, by_axis is not None)
        for count, sums in _pool.map_ranges(work, len(out), self._row_cost, 8):
            left_out += count
            if by_axis is not None:
                by_axis += sums[: len(by_axis)]
        if left_out:
            self._redo(data, out, by_axis)
        return out

    def _redo(self, array: Array, out: Doubles, by_axis: Doubles | None) -> None:
        unsure = np.flatnonzero(np.isnan(out))
        parts = 1 + len(unsure) * array.shape[1] // _REDONE_ITEMS
        for start, stop in _pool.split(0, len(unsure), parts):
            rows = unsure[start:stop]
            try:
                out[rows] = self._directly(array[rows], by_axis)
            except ValueError:
                self._directly(array, None)  # to count rows as the caller does
                raise

    def _directly(self, data: Local, by_axis: Doubles | None) -> Doubles:
        def work(split: Split) -> tuple[Doubles, Doubles]:
            squares = np.square(split.scores)
            values = np.einsum("ij,j->i", squares, self._along) + self._across * split.squares
            return values, squares.sum(axis=0)

        residuals = Residuals(self._subspace, float(self._across > 0))
        values, sums = zip(*residuals.map(data, work), strict=True)
        if by_axis is not None:
            by_axis += np.sum(sums, axis=0)
        return np.concatenate(values)


def _least_share(single: bool, stored: np.dtype[Any], result: np.dtype[Any]) -> float:
    if single or (stored == FLOAT32 and result != FLOAT32):
        return _LEAST_SINGLE_SHARE
    return _LEAST_WIDENED_SHARE if result == FLOAT32 else LEAST_RESIDUAL


def require_room(data: Local) -> None:
    require_memory(8 * len(data), "a number for each row", "Pass fewer rows at a time.")
