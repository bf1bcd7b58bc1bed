"""Products of a sparse matrix in a frame, spread over the pool.

The frame is applied around the product: (X - mean) v is X v - mean·v. That is accurate while a
column's mean is no larger than a few standard deviations, which holds unless the column is nearly
full. Such columns are copied out as a dense block, and centred as read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pcacore import _kernels, _pool
from pcacore._cached import cached_property
from pcacore._linalg import products
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import OFFSET, ORIGIN, SCALE
from pcacore._linalg.sparse_costs import BAND_ITEMS, LINE_COST, pass_cost, square_costs, term_cost
from pcacore._types import Array, Doubles


def panel_width(working: str) -> int:
    """The number of vectors that one pass multiplies."""
    return _kernels.sparse.PANEL_BYTES // (4 if working == "f" else 8)


def _panels(count: int, working: str) -> list[slice]:
    width = panel_width(working)
    return [slice(first, first + width) for first in range(0, count, width)]


def suits_float32(matrix: Compressed) -> bool:
    """Whether float32 sums across lines can be moved to float64 often enough, at small cost."""
    return _kernels.sparse.SUMMED_LINES * matrix.line_entries >= 2 * matrix.across


def column_factors(frame: Doubles, full: Array) -> Doubles:
    """Return what multiplies each column and what is then subtracted: zeros for those `full`."""
    factors = np.array([frame[SCALE], frame[ORIGIN]])
    factors[:, full] = 0
    factors[1] = factors[1] * factors[0] + np.where(factors[0], frame[OFFSET], 0)
    return factors


class FramedSparse:
    """C: `matrix` in `frame`, with rows times `roots`. `full` lists the columns kept dense."""

    def __init__(
        self,
        matrix: Compressed,
        frame: Doubles,
        roots: Doubles | None,
        full: Array,
        block: Array | None = None,
    ) -> None:
        self._matrix, self._frame, self._roots, self._full = matrix, frame, roots, full
        self.shape = matrix.shape
        self._block = matrix.dense_columns(full) if block is None else block
        # The rest of C is diag(rows[0]) X diag(columns[0]) less the outer product of the [1]s.
        rows = np.ones((2, len(matrix))) if roots is None else np.array([roots, roots])
        self._factors = rows, column_factors(frame, full)
        self._along: Doubles = self._factors[not matrix.by_rows]
        self._across: Doubles = self._factors[matrix.by_rows]
        self._line_cost = pass_cost(matrix) / max(matrix.length, 1)

    @cached_property
    def cancelled(self) -> float:
        """The squared norm of what centres the sparse columns."""
        rows, columns = (squared_lengths(side[1:])[0] for side in self._factors)
        return float(rows * columns)

    def _part(self, start: int, stop: int, of_columns: bool, matrix: Compressed) -> FramedSparse:
        """Return some rows or columns of C, given those of X."""
        if not of_columns:
            roots = None if self._roots is None else self._roots[start:stop]
            return FramedSparse(matrix, self._frame, roots, self._full, self._block[start:stop])
        some = slice(*np.searchsorted(self._full, [start, stop]))
        frame, full = self._frame[:, start:stop], self._full[some] - start
        return FramedSparse(matrix, frame, self._roots, full, self._block[:, some])

    def dense_part(self, transposed: bool) -> _kernels.products.Reader:
        frame = np.ascontiguousarray(self._frame[:, self._full])
        return products.read_in(self._block, frame, "d", transposed, self._roots)

    def _along_lines(self, transposed: bool) -> bool:
        """Whether the rows of A are the matrix's lines."""
        return self._matrix.by_rows != transposed

    def times(self, vectors: Doubles, transposed: bool, working: str) -> Doubles:
        """Return A v for each row v, where A is C or, if `transposed`, Cᵀ."""
        out = np.zeros((len(vectors), self._matrix.shape[transposed]))
        for some in _panels(len(vectors), working):
            if self._along_lines(transposed):
                sweep = self._sweep(vectors[some], out[some].T, working)
                _pool.map_ranges(sweep, self._matrix.length, self._line_cost, unit=8)
            else:
                self._scatter(out[some], None, vectors[some].T, working)
        if len(self._full) and transposed:
            out[:, self._full] = products.multiply(products.read(vectors), self.dense_part(True))
        elif len(self._full):
            out += products.multiply(products.read(vectors[:, self._full]), self.dense_part(False))
        return out

    def normal(self, vectors: Doubles, transposed: bool, working: str) -> Doubles:
        """Return Aᵀ(A v) for each row v."""
        if not self._along_lines(transposed):
            return self.times(self.times(vectors, transposed, working), not transposed, working)
        out = np.empty(vectors.shape)
        for some in _panels(len(vectors), working):
            self._in_one_pass(out[some], vectors[some], transposed, working)
        return out

    def _in_one_pass(self, out: Doubles, vectors: Doubles, transposed: bool, working: str) -> None:
        full, scores = self._full, None
        if len(full) and not transposed:
            scores = products.multiply(self.dense_part(False), products.read(vectors[:, full]))
        self._scatter(out, vectors, scores, working)  # which completes the scores
        if scores is not None:
            out[:, full] = products.multiply(products.read(scores.T), self.dense_part(True))
        elif len(full):
            out += products.normal(self.dense_part(True), vectors)

    def _sweep(
        self, vectors: Doubles | None, by_line: Doubles | None, working: str
    ) -> Callable[..., None]:
        """Return the kernel that adds the lines' products with `vectors` to `by_line`."""
        kernels, panel = _kernels.sparse, None
        if vectors is not None:
            panel = kernels.Panel(np.ascontiguousarray(vectors), self._across, working)
        return partial(kernels.sweep, self._matrix.lines, working, self._along, panel, by_line)

    def _scatter(
        self, out: Doubles, vectors: Doubles | None, by_line: Doubles | None, working: str
    ) -> None:
        """Combine the lines, with weights `by_line` plus their own products with `vectors`."""
        totals = _pool.sum_ranges(
            self._sweep(vectors, by_line, working),
            self._matrix.length,
            self._line_cost * (1 if vectors is None else 2),
            (self._matrix.across + 1, panel_width(working)),
        )
        _kernels.sparse.unpack(totals, self._across, out)

    def square(self, transposed: bool, at_mean: bool) -> Doubles:
        """Return AᵀA, in float64. `at_mean` says that the columns of C sum to zero, by weight."""
        by_entry, in_blocks = square_costs(self._matrix, transposed)
        if in_blocks < by_entry:
            return self._square_in_blocks(transposed)
        size = self._matrix.shape[not transposed]
        left, right = self._factors[::-1] if transposed else self._factors
        result = np.zeros((size, size))
        for start, stop, slab in self._matrix.slabs(transposed):
            _add_outer_products(result, slab, left[0, start:stop], right[0])
        _kernels.products.mirror(result)
        # With A = G - l rᵀ, AᵀA is GᵀG - h rᵀ - r hᵀ, where h is Aᵀl + ½ lᵀl r.
        if self.cancelled:
            half = np.square(left[1]).sum() / 2 * right[1]
            if transposed or not at_mean:
                half += self.times(left[1:], not transposed, "d")[0]
            _kernels.products.subtract_outer(result, half, right[1])
        if len(self._full) and transposed:
            result += products.square(self.dense_part(False))[0]
        elif len(self._full):
            self._fill_dense_rows(result)
        return result

    def pieces(self, transposed: bool, longest: int) -> Iterator[FramedSparse]:
        """Yield consecutive rows of A, about `longest` at a time."""
        for first, _, slab in self._matrix.slabs(transposed):
            for start, stop in _pool.split(0, slab.length, 1 + slab.length // longest):
                piece = slab.part(start, stop, transposed)
                yield self._part(first + start, first + stop, transposed, piece)

    def _square_in_blocks(self, transposed: bool) -> Doubles:
        size = self._matrix.shape[not transposed]
        total = np.zeros((size, size))
        for piece in self.pieces(transposed, max(size, BAND_ITEMS // size)):
            block, frame = piece._matrix.matrix.toarray(), np.ascontiguousarray(piece._frame)
            total += products.square(
                products.read_in(block, frame, "d", not transposed, piece._roots)
            )[0]
        return total

    def _fill_dense_rows(self, square: Doubles) -> None:
        reader, full = self.dense_part(True), self._full
        for start, stop in _pool.split(0, len(full), 1 + len(full) / 16):
            columns = np.empty((stop - start, len(self._matrix)))
            reader.read(start, columns)
            rows = self.times(columns, True, "d")
            square[full[start:stop]], square[:, full[start:stop]] = rows, rows.T


def _add_outer_products(
    result: Doubles, matrix: Compressed, line_scales: Doubles, index_scales: Doubles
) -> None:
    """Add to the upper triangle, in bands whose sums stay in cache."""
    size, first = len(result), 0
    terms = matrix.line_entries**2 * term_cost(size) / size**2
    while first < size:
        rest = size - first
        height = min(rest, max(32, BAND_ITEMS // rest))
        result[first : first + height, first:] += _pool.sum_ranges(
            partial(_kernels.sparse.add_outer, matrix.lines, line_scales, index_scales, first),
            matrix.length,
            terms * height * (rest - height / 2) + LINE_COST,
            (height, rest),
        )
        first += height
