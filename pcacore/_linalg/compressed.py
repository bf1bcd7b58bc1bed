"""A SciPy sparse matrix that has been checked, and is safe to hand to a kernel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import as_aligned, check_two_axes, non_finite_error
from pcacore._machine import require_memory
from pcacore._types import Array

# A matrix that runs the wrong way is turned in this many slabs, to bound the copy.
_SLABS = 8
# In an emptier column, the missing entries make the results as large as the mean that cancels.
LEAST_FILL = 1 / 16
_CHECK_COST = 6.0


class Compressed:
    """A CSR or CSC matrix with sorted indices and no duplicates. Its lines are rows or columns."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.by_rows: bool = matrix.format == "csr"
        self.shape: tuple[int, int] = matrix.shape
        self.dtype: np.dtype[Any] = matrix.dtype
        self.length: int = self.shape[not self.by_rows]
        self.across: int = self.shape[self.by_rows]
        starts, indices = map(as_aligned, (matrix.indptr, matrix.indices))
        if len(starts) != self.length + 1:
            raise ValueError(f"X is damaged: indptr has {len(starts)} entries for {self.shape}")
        self.lines = _kernels.sparse.Lines(starts, indices, matrix.data, self.across)
        self.entries = int(starts[-1])
        self.line_entries: float = self.entries / max(self.length, 1)

    @classmethod
    def checked(cls, matrix: Any) -> Compressed:
        """Wrap any sparse matrix. Other formats, and unsorted or repeated entries, cost a copy."""
        if matrix.dtype.kind not in "buif":
            raise TypeError(f"X must hold real numbers, not {matrix.dtype}")
        check_two_axes(matrix.shape)
        require_memory(8 * sum(matrix.shape), "a number for each row and column of X")
        found = cls(matrix if matrix.format in ("csr", "csc") else matrix.tocsr())
        cost = _CHECK_COST * (found.line_entries + 4)
        faults = _pool.map_ranges(found.lines.faults, found.length, cost)
        for line, _ in faults:
            if line >= 0:
                place = f"{'row' if found.by_rows else 'column'} {line}"
                raise ValueError(f"X is damaged: {place} points outside the matrix")
        if not any(unsorted for _, unsorted in faults):
            return found
        ordered = found.matrix.copy()
        ordered.sum_duplicates()
        return cls(ordered)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def part(self, start: int, stop: int, of_columns: bool) -> Compressed:
        """Return some rows, or columns, with those as its lines."""
        matrix = self.matrix
        if stop - start < self.shape[of_columns]:
            matrix = matrix[:, start:stop] if of_columns else matrix[start:stop]
        return Compressed(matrix.tocsc() if of_columns else matrix.tocsr())

    def slabs(self, of_columns: bool) -> Iterator[tuple[int, int, Compressed]]:
        """Yield consecutive ranges of rows, or columns, and matrices with those as their lines."""
        length = self.shape[of_columns]
        if self.by_rows != of_columns:
            yield 0, length, self
            return
        for start, stop in _pool.split(0, length, min(_SLABS, 1 + self.entries / 2**20)):
            yield start, stop, self.part(start, stop, of_columns)

    def filled_among(self, columns: Array) -> Array:
        """Return those of `columns` that are full enough to be worth making dense."""
        if not len(columns):
            return columns
        counts = np.bincount(self.matrix[:, columns].tocoo().col, minlength=len(columns))
        filled: Array = columns[counts >= LEAST_FILL * len(self)]
        return filled

    def dense_rows(self, start: int, stop: int) -> Array:
        dense: Array = self.matrix[start:stop].toarray()
        return dense

    def dense_columns(self, columns: Array) -> Array:
        if not len(columns):
            return np.empty((len(self), 0), self.dtype)
        dense: Array = self.matrix[:, columns].toarray()
        return dense

    def refuse_non_finite(self, first_row: int = 0, first_column: int = 0) -> None:
        """Raise for the first NaN or infinity, in the order of rows, if there is one."""
        stored = np.flatnonzero(~np.isfinite(self.matrix.data[: self.entries]))
        if len(stored):
            lines = np.searchsorted(self.matrix.indptr, stored, "right") - 1
            indices = self.matrix.indices[stored]
            rows, columns = (lines, indices) if self.by_rows else (indices, lines)
            first = np.argmin(rows)
            place = f"row {first_row + rows[first]}, column {first_column + columns[first]}"
            raise non_finite_error(self.matrix.data[stored[first]], "X", place)
