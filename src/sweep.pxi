# A sparse matrix times a panel of vectors, its transpose times one, or both in a single pass.
#
# A panel has one cache line for each index, so an entry costs one line's load (and store, when
# transposed) for 8 vectors in float64 or 16 in float32. The matrix is B = diag(a) M - b cᵀ. The
# kernel applies a and b, which lie along the lines; c comes in as its product with the panel.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from matrix cimport Matrix, describe
from rows cimport dots
from scratch cimport CACHE_LINE, Scratch, release, reserve, take
from simd cimport add_widened, broadcast, clear, f32v, f64_splat, f64v, lanes, real, realv

cdef enum:
    MOST_VECTORS = CACHE_LINE // 4
    # Terms summed in the working precision, along a line and across lines.
    PIECE = 256
    BLOCK_LINES = 256

PANEL_BYTES = CACHE_LINE
SUMMED_LINES = BLOCK_LINES

cdef struct Sweep:
    const Compressed* matrix
    const double* scales   # a
    const double* shifts   # b
    const void* panel      # NULL, or the vectors to multiply by B
    const double* base
    Matrix by_line         # no data, or a row for each line: added to B v, and replaced by the sum
    double* totals         # NULL, or where Mᵀ diag(a) y is added for that sum y; then a row for bᵀy


cdef inline void gather(
    const index* indices, const real* values, Py_ssize_t count, const realv* panel,
    Ahead ahead, double* out,
) noexcept nogil:
    cdef int width = CACHE_LINE // sizeof(realv), v, u
    cdef realv sums[4][MOST_VECTORS]  # four, so that each addition need not wait for the last
    cdef realv value
    cdef Py_ssize_t i
    for u in range(4):
        for v in range(width):
            clear(&sums[u][v])
    for i in range(0, count - 3, 4):
        fetch(&ahead, 4)
        for u in range(4):
            broadcast(&value, values + i + u)
            for v in range(width):
                sums[u][v] += value * panel[<Py_ssize_t>indices[i + u] * width + v]
    for i in range(count - count % 4, count):
        broadcast(&value, values + i)
        for v in range(width):
            sums[0][v] += value * panel[<Py_ssize_t>indices[i] * width + v]
    for v in range(width):
        value = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v])
        add_widened(out + v * lanes(panel), value)


cdef inline void scatter(
    const index* indices, const real* values, Py_ssize_t count, const real* source,
    Ahead ahead, realv* panel,
) noexcept nogil:
    cdef int width = CACHE_LINE // sizeof(realv), v
    cdef realv held[MOST_VECTORS]
    cdef realv sums[MOST_VECTORS]
    cdef realv value
    cdef realv* target
    cdef Py_ssize_t i
    for v in range(width):
        held[v] = (<const realv*>source)[v]
    for i in range(count):
        fetch(&ahead, 1)
        broadcast(&value, values + i)
        target = panel + <Py_ssize_t>indices[i] * width
        for v in range(width):
            sums[v] = target[v] + value * held[v]
        for v in range(width):
            target[v] = sums[v]


cdef inline void exchange(
    const Matrix* by_line, Py_ssize_t line, double* y, bint write
) noexcept nogil:
    cdef const char* cell = by_line.data + line * by_line.row_stride
    cdef Py_ssize_t v
    for v in range(by_line.columns):
        y[v] += (<double*>cell)[0]
        if write:
            (<double*>cell)[0] = y[v]
        cell += by_line.column_stride


cdef void find_line_values(
    const Sweep* sweep, Py_ssize_t start, Py_ssize_t stop, const real* kind, const realv* panel,
    double* y,
) noexcept nogil:
    cdef int width = CACHE_LINE // sizeof(real), v
    cdef const Compressed* matrix = sweep.matrix
    cdef Py_ssize_t line, at, end, count
    cdef const real* values
    cdef f64v scale, shift
    cdef Ahead ahead
    cdef Window window
    window.stop = 0
    for line in range(start, stop):
        memset(y, 0, width * 8)
        if panel != NULL and sweep.scales[line] != 0:
            at, end = item(matrix.starts, line), item(matrix.starts, line + 1)
            while at < end:
                count = min(end - at, <Py_ssize_t>PIECE)
                values, ahead = values_at(matrix, &window, at, count, kind), ahead_of(matrix, at)
                if matrix.indices.wide:
                    gather(<const int64_t*>matrix.indices.data + at, values, count, panel, ahead, y)
                else:
                    gather(<const int32_t*>matrix.indices.data + at, values, count, panel, ahead, y)
                at += count
            scale, shift = f64_splat(sweep.scales[line]), f64_splat(sweep.shifts[line])
            for v in range(width // lanes(&scale)):
                (<f64v*>y)[v] = (<f64v*>y)[v] * scale - shift * (<const f64v*>sweep.base)[v]
        if sweep.by_line.data != NULL:
            exchange(&sweep.by_line, line, y, panel != NULL)
        y += width


cdef void spread_line_values(
    const Sweep* sweep, Py_ssize_t start, Py_ssize_t stop, const real* kind, const double* y,
    realv* sums,
) noexcept nogil:
    cdef int width = CACHE_LINE // sizeof(real), v
    cdef const Compressed* matrix = sweep.matrix
    cdef Py_ssize_t line, at, end, count
    cdef const real* values
    cdef Ahead ahead
    cdef real[MOST_VECTORS] source
    cdef const real* row = &source[0]
    cdef double[MOST_VECTORS] shifted
    cdef Window window
    window.stop = 0
    memset(shifted, 0, sizeof(shifted))
    for line in range(start, stop):
        for v in range(width):
            source[v] = <real>(y[v] * sweep.scales[line])
            shifted[v] += y[v] * sweep.shifts[line]
        at, end = item(matrix.starts, line), item(matrix.starts, line + 1)
        while at < end:
            count = min(end - at, <Py_ssize_t>PIECE)
            values, ahead = values_at(matrix, &window, at, count, kind), ahead_of(matrix, at)
            if matrix.indices.wide:
                scatter(<const int64_t*>matrix.indices.data + at, values, count, row, ahead, sums)
            else:
                scatter(<const int32_t*>matrix.indices.data + at, values, count, row, ahead, sums)
            at += count
        y += width
    for v in range(width):
        sweep.totals[sweep.matrix.across * width + v] += shifted[v]


cdef int sweep_lines(
    const Sweep* sweep, Py_ssize_t start, Py_ssize_t stop, const real* kind, const realv* panel
) except -1 nogil:
    cdef Py_ssize_t size = sweep.matrix.across * CACHE_LINE if sweep.totals != NULL else 0
    cdef Py_ssize_t first, end, i, unsummed = item(sweep.matrix.starts, start)
    cdef Scratch scratch
    reserve(&scratch, BLOCK_LINES * MOST_VECTORS * 8 + size)
    cdef double* y = <double*>take(&scratch, BLOCK_LINES * MOST_VECTORS * 8)
    cdef realv* partial = <realv*>memset(take(&scratch, size), 0, size)
    # A block is gathered and then scattered, so the two panels do not compete for the cache.
    for first from start <= first < stop by BLOCK_LINES:
        end = min(first + BLOCK_LINES, stop)
        find_line_values(sweep, first, end, kind, panel, y)
        if sweep.totals == NULL:
            continue
        spread_line_values(sweep, first, end, kind, y, partial)
        # float64 can wait until enough entries have passed to pay for the visit to every index.
        if real is float or end == stop or item(sweep.matrix.starts, end) - unsummed > size // 4:
            for i in range(size // <Py_ssize_t>sizeof(realv)):
                add_widened(sweep.totals + i * lanes(panel), partial[i])
                clear(&partial[i])
            unsummed = item(sweep.matrix.starts, end)
    release(&scratch)
    return 0


@cython.final
cdef class Panel:
    """Vectors, a panel's worth at most, laid out for `sweep`.

    `factors` has a row that scales each index, and the row c.
    """

    cdef Scratch scratch
    cdef void* data
    cdef double[MOST_VECTORS] base

    def __cinit__(self, const double[:, ::1] vectors, const double[:, ::1] factors, str working):
        cdef Py_ssize_t count = vectors.shape[0], size = vectors.shape[1], i, v
        cdef bint single = working == "f"
        cdef char* line
        cdef double scale
        reserve(&self.scratch, size * CACHE_LINE)
        self.data = take(&self.scratch, 0)
        with nogil:
            dots(&factors[1, 0], &vectors[0, 0], size, count, size, &self.base[0])
            for i in range(size):
                line = <char*>memset(<char*>self.data + i * CACHE_LINE, 0, CACHE_LINE)
                scale = factors[0, i]
                for v in range(count if single else 0):
                    (<float*>line)[v] = <float>(vectors[v, i] * scale)
                for v in range(0 if single else count):
                    (<double*>line)[v] = vectors[v, i] * scale

    def __dealloc__(self):
        release(&self.scratch)


def sweep(
    Lines lines not None, str working, const double[:, ::1] factors, Panel panel, by_line,
    Py_ssize_t start, Py_ssize_t stop, double[:, ::1] totals=None,
):
    """Find y = B v + by_line over lines start to stop, and add Bᵀy to `totals`; see `Sweep`.

    `factors` has the rows a and b. `panel`, `by_line` (float64) and `totals` may each be None.
    """
    cdef Sweep job = Sweep(
        &lines.matrix, &factors[0, 0], &factors[1, 0], NULL, NULL, lines.matrix.values, NULL
    )
    cdef bint single = working == "f"
    cdef Py_buffer view
    job.by_line.data = NULL
    if panel is not None:
        job.panel, job.base = panel.data, &panel.base[0]
    if totals is not None:
        job.totals = &totals[0, 0]
    if by_line is not None:
        describe(by_line, &view, &job.by_line)
    try:
        with nogil:
            if single:
                sweep_lines(&job, start, stop, <float*>NULL, <const f32v*>job.panel)
            else:
                sweep_lines(&job, start, stop, <double*>NULL, <const f64v*>job.panel)
    finally:
        if by_line is not None:
            PyBuffer_Release(&view)


def unpack(const double[:, ::1] totals, const double[:, ::1] factors, double[:, ::1] out):
    """Turn the `totals` of sweeps into vectors. `factors` are as for `Panel`."""
    cdef Py_ssize_t size = out.shape[1], first, i, v
    cdef double shifted, scale
    with nogil:
        for first from 0 <= first < size by BLOCK_LINES:
            for v in range(out.shape[0]):
                shifted = totals[size, v]
                for i in range(first, min(first + BLOCK_LINES, size)):
                    scale = factors[0, i]  # where it is 0, the total may have overflowed
                    out[v, i] = (totals[i, v] * scale if scale else 0) - shifted * factors[1, i]
