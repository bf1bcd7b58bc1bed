"""What the products of a sparse matrix cost, in the units of `pcacore._pool`."""

from __future__ import annotations

from pcacore import _kernels
from pcacore._linalg import products
from pcacore._linalg.compressed import Compressed

# For one panel: of an entry in cache, and of a line or an index.
_ENTRY_COST, LINE_COST = 35.0, 300.0
# One product added to a square that is in cache, and to one that is not.
_NEAR_TERM_COST, _FAR_TERM_COST = 20.0, 55.0
# Of a value in a dense block, and of moving an entry from rows to columns.
_FILLING_COST, _TURNING_COST = 40.0, 150.0
_CACHE_BYTES = 2**19
# A square is summed in bands of about this many values.
BAND_ITEMS = 2**19


def pass_cost(matrix: Compressed) -> float:
    """The cost of multiplying one panel, either way."""
    beyond_cache = matrix.across * _kernels.sparse.PANEL_BYTES / _CACHE_BYTES
    slowdown = min(max(beyond_cache, 1) ** 0.3, 4)
    return float(matrix.entries * _ENTRY_COST * slowdown + sum(matrix.shape) * LINE_COST)


def row_cost(matrix: Compressed) -> float:
    """The cost of multiplying one row by a panel's worth of vectors that are laid out already."""
    return matrix.entries / len(matrix) * _ENTRY_COST + LINE_COST


def term_cost(size: int) -> float:
    return _NEAR_TERM_COST if 4 * size * size < _CACHE_BYTES else _FAR_TERM_COST


def square_costs(matrix: Compressed, transposed: bool) -> tuple[float, float]:
    """Return the costs of squaring entry by entry, and in dense blocks."""
    size, depth = matrix.shape if transposed else matrix.shape[::-1]
    terms = matrix.entries * (matrix.entries / depth + 24) / 2
    bands = 1 + size * size / (2 * BAND_ITEMS)
    by_entry = terms * term_cost(size) + bands * depth * LINE_COST + 60.0 * size * size
    return by_entry, products.square_cost(size, depth, "d") + _FILLING_COST * size * depth


def square_cost(matrix: Compressed, transposed: bool) -> float:
    turning = 0 if matrix.by_rows != transposed else _TURNING_COST * matrix.entries
    return min(square_costs(matrix, transposed)) + turning
