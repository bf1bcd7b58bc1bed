"""Residuals of users' sparse rows from fixed axes, without making the rows dense."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcacore import _kernels, _pool
from pcacore._linalg import products
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import SCALE, centre_of
from pcacore._linalg.sparse_costs import row_cost
from pcacore._linalg.sparse_scores import SparseProjection, Table
from pcacore._types import Array, Doubles

# A column with this share of its direction inside the subspace would cancel in most rows.
_DOMINANT_SHARE = 0.5


def _centred(matrix: Compressed, frame: Doubles, columns: Array) -> Doubles:
    block = np.empty((len(matrix), len(columns)))
    products.read_in(matrix.dense_columns(columns), frame.take(columns, axis=1)).read(0, block)
    return block


class Expansion(NamedTuple):
    """Rows' scores, squared residuals, and residuals times the axes.

    The squares are differences of sums as large as `terms`.
    """

    scores: Doubles
    squares: Doubles
    across: Doubles
    terms: Doubles


class SparseResiduals:
    """Expands the square of each residual, which then needs only the stored entries."""

    def __init__(self, axes: Doubles, frame: Doubles, far: Array) -> None:
        self._axes, self._frame, self._far = axes, frame, far
        self._dominant = np.flatnonzero(squared_lengths(axes.T) > _DOMINANT_SHARE)
        self._projection = SparseProjection(axes, frame)
        self._kept: _Layout | None = None

    def expand(self, rows: Compressed, units: Doubles | float) -> Expansion:
        """Measure CSR rows, with each column times its unit. Units of 0 ask only for scores."""
        if not np.any(units):
            scores, nothing = np.empty((len(rows), len(self._axes))), np.zeros(len(rows))
            self._projection.score(scores, rows, self._far)
            return Expansion(scores, nothing, scores[:, :0], nothing)
        direct, kept = np.union1d(rows.filled_among(self._far), self._dominant), self._kept
        if kept is None or not all(map(np.array_equal, kept.key, (direct, units))):
            kept = self._kept = _Layout(self._axes, self._frame, direct, units)
        return kept.expand(rows)


class _Layout:
    """What an expansion needs of the axes. The columns `direct` get their residuals formed."""

    def __init__(
        self, axes: Doubles, frame: Doubles, direct: Array, units: Doubles | float
    ) -> None:
        self.key = direct, units
        self._frame, self._direct, self._direct_axes = frame, direct, axes[:, direct]
        rest = np.ones(axes.shape[1]) * units
        self._direct_units, rest[direct] = rest[direct], 0
        skewed, scales = axes * rest, frame[SCALE] * rest
        self._overlaps = products.inner(skewed, skewed)
        self._axes = Table(axes, frame, direct)
        self._skewed = Table(skewed * rest, frame, direct) if np.any(units != 1) else None
        self._factors = np.column_stack([scales, centre_of(frame) * scales])
        self._mean_square = np.square(self._factors[:, 1]).sum()

    def expand(self, rows: Compressed) -> Expansion:
        n, direct = len(rows), self._direct
        along = scores = np.empty((n, len(self._overlaps)))
        self._axes.multiply(scores, rows)
        if self._skewed is not None:
            self._skewed.multiply(along := np.empty_like(scores), rows)
        if len(direct):
            block = _centred(rows, self._frame, direct)
            scores = scores + products.inner(block, self._direct_axes)
        across = along - products.inner(scores, self._overlaps)

        sums = np.empty((n, 2))
        work = partial(_kernels.sparse.expand_squares, rows.lines, self._factors, sums)
        _pool.map_ranges(work, n, row_cost(rows), unit=4)
        terms = sums[:, 0] + self._mean_square
        squares = terms - 2 * sums[:, 1] - np.einsum("ij,ij->i", scores, along + across)
        if len(direct):
            products.subtract_combination(block, scores, self._direct_axes)
            block *= self._direct_units
            squares += squared_lengths(block)
            across += products.inner(block, self._direct_axes * self._direct_units)
        return Expansion(scores, squares, across, terms)
