"""Sparse matrices whose weight lies in a few rows.

Every column in which such a row has an entry is nearly full by weight, and would be copied out for
all the rows. But its mean cancels only in the heavy rows, so those are copied out instead.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pcacore._linalg import products
from pcacore._linalg.compressed import LEAST_FILL, Compressed
from pcacore._linalg.frame import MOST_FILLED
from pcacore._linalg.sparse import FramedSparse
from pcacore._types import Array, Doubles

# The copy may have this many values for each entry, row and column of the matrix.
_MOST_GROWTH = 4


def heavy_rows(matrix: Compressed, weights: Doubles | None) -> Array:
    """Return the heaviest rows, or none unless a column of few entries could be nearly full."""
    n, d = matrix.shape
    few = int(n * LEAST_FILL)
    if weights is None or not few:
        return np.empty(0, np.intp)
    rows = np.argpartition(weights, n - few)[n - few :]
    if not weights[rows].sum() > MOST_FILLED * weights.sum():
        return rows[:0]
    rows = rows[np.argsort(-weights[rows])][: _MOST_GROWTH * (matrix.entries + n + d) // d]
    heavy: Array = np.sort(rows[weights[rows] > 0])
    return heavy


class WithDenseRows:
    """C, as a `FramedSparse` in which `rows` have no weight, and those rows of C as `dense`."""

    def __init__(self, light: FramedSparse, rows: Array, dense: Doubles) -> None:
        self._light, self._rows, self._dense = light, rows, dense

    @property
    def cancelled(self) -> float:
        return self._light.cancelled

    def times(self, vectors: Doubles, transposed: bool, working: str) -> Doubles:
        out = self._light.times(vectors, transposed, working)
        if transposed:
            out += products.combine(vectors[:, self._rows], self._dense)
        else:
            out[:, self._rows] = products.inner(vectors, self._dense)
        return out

    def normal(self, vectors: Doubles, transposed: bool, working: str) -> Doubles:
        return self.times(self.times(vectors, transposed, working), not transposed, working)

    def square(self, transposed: bool, at_mean: bool) -> Doubles:
        result = self._light.square(transposed, at_mean=False)
        if transposed:
            edge = self.times(self._dense, False, "d")
            result[self._rows], result[:, self._rows] = edge, edge.T
        else:
            result += products.square(products.read(self._dense, transpose=True))[0]
        return result

    def pieces(self, transposed: bool, longest: int) -> Iterator[WithDenseRows]:
        stop, rows = 0, self._rows
        for piece in self._light.pieces(transposed, longest):
            start, stop = stop, stop + piece.shape[transposed]
            if transposed:
                yield WithDenseRows(piece, rows, self._dense[:, start:stop])
            else:
                inside = slice(*np.searchsorted(rows, [start, stop]))
                yield WithDenseRows(piece, rows[inside] - start, self._dense[inside])
