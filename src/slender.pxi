# The square of a few long rows that lie along their length, by dot products, with no packing.

from libc.stdlib cimport llabs
from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_with
from matrix cimport Matrix, read
from scratch cimport Scratch, odd_lines, release, reserve, take
from simd cimport ceil_div, lanes, real, realv, round_up
from tile cimport DOT_LINES, Tile, add_dot_tile

cdef enum:
    MOST_SLENDER_ROWS = 96
    LEAST_SLENDER_DEPTH = 200
    SLENDER_STEPS = 96


cdef inline bint is_slender(const Matrix* matrix, Py_ssize_t depth) noexcept nogil:
    if matrix.rows > MOST_SLENDER_ROWS or depth < LEAST_SLENDER_DEPTH:
        return False
    return llabs(matrix.column_stride) <= llabs(matrix.row_stride)


cdef int add_slender_square(
    const Matrix* matrix, Range depth, const real* _kind, const realv* lane_kind, double* out,
    double* sums,
) except -1 nogil:
    """Add to the upper triangle of `out`. Any `sums` are the products with one more row."""
    cdef Py_ssize_t size = matrix.rows, count = size + (sums != NULL), width = lanes(lane_kind)
    cdef Py_ssize_t length = depth.stop - depth.start, at, filled, first, line, i, j
    length = round_up(ceil_div(length, ceil_div(length, SLENDER_STEPS * width)), width)
    cdef Py_ssize_t pitch = odd_lines(length * sizeof(real)), items = pitch // sizeof(real)
    cdef Py_ssize_t padded = round_up(size, 4), across = count + DOT_LINES
    cdef const double* roots = matrix.roots if matrix.features_are_rows else NULL
    cdef Tile tile = Tile(NULL, pitch, 0, NULL, pitch, 0, 0, 0, 0)
    cdef Lookahead next_block
    cdef Scratch scratch
    reserve(&scratch, (padded + 1) * pitch + padded * across * 8)
    cdef real* block = <real*>take(&scratch, (padded + 1) * pitch)
    cdef real* extra = block + size * items
    cdef double* totals = <double*>memset(take(&scratch, 0), 0, padded * across * 8)
    memset(extra, 0, (padded + 1 - size) * pitch)
    for j in range(length):
        extra[j] = 1
    for at from depth.start <= at < depth.stop by length:
        filled = min(length, depth.stop - at)
        tile.steps = ceil_div(filled, width)
        read(matrix, 0, size, at, filled, block, items)
        for i in range(size if filled % width else 0):
            memset(block + i * items + filled, 0, (-filled & (width - 1)) * sizeof(real))
        for j in range(filled if roots != NULL else 0):
            extra[j] = <real>roots[at + j]
        next_block = look_ahead(
            matrix, 0, size, at + filled, min(length, depth.stop - at - filled),
            tile.steps * padded * count // (8 * DOT_LINES),
        )
        for first in range(0, size, 4):
            tile.left = <const char*>block + first * pitch
            for line from first <= line < count by DOT_LINES:
                tile.right = <const char*>block + line * pitch
                share_with(&next_block, &tile)
                add_dot_tile(&tile, count - line, lane_kind, totals + first * across + 4 * line)
    for i in range(size):
        for j in range(i, size):
            out[i * size + j] += totals[(i & ~3) * across + 4 * j + (i & 3)]
        if sums != NULL:
            sums[i] += totals[(i & ~3) * across + 4 * size + (i & 3)]
    release(&scratch)
    return 0
