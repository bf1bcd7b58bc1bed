"""Scores and residuals of users' sparse rows, along fixed axes.

Laying the axes out costs more than multiplying a few thousand rows, so it is kept between calls.
It depends on which columns are centred as dense, and those seldom change.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcacore import _kernels, _pool
from pcacore._linalg import products
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import SCALE, centre_of
from pcacore._linalg.sparse import column_factors, panel_width
from pcacore._linalg.sparse_costs import row_cost
from pcacore._types import Array, Doubles

# A column with this share of its direction inside the subspace would cancel in most rows.
_DOMINANT_SHARE = 0.5
# Finding a range of rows in a column is cheap beside this many of its entries.
_LEAST_RUN = 64


class _Table:
    """Vectors laid out to multiply sparse rows in `frame`, leaving out the columns `full`."""

    def __init__(self, vectors: Array, frame: Doubles | None, full: Array) -> None:
        self.full, self._working = full, vectors.dtype.char
        spacious = np.zeros(vectors.size + panel_width(self._working), vectors.dtype)
        self._bytes = spacious.view(np.uint8)
        self._table = table = spacious[: vectors.size].reshape(vectors.T.shape)
        table[:], self._base = vectors.T, np.zeros(len(vectors))
        if frame is not None:
            scales, shifts = column_factors(frame, full)
            table *= scales[:, None]
            self._base -= products.inner(vectors, shifts[None])[:, 0]

    def multiply(self, out: Array, rows: Compressed, base: Doubles | float = 0.0) -> None:
        """Set `out`, which is contiguous, to `base` plus each row's products with the vectors."""
        base, kernels = self._base + base, _kernels.sparse
        cost = row_cost(rows) * (1 + len(base) / panel_width(self._working)) / 2
        if rows.by_rows:
            job = rows.lines, self._working, self._bytes, base, out.view(np.uint8)
            _pool.map_ranges(partial(kernels.project, *job), len(rows), cost, unit=16)
            return
        sums = out if out.dtype == np.float64 else np.empty(out.shape)
        sums[:] = base
        # Every range of rows visits every column, so short columns get one for each thread.
        unit = -(-len(rows) // max(_pool.thread_count(), int(rows.line_entries) // _LEAST_RUN))
        work = partial(kernels.project_across, rows.lines, self._table, sums)
        _pool.map_ranges(work, len(rows), cost, unit)
        if sums is not out:
            out[:] = sums


def _centred(matrix: Compressed, frame: Doubles, columns: Array) -> Doubles:
    block = np.empty((len(matrix), len(columns)))
    products.read_in(matrix.dense_columns(columns), frame.take(columns, axis=1)).read(0, block)
    return block


class SparseProjection:
    """Multiplies rows, read in `frame` if there is one, by `vectors`, and in their precision."""

    def __init__(self, vectors: Array, frame: Array | None) -> None:
        self._vectors = vectors
        self._frame = None if frame is None else frame.astype(np.float64, copy=False)
        self._kept: _Table | None = None

    def score(self, out: Array, matrix: Compressed, far: Array, base: Doubles | float) -> None:
        """Set `out` to `base` plus the rows' scores. The columns `far` are centred as dense."""
        vectors, frame, table = self._vectors, self._frame, self._kept
        full = far[:0] if frame is None else matrix.filled_among(far)
        if table is None or not np.array_equal(table.full, full):
            table = self._kept = _Table(vectors, frame, full)
        table.multiply(out, matrix, base)
        if frame is not None and len(full):
            dense = products.read_in(matrix.dense_columns(full), frame.take(full, axis=1))
            out += products.multiply(dense, products.read(vectors[:, full]))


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
            self._projection.score(scores, rows, self._far, 0.0)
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
        self._axes = _Table(axes, frame, direct)
        self._skewed = _Table(skewed * rest, frame, direct) if np.any(units != 1) else None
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
