# A sparse matrix times a table that has a row for each of its columns.
#
# Unlike a sweep, this takes any number of vectors in one pass, so a row's results are written
# together and once. A row of the table is read in whole vectors, and the lanes past its end, which
# hold the next row, are dropped. If the matrix's lines are columns, each is spread over the sums of
# a block of rows.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from matrix cimport read
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    add_widened, broadcast, ceil_div, clear, f32v, f64_splat, f64v, lanes, prefetch, real, realv,
    round_up,
)
from stored cimport load

cdef enum:
    GROUP = 4  # vectors summed at a time
    LEAD = 24  # entries whose rows are fetched ahead, if the table is not in cache
    RUN = 64   # entries that repay a search of their line
    BLOCK_SUMS = 1024
    CACHED_BYTES = 1 << 18

cdef struct Projection:
    const Compressed* matrix
    const double* base
    void* out
    Py_ssize_t width, start, stop
    bint narrow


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
        if lead:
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


cdef inline bint hand_over_as(
    const double* sums, Py_ssize_t pitch, Py_ssize_t rows, Py_ssize_t count, const double* base,
    real* out, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t row, v
    cdef int faults = 0
    cdef real value
    for row in range(rows):
        for v in range(count):
            out[row * width + v] = value = <real>(sums[row * pitch + v] + base[v])
            faults |= value - value != 0
    return not faults


cdef bint hand_over(
    const Projection* job, const double* sums, Py_ssize_t pitch, Py_ssize_t row, Py_ssize_t rows,
    Py_ssize_t column, Py_ssize_t count,
) noexcept nogil:
    """Write the base plus `sums` to a block of the results, and return whether it is finite."""
    cdef const double* base = job.base + column
    cdef Py_ssize_t at = row * job.width + column
    if job.narrow:
        return hand_over_as(sums, pitch, rows, count, base, <float*>job.out + at, job.width)
    return hand_over_as(sums, pitch, rows, count, base, <double*>job.out + at, job.width)


cdef int project_lines(const Projection* job, const real* kind, const realv* rows) except -1 nogil:
    cdef const Compressed* matrix = job.matrix
    cdef Py_ssize_t first, lines, line, at, end, count, lead, width = job.width
    cdef Py_ssize_t last = item(matrix.starts, job.stop), pitch = round_up(width, lanes(rows))
    cdef Py_ssize_t height = ceil_div(BLOCK_SUMS, pitch)
    cdef Py_ssize_t most_lead = LEAD if matrix.across * width * sizeof(real) > CACHED_BYTES else 0
    cdef const void* indices = matrix.indices.data
    cdef const real* values
    cdef bint finite = True
    cdef Window window
    cdef Scratch scratch
    window.stop = 0
    reserve(&scratch, height * pitch * 8)
    cdef double* sums = <double*>take(&scratch, 0)
    cdef double* y
    for first from job.start <= first < job.stop by height:
        lines = min(height, job.stop - first)
        y = <double*>memset(sums, 0, lines * pitch * 8)
        for line in range(first, first + lines):
            at, end = item(matrix.starts, line), item(matrix.starts, line + 1)
            while at < end:
                count = min(end - at, <Py_ssize_t>PIECE)
                lead = min(most_lead, last - at - count)
                values = values_at(matrix, &window, at, count, kind)
                if matrix.indices.wide:
                    add_rows(<const int64_t*>indices + at, values, count, rows, width, lead, y)
                else:
                    add_rows(<const int32_t*>indices + at, values, count, rows, width, lead, y)
                at += count
            y += pitch
        finite &= hand_over(job, sums, pitch, first, lines, 0, width)
    release(&scratch)
    return finite


cdef inline void spread_group(
    const Compressed* matrix, const index* indices, const Py_ssize_t* starts,
    const Py_ssize_t* stops, const real* table, Py_ssize_t width, Py_ssize_t first, int vectors,
    f64v* sums,
) noexcept nogil:
    """Add each line's row of `table`, times its entries, to the sums of indices from `first` on."""
    cdef f64v held[GROUP]
    cdef f64v value
    cdef f64v* target
    cdef real[PIECE] converted
    cdef bint in_place = lies_as(matrix, table)
    cdef const real* values = &converted[0]
    cdef Py_ssize_t line, at, count, i
    cdef int v
    for line in range(matrix.lines):
        for v in range(vectors):
            load(&held[v], table + line * width + v * lanes(sums), NULL)
        for at from starts[line] <= at < stops[line] by PIECE:
            count = min(stops[line] - at, <Py_ssize_t>PIECE)
            if in_place:
                values = <const real*>matrix.values.data + at
            else:
                read(&matrix.values, 0, 1, at, count, &converted[0], 0)
            for i in range(count):
                value, target = f64_splat(values[i]), sums + (indices[at + i] - first) * vectors
                for v in range(vectors):
                    target[v] += value * held[v]


cdef int project_across(
    const Projection* job, const index* indices, const real* table
) except -1 nogil:
    """Sum a block of rows and a group of vectors at a time, so that the sums stay in cache."""
    cdef const Compressed* matrix = job.matrix
    cdef Py_ssize_t lines = matrix.lines, width = job.width, first, end, line, column, count
    cdef int each = lanes(<f64v*>NULL), vectors = min(ceil_div(width, each), <Py_ssize_t>GROUP)
    cdef Py_ssize_t height = CACHED_BYTES // (vectors * sizeof(f64v))
    # Every block visits every line, so short lines call for taller blocks.
    height = max(height, lines * min(16, RUN * matrix.across // (item(matrix.starts, lines) + 1)))
    height = min(height, job.stop - job.start)
    cdef bint finite = True
    cdef Scratch scratch
    reserve(&scratch, 16 * lines + height * vectors * sizeof(f64v))
    cdef Py_ssize_t* starts = <Py_ssize_t*>take(&scratch, 8 * lines)
    cdef Py_ssize_t* stops = <Py_ssize_t*>take(&scratch, 8 * lines)
    cdef f64v* sums = <f64v*>take(&scratch, 0)
    cdef const real* rows
    for line in range(lines):
        stops[line] = item(matrix.starts, line)
        if job.start:
            end = item(matrix.starts, line + 1)
            stops[line] = first_from(matrix.indices, stops[line], end, job.start)
    for first from job.start <= first < job.stop by height:
        end = min(first + height, job.stop)
        starts, stops = stops, starts
        for line in range(lines):
            stops[line] = item(matrix.starts, line + 1)
            if end < matrix.across:
                stops[line] = first_from(matrix.indices, starts[line], stops[line], end)
        for column from 0 <= column < width by GROUP * each:
            count, rows = min(width - column, <Py_ssize_t>(GROUP * each)), table + column
            vectors = ceil_div(count, each)
            memset(sums, 0, (end - first) * vectors * sizeof(f64v))
            if vectors == 1:
                spread_group(matrix, indices, starts, stops, rows, width, first, 1, sums)
            elif vectors == 2:
                spread_group(matrix, indices, starts, stops, rows, width, first, 2, sums)
            elif vectors == 3:
                spread_group(matrix, indices, starts, stops, rows, width, first, 3, sums)
            else:
                spread_group(matrix, indices, starts, stops, rows, width, first, GROUP, sums)
            finite &= hand_over(
                job, <double*>sums, vectors * each, first, end - first, column, count
            )
    release(&scratch)
    return finite


cdef int project_as(
    const Projection* job, bint by_rows, const real* table, const realv* _kind
) except -1 nogil:
    cdef Integers indices = job.matrix.indices
    if by_rows:
        return project_lines(job, table, <const realv*>table)
    if indices.wide:
        return project_across(job, <const int64_t*>indices.data, table)
    return project_across(job, <const int32_t*>indices.data, table)


def project(
    Lines lines not None, bint by_rows, str working, const unsigned char[::1] table,
    const double[::1] base, unsigned char[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Set rows start to stop of `out` to `base` plus those of the matrix times `table`.

    Both come as bytes. The table is in the working type, with PANEL_BYTES to spare after it, and
    `out` is float32 or float64. Return whether the results are finite.
    """
    cdef Py_ssize_t width = base.shape[0]
    cdef Projection job = Projection(
        &lines.matrix, &base[0], &out[0, 0], width, start, stop, out.shape[1] == 4 * width
    )
    cdef bint single = working == "f", finite
    with nogil:
        if single:
            finite = project_as(&job, by_rows, <const float*>&table[0], <f32v*>NULL)
        else:
            finite = project_as(&job, by_rows, <const double*>&table[0], <f64v*>NULL)
    return finite
