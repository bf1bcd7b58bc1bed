# Fetching the next block from memory a little at each step of the present block's tiles.
#
# Reading a block and then multiplying it leaves first the arithmetic idle and then the memory
# bus. Paced like this, the two overlap.

from libc.stdlib cimport llabs

from matrix cimport Matrix, transposed
from scratch cimport CACHE_LINE
from simd cimport ceil_div
from tile cimport Tile

cdef enum:
    LARGEST_LOOKAHEAD = 4000000  # bytes; more would leave the cache before its turn

cdef struct Lookahead:
    size_t line
    Py_ssize_t lines, line_bytes, line_stride, done, pace


cdef inline Lookahead look_ahead(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t columns,
    Py_ssize_t steps,
) noexcept nogil:
    """Plan to fetch a block, which may be empty, within `steps` steps."""
    cdef Matrix m = matrix[0]
    if llabs(m.column_stride) > llabs(m.row_stride):
        m = transposed(matrix)
        row, rows, column, columns = column, columns, row, rows
    cdef Py_ssize_t size = columns * m.column_stride
    if not 0 < rows * size <= LARGEST_LOOKAHEAD:
        return Lookahead(<size_t>m.data, 0, 0, 0, 0, 0)
    if m.row_stride == size:
        rows, size = 1, rows * size
    return Lookahead(
        <size_t>m.data + row * m.row_stride + column * m.column_stride, rows, size, m.row_stride,
        0, min(ceil_div(rows * size, max(steps, 1)), <Py_ssize_t>CACHE_LINE),
    )


cdef inline Lookahead stretch_ahead(
    const char* start, Py_ssize_t size, Py_ssize_t steps
) noexcept nogil:
    """Plan to fetch `size` bytes within `steps` steps."""
    cdef Py_ssize_t pace = min(ceil_div(size, max(steps, 1)), <Py_ssize_t>CACHE_LINE)
    return Lookahead(<size_t>start, 1, size, 0, 0, pace)


cdef inline void share_with(Lookahead* plan, Tile* tile) noexcept nogil:
    """Give a tile the next stretch to fetch."""
    share_among(plan, tile, 1)


cdef inline void share_quickly(Lookahead* plan, Tile* tile, Py_ssize_t times) noexcept nogil:
    """Give a longer stretch to a tile whose steps do several times the work."""
    share_among(plan, tile, times)
    tile.pace *= times


cdef inline void share_among(Lookahead* plan, Tile* tile, Py_ssize_t tiles) noexcept nogil:
    tile.ahead, tile.pace = plan.line + plan.done, plan.pace
    plan.done += plan.pace * tile.steps * tiles
    if plan.done >= plan.line_bytes:
        plan.done, plan.lines = 0, plan.lines - 1
        if plan.lines > 0:
            plan.line += plan.line_stride
        else:
            plan.pace = 0
