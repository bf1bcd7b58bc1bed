# Each line of a sparse matrix times a table that has a row for each index.
#
# Unlike a sweep, this takes any number of vectors in one pass, so a line's results are written
# together and once. A row of the table is read in whole vectors, and the lanes past its end, which
# hold the next row, are dropped.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from scratch cimport CACHE_LINE, Scratch, release, reserve, take
from simd cimport add_widened, broadcast, clear, f32v, f64v, lanes, prefetch, real, realv

cdef enum:
    GROUP = 4  # vectors summed at a time
    LEAD = 24  # entries whose rows are fetched ahead, since a large table is not in cache


cdef inline void add_group(
    const index* indices, const real* values, Py_ssize_t count, const realv* table,
    Py_ssize_t width, Py_ssize_t lead, int vectors, double* out,
) noexcept nogil:
    cdef realv sums[GROUP]
    cdef realv value
    cdef const realv* row
    cdef Py_ssize_t i
    cdef size_t ahead
    cdef int v
    for v in range(vectors):
        clear(&sums[v])
    for i in range(count):
        ahead = <size_t>(<const real*>table + indices[i + lead] * width)
        prefetch(ahead)
        prefetch(ahead + vectors * sizeof(realv) - 1)
        broadcast(&value, values + i)
        row = <const realv*>(<const real*>table + indices[i] * width)
        for v in range(vectors):
            sums[v] += value * row[v]
    for v in range(vectors):
        add_widened(out + v * lanes(table), sums[v])


cdef inline void add_rows(
    const index* indices, const real* values, Py_ssize_t count, const realv* table,
    Py_ssize_t width, Py_ssize_t lead, double* out,
) noexcept nogil:
    cdef Py_ssize_t left = width
    cdef int each = lanes(table)
    while left > (GROUP - 1) * each:
        add_group(indices, values, count, table, width, lead, GROUP, out)
        table, out, left = table + GROUP, out + GROUP * each, left - GROUP * each
    # Literal counts keep the sums in registers.
    if left > 2 * each:
        add_group(indices, values, count, table, width, lead, 3, out)
    elif left > each:
        add_group(indices, values, count, table, width, lead, 2, out)
    elif left > 0:
        add_group(indices, values, count, table, width, lead, 1, out)


cdef int project_lines(
    const Compressed* matrix, const real* kind, const realv* rows, Py_ssize_t width,
    const double* base, Py_ssize_t start, Py_ssize_t stop, char* out, bint narrow,
) except -1 nogil:
    cdef Py_ssize_t line, at, end, count, v, lead, last = item(matrix.starts, stop)
    cdef const void* indices = matrix.indices.data
    cdef const real* values
    cdef Window window
    cdef Scratch scratch
    window.stop = 0
    reserve(&scratch, 8 * width + 2 * CACHE_LINE)
    cdef double* y = <double*>memset(take(&scratch, 0), 0, 8 * width + 2 * CACHE_LINE)
    for line in range(start, stop):
        at, end = item(matrix.starts, line), item(matrix.starts, line + 1)
        while at < end:
            count = min(end - at, <Py_ssize_t>PIECE)
            lead = min(<Py_ssize_t>LEAD, last - at - count)
            values = values_at(matrix, &window, at, count, kind)
            if matrix.indices.wide:
                add_rows(<const int64_t*>indices + at, values, count, rows, width, lead, y)
            else:
                add_rows(<const int32_t*>indices + at, values, count, rows, width, lead, y)
            at += count
        if narrow:
            for v in range(width):
                (<float*>out)[line * width + v], y[v] = <float>(y[v] + base[v]), 0
        else:
            for v in range(width):
                (<double*>out)[line * width + v], y[v] = y[v] + base[v], 0
    release(&scratch)
    return 0


def project(
    Lines lines not None, str working, const unsigned char[::1] table, const double[::1] base,
    unsigned char[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Set rows start to stop of `out` to `base` plus those lines times `table`.

    Both come as bytes. The table is in the working type, with PANEL_BYTES to spare after it, and
    `out` is float32 or float64.
    """
    cdef const Compressed* matrix = &lines.matrix
    cdef const void* rows = &table[0]
    cdef Py_ssize_t width = base.shape[0]
    cdef bint single = working == "f", narrow = out.shape[1] == 4 * width
    cdef char* to = <char*>&out[0, 0]
    cdef const double* first = &base[0]
    with nogil:
        if single:
            project_lines(matrix, <float*>NULL, <f32v*>rows, width, first, start, stop, to, narrow)
        else:
            project_lines(matrix, <double*>NULL, <f64v*>rows, width, first, start, stop, to, narrow)


def project_across(
    Lines lines not None, const real[:, ::1] table, double[:, ::1] out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Add to rows start to stop of `out` the transposed matrix times a table with a row a line."""
    cdef Compressed matrix = lines.matrix
    cdef Py_ssize_t width = table.shape[1], line, first, end, at, v
    cdef const double* none = NULL
    cdef const real* row
    cdef double* target
    cdef double value
    cdef Window window
    window.stop = 0
    with nogil:
        for line in range(matrix.lines):
            row, end = &table[line, 0], item(matrix.starts, line + 1)
            first = first_from(matrix.indices, item(matrix.starts, line), end, start)
            for at in range(first, first_from(matrix.indices, first, end, stop)):
                value = values_at(&matrix, &window, at, 1, none)[0]
                target = &out[item(matrix.indices, at), 0]
                for v in range(width):
                    target[v] += value * row[v]


def expand_squares(
    Lines lines not None, const double[:, ::1] factors, double[:, ::1] out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Set a line's row of `out` to Σ (a x)² and Σ b a x. Each index has `factors` a and b."""
    cdef Compressed matrix = lines.matrix
    cdef Py_ssize_t line, at, across
    cdef double value, squares, crossed
    cdef const double* none = NULL
    cdef Window window
    window.stop = 0
    with nogil:
        for line in range(start, stop):
            squares = crossed = 0
            for at in range(item(matrix.starts, line), item(matrix.starts, line + 1)):
                across = item(matrix.indices, at)
                value = values_at(&matrix, &window, at, 1, none)[0] * factors[across, 0]
                squares += value * value
                crossed += value * factors[across, 1]
            out[line, 0], out[line, 1] = squares, crossed
