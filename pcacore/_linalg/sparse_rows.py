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
_LEAST_RUN = 16


class _Table:
    """Vectors laid out to multiply sparse rows in `frame`, leaving out the columns `full`."""

    def __init__(
        self, vectors: Array, frame: Doubles | None, full: Array, base: Doubles | float = 0.0
    ) -> None:
        self.full, self._working = full, vectors.dtype.char
        spacious = np.zeros(vectors.size + panel_width(self._working), vectors.dtype)
        table, self._bytes = spacious[: vectors.size].reshape(vectors.T.shape), spacious.view("B")
        table[:], self._base = vectors.T, np.zeros(len(vectors)) + base
        self._passes = (1 + len(vectors) / panel_width(self._working)) / 2
        if frame is not None:
            scales, shifts = column_factors(frame, full)
            table *= scales[:, None]
            self._base -= products.inner(vectors, shifts[None])[:, 0]

    def multiply(self, out: Array, rows: Compressed) -> bool:
        """Set `out`, which is contiguous, to the base plus the products. Return if it is finite."""
        job = rows.lines, rows.by_rows, self._working, self._bytes, self._base, out.view("B")
        work, n = partial(_kernels.sparse.project, *job), len(out)
        # Every range of rows searches every column, so short columns allow few ranges.
        unit = 16 if rows.by_rows else -(-n // max(2, int(rows.line_entries) // _LEAST_RUN))
        return all(_pool.map_ranges(work, n, row_cost(rows) * self._passes, unit))


def _centred(matrix: Compressed, frame: Doubles, columns: Array) -> Doubles:
    block = np.empty((len(matrix), len(columns)))
    products.read_in(matrix.dense_columns(columns), frame.take(columns, axis=1)).read(0, block)
    return block


class SparseProjection:
    """Maps rows, read in `frame` if there is one, to `base` plus their products with `vectors`."""

    def __init__(self, vectors: Array, frame: Array | None, base: Doubles | float = 0.0) -> None:
        self._vectors, self._base = vectors, base
        self._frame = None if frame is None else frame.astype(np.float64, copy=False)
        self._kept: _Table | None = None

    def score(self, out: Array, matrix: Compressed, far: Array) -> bool:
        """Fill `out`, and return whether it is finite. The columns `far` are centred as dense."""
        vectors, frame, table = self._vectors, self._frame, self._kept
        if frame is None:
            table = self._kept = table or _Table(vectors, None, far[:0], self._base)
            return table.multiply(out, matrix)
        full = matrix.filled_among(far)
        with np.errstate(over="ignore", invalid="ignore"):
            if table is None or not np.array_equal(table.full, full):
                table = self._kept = _Table(vectors, frame, full, self._base)
            table.multiply(out, matrix)
            if len(full):
                dense = products.read_in(matrix.dense_columns(full), frame.take(full, axis=1))
                out += products.multiply(dense, products.read(vectors[:, full]))
        return bool(np.isfinite(out).all())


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
