"""Scores of users' sparse rows, along fixed axes.

Laying the axes out costs more than multiplying a few thousand rows, so it is kept between calls.
It depends on which columns are centred as dense, and those seldom change.
"""

from functools import partial

import numpy as np

from pcacore import _kernels, _pool
from pcacore._linalg import products
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.sparse import column_factors, panel_width
from pcacore._linalg.sparse_costs import row_cost
from pcacore._types import Array, Doubles

# Finding a range of rows in a column is cheap beside this many of its entries.
_LEAST_RUN = 16


class Table:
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


class SparseProjection:
    """Maps rows, read in `frame` if there is one, to `base` plus their products with `vectors`."""

    def __init__(self, vectors: Array, frame: Array | None, base: Doubles | float = 0.0) -> None:
        self._vectors, self._base = vectors, base
        self._frame = None if frame is None else frame.astype(np.float64, copy=False)
        self._kept: Table | None = None

    def score(self, out: Array, matrix: Compressed, far: Array) -> bool:
        """Fill `out`, and return whether it is finite. The columns `far` are centred as dense."""
        vectors, frame, table = self._vectors, self._frame, self._kept
        if frame is None:
            table = self._kept = table or Table(vectors, None, far[:0], self._base)
            return table.multiply(out, matrix)
        full = matrix.filled_among(far)
        with np.errstate(over="ignore", invalid="ignore"):
            if table is None or not np.array_equal(table.full, full):
                table = self._kept = Table(vectors, frame, full, self._base)
            finite = table.multiply(out, matrix)
            if not len(full):
                return finite
            dense = products.read_in(matrix.dense_columns(full), frame.take(full, axis=1))
            out += products.multiply(dense, products.read(vectors[:, full]))
        return bool(np.isfinite(out).all())
