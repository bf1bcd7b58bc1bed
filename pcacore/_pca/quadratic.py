"""Weighted sums of each row's squared scores and squared residual.

Errors, distances and densities are all of this form. A dense row's residual is its square less
its scores', in the same pass, and is formed directly only where that difference would cancel.
"""

from typing import Any

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT32, FLOAT64
from pcacore._linalg import products
from pcacore._operands.local import Local
from pcacore._pca.residuals import LEAST_RESIDUAL, Residuals, Split
from pcacore._pca.subspace import Subspace
from pcacore._types import Doubles

# By the dtype of the axes, which are orthonormal only to its precision.
_LEAST_SHARE = {FLOAT32: 1e-2, FLOAT64: LEAST_RESIDUAL}
_REDONE_ITEMS = 2**20


class Quadratic:
    """It works in `dtype` where it can. Typical rows leave `usual_share` of their square."""

    def __init__(self, subspace: Subspace, dtype: np.dtype[Any], usual_share: float) -> None:
        self._subspace, self._least_share = subspace, _LEAST_SHARE[subspace.axes.dtype]
        self._cancels = usual_share < self._least_share
        axes, self._frame = subspace.working_copies(dtype)
        self._working, self._packed = axes.dtype.char, products.KeptPacked(axes)

    def __call__(
        self, data: Local, along: Doubles, across: float, by_axis: Doubles | None = None
    ) -> Doubles:
        """Return Σ along·score² + across·residual², and add the scores' squares to `by_axis`."""
        if not isinstance(data, np.ndarray) or (across and self._cancels):
            return self._directly(data, along, across, by_axis)
        reader = _kernels.products.Reader(data, self._frame, self._working)
        out, packed = np.empty(len(data)), self._packed()

        job = reader, packed, along, across, self._least_share, out

        def work(start: int, stop: int) -> tuple[int, Doubles | None]:
            sums = None if by_axis is None else np.zeros(len(along))
            return _kernels.products.quadratic(*job, start, stop, sums), sums

        left_out = 0
        for count, sums in _pool.map_ranges(
            work, len(out), products.row_cost(reader, len(along)), 8
        ):
            left_out += count
            if by_axis is not None and sums is not None:
                by_axis += sums
        if left_out:
            unsure = np.flatnonzero(np.isnan(out))
            parts = 1 + left_out * data.shape[1] // _REDONE_ITEMS
            for start, stop in _pool.split(0, left_out, parts):
                rows = unsure[start:stop]
                try:
                    out[rows] = self._directly(data[rows], along, across, by_axis)
                except ValueError:
                    self._directly(data, along, across, None)  # to count rows as the caller does
                    raise
        return out

    def _directly(
        self, data: Local, along: Doubles, across: float, by_axis: Doubles | None
    ) -> Doubles:
        def work(split: Split) -> tuple[Doubles, Doubles]:
            squares = np.square(split.scores)
            values = np.einsum("ij,j->i", squares, along) + across * split.squares
            return values, squares.sum(axis=0)

        values, sums = zip(
            *Residuals(self._subspace, float(across > 0)).map(data, work), strict=True
        )
        if by_axis is not None:
            by_axis += np.sum(sums, axis=0)
        return np.concatenate(values)
