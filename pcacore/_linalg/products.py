"""The product kernels, spread over the pool."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import isqrt
from typing import TYPE_CHECKING

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT64
from pcacore._linalg.frame import in_float32
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from pcacore._kernels.products import Reader

# Fetching one value from memory, and converting it.
READ_COST = 16.0
# Ranges are cut at multiples of every instruction set's tile, and of the tiles' depth.
_TILE_UNIT, _DEPTH_UNIT = 48, 512
# The longest side of a block of totals, which has to stay within a thread's few megabytes.
_WHOLE_SIDE, _BLOCK_SIDE = 1056, 768
_BYTE_COSTS = {"avx512": 0.2, "neondot": 0.14, "avx2": 0.32, "neon": 0.5}
_MOST_PACKED_IN_PASSING = 2**15
_NOTHING = np.zeros((1, 1))


def multiply_add_cost(working: str) -> float:
    """The cost of one multiply-add in a reader's working type."""
    if working == "b":
        return _BYTE_COSTS.get(_kernels.isa, 1.0)
    return 0.5 if working == "f" else 1.0


def cost_beside_arithmetic(cost: float) -> float:
    """Wider vectors speed up neither memory nor Python, so those cost more multiply-adds."""
    return 2 * cost if _kernels.isa == "avx512" else cost


def read(array: Array, working: str = "d", *, transpose: bool = False) -> Reader:
    """Return a reader of an array as it is, neither centred nor scaled."""
    return _kernels.products.Reader(array, None, working, transpose)


def read_in(
    array: Array,
    frame: Doubles,
    working: str = "d",
    transpose: bool = False,
    roots: Doubles | None = None,
) -> Reader:
    """Return a reader of an array in `frame`, with each row times its entry of `roots`."""
    held = in_float32(frame) if working == "f" else frame
    return _kernels.products.Reader(array, held, working, transpose, roots)


def multiply_into(out: Array, left: Reader, right: Reader, base: Doubles = _NOTHING) -> bool:
    """Set `out` to ``base + left @ right.T``, and return whether all of it is finite.

    `base` is 2-D and broadcasts; it may be `out` itself.
    """
    if not out.size:
        return True  # the kernel cannot plan for a factor with no rows
    if left.rows < right.rows and left.columns >= left.rows:
        # Packing is the dearer way to read a factor, so the smaller one gets it.
        out, left, right, base = out.T, right, left, base.T
    work = partial(_kernels.products.multiply, left, _kernels.products.Packed(right), base, out)
    cost = row_cost(left.columns, out.shape[1], left.working_type)
    return all(_pool.map_ranges(work, left.rows, cost, 8))


def row_cost(width: int, count: int, working: str) -> float:
    """The cost of multiplying one row by `count` vectors, and writing the results."""
    return width * (count * multiply_add_cost(working) + READ_COST) + count * READ_COST


def multiply(left: Reader, right: Reader) -> Doubles:
    """Return ``left @ right.T``."""
    out = np.empty((left.rows, right.rows))
    multiply_into(out, left, right)
    return out


def _multiply_arrays(a: Doubles, b: Doubles, out: Doubles, add: bool) -> Doubles:
    plain = a.dtype == b.dtype == FLOAT64 and out.flags.c_contiguous
    if plain and 0 < len(a) * b.size < _pool.SMALLEST_TASK and b.size < _MOST_PACKED_IN_PASSING:
        _kernels.products.multiply_small(a, b, out, add)
    else:
        multiply_into(out, read(a), read(b), out if add else _NOTHING)
    return out


def inner(a: Doubles, b: Doubles) -> Doubles:
    """Return ``a @ b.T``. Loops use this and not NumPy's, whose threads would fight the pool."""
    return _multiply_arrays(a, b, np.empty((len(a), len(b))), False)


def combine(weights: Doubles, rows: Doubles) -> Doubles:
    """Return ``weights @ rows``."""
    return inner(weights, rows.T)


def subtract_combination(target: Doubles, weights: Doubles, rows: Doubles) -> None:
    """Subtract ``weights @ rows`` from `target`, in place."""
    _multiply_arrays(-weights, rows.T, target, True)


def normal_cost(rows: int, columns: int, count: int, working: str) -> float:
    """Fetching overlaps with the arithmetic, and vectors go in fours."""
    fetching = cost_beside_arithmetic(READ_COST / 2)
    return rows * columns * (2 * (count + -count % 4) + fetching) * multiply_add_cost(working)


def normal(reader: Reader, vectors: Doubles) -> Doubles:
    """Return ``vectors @ A.T @ A`` in one pass over A."""
    return _pool.sum_ranges(
        partial(_kernels.products.add_normal, reader, vectors),
        reader.rows,
        normal_cost(1, reader.columns, len(vectors), reader.working_type),
        vectors.shape,
        unit=_TILE_UNIT,
    )


def moments(reader: Reader) -> Doubles:
    """Return each column's sum and sum of squares, as an array of shape (2, columns)."""
    return _pool.sum_ranges(
        lambda start, stop, total: _kernels.products.add_moments(reader, start, stop, total),
        reader.rows,
        reader.columns * READ_COST,
        (2, reader.columns),
    )


def square_cost(rows: int, columns: int, working: str) -> float:
    return rows * columns * (rows / 2 + READ_COST) * multiply_add_cost(working)


def square(reader: Reader) -> tuple[Doubles, Doubles]:
    """Return ``A @ A.T`` and the sums of A's rows. For integer codes both are exact."""
    kernels, size, depth = _kernels.products, reader.rows, reader.columns
    cost = square_cost(size, depth, reader.working_type)
    total = np.zeros((size + 1, size))  # whose last row holds the sums
    if size <= _WHOLE_SIDE and _pool.is_inline(cost):
        kernels.add_square(reader, (0, size), (0, size), 0, depth, total[:size], total[size])
    else:
        _add_square_in_blocks(reader, cost, total)
    kernels.mirror(total[:size])
    return total[:size], total[size]


def _add_square_in_blocks(reader: Reader, cost: float, out: Doubles) -> None:
    kernels, size, depth = _kernels.products, reader.rows, reader.columns
    copies, ranges = _plan_square(size, depth, cost)
    totals = [out] + [np.zeros(out.shape) for _ in range(1, copies)]

    def task(
        left: tuple[int, int], right: tuple[int, int], part: tuple[int, int], total: Doubles
    ) -> Iterator[None]:
        # Each step ends by adding up its block, so steps are as long as Ctrl-C allows.
        for start, stop in _pool.steps(*part, cost / depth / len(ranges) ** 2, _DEPTH_UNIT):
            kernels.add_square(reader, left, right, start, stop, total[:size], total[size])
            yield

    # Diagonal blocks take half as long, so they go last and fill the gaps.
    blocks = [(a, b) for a in ranges for b in ranges if a < b] + [(a, a) for a in ranges]
    parts = list(zip(_pool.split(0, depth, copies, 4), totals, strict=False))
    _pool.run([task(*block, *part) for block in blocks for part in parts])
    for total in totals[1:]:
        out += total


def _plan_square(size: int, depth: int, cost: float) -> tuple[int, list[tuple[int, int]]]:
    """Choose how many copies of the result share the depth, and the ranges that cut each copy.

    Copies are best, since every value is then packed once, but only small results afford them.
    """
    threads = _pool.task_count(cost, _pool.TASKS_PER_THREAD if size <= 128 else 1)
    affordable = max(2 if size <= _WHOLE_SIDE else 1, threads * 2**18 // size**2)
    copies = max(1, min(threads, affordable, depth // 64))
    cuts = 1 if size <= _WHOLE_SIDE else -(-size // _BLOCK_SIDE)
    if copies < threads:
        cuts = max(cuts, 1 + isqrt(_pool.TASKS_PER_THREAD * threads // copies))
    return copies, _pool.split(0, size, cuts, _TILE_UNIT)
