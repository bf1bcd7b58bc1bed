"""One level of the 2-D wavelet transform: the low band alone, already decimated.

Image rows stream through a ring in the working type, so each is read once. For a row of the band,
the filter first runs down the ring. That one line is extended and dealt into its even and odd
samples, which makes the pass along it a weighted sum of contiguous rows too: one loop does both.
"""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.string cimport memset

from matrix cimport Matrix, describe, read
from scratch cimport CACHE_LINE, Scratch, release, reserve, take
from simd cimport broadcast, ceil_div, clear, f32v, f64v, lane_sum, lanes, real, realv, round_up

include "wavelet_edges.pxi"

cdef enum:
    CHAINS = 4          # independent sums, to hide the latency of a multiply-add
    READ_BYTES = 8192   # short rows are read several at a time

cdef struct Edge:
    Blend blend
    Py_ssize_t target       # in `halves`

cdef struct Level:
    Matrix image
    Mode mode
    Py_ssize_t taps
    Py_ssize_t margin       # how far the first window starts before the image
    Py_ssize_t band_columns
    Py_ssize_t line_size    # of an extended row
    Py_ssize_t pitch, ring_rows
    Edge* edges             # the samples of an extended row, less those of the image
    void* ring
    void* ends              # the image's first and last rows
    void* line
    void* halves            # the line's even samples, then its odd ones
    const void** down       # the ring's rows, twice over, so that no window wraps
    const void** along      # where each tap starts in `halves`


cdef inline realv weigh_vectors(
    const realv* kind, int count, const real** rows, const real* weights, Py_ssize_t taps,
    Py_ssize_t at, Py_ssize_t size, real* out,
) noexcept nogil:
    """Sum `count` vectors. At the row's end the last steps back, which leaves no remainder."""
    cdef realv[CHAINS] sums
    cdef realv weight, probe
    cdef Py_ssize_t tap, last = min(at + count * lanes(kind), size) - lanes(kind) - at
    cdef const real* row
    cdef int c
    for c in range(count):
        clear(&sums[c])
    for tap in range(taps):
        broadcast(&weight, &weights[tap])
        row = rows[tap] + at
        for c in range(count - 1):
            sums[c] += weight * (<const realv*>row)[c]
        sums[count - 1] += weight * (<const realv*>(row + last))[0]
    probe = sums[count - 1] - sums[count - 1]
    for c in range(count - 1):
        (<realv*>(out + at))[c] = sums[c]
        probe += sums[c] - sums[c]
    (<realv*>(out + at + last))[0] = sums[count - 1]
    return probe


cdef inline realv weigh_rows(
    const realv* kind, const real** rows, const real* weights, Py_ssize_t taps, Py_ssize_t size,
    real* out,
) noexcept nogil:
    """Set `out` to the weighted sum of the rows. Return zeros if it is finite, or else a NaN.

    Rows shorter than a vector are read past their ends.
    """
    cdef Py_ssize_t width = lanes(kind), left = ceil_div(size, width), at = 0
    cdef realv probe
    cdef real[16] whole
    cdef real narrow_probe = 0
    if size < width:
        weigh_vectors(kind, 1, rows, weights, taps, 0, width, &whole[0])
        for at in range(size):
            out[at] = whole[at]
            narrow_probe += whole[at] - whole[at]
        broadcast(&probe, &narrow_probe)
        return probe
    clear(&probe)
    while left >= CHAINS:
        probe += weigh_vectors(kind, CHAINS, rows, weights, taps, at, size, out)
        at, left = at + CHAINS * width, left - CHAINS
    # A literal count keeps the sums in registers.
    if left == 1:
        probe += weigh_vectors(kind, 1, rows, weights, taps, at, size, out)
    elif left == 2:
        probe += weigh_vectors(kind, 2, rows, weights, taps, at, size, out)
    elif left == 3:
        probe += weigh_vectors(kind, 3, rows, weights, taps, at, size, out)
    return probe


cdef void read_rows(const Level* level, Py_ssize_t row, Py_ssize_t stop, real* out) noexcept nogil:
    """Read rows of the image as extended upward and downward."""
    cdef const Matrix* image = &level.image
    cdef const real* first = <const real*>level.ends
    cdef const real* last = first + level.pitch
    cdef Py_ssize_t count, i
    cdef Blend blend
    while row < stop:
        if 0 <= row < image.rows:
            count = min(stop, image.rows) - row
            read(image, row, count, 0, image.columns, out, level.pitch)
        else:
            count, blend = 1, beyond(level.mode, row, image.rows)
            read(image, blend.index, 1, 0, image.columns, out, level.pitch)
            if uses_ends(level.mode):
                for i in range(image.columns):
                    out[i] = <real>blended(&blend, out[i], first[i], last[i])
            elif blend.inner != 1:
                for i in range(image.columns):
                    out[i] *= <real>blend.inner
        row += count
        out += count * level.pitch


cdef inline void extend_and_deal(const Level* level, const real* line) noexcept nogil:
    """Fill `halves` from a filtered row, which is `line` and the samples beyond its ends."""
    cdef Py_ssize_t size = level.image.columns, i
    cdef real* halves = <real*>level.halves
    cdef real* leading = halves + dealt(level, level.margin)
    cdef real* trailing = halves + dealt(level, level.margin + 1)
    cdef Edge edge
    for i in range(size // 2):
        leading[i], trailing[i] = line[2 * i], line[2 * i + 1]
    if size % 2:
        leading[size // 2] = line[size - 1]
    if uses_ends(level.mode):
        for edge in level.edges[:level.line_size - size]:
            halves[edge.target] = <real>blended(
                &edge.blend, line[edge.blend.index], line[0], line[size - 1]
            )
    else:
        for edge in level.edges[:level.line_size - size]:
            halves[edge.target] = <real>edge.blend.inner * line[edge.blend.index]


cdef inline Py_ssize_t dealt(const Level* level, Py_ssize_t at) noexcept nogil:
    """Return where a sample of the extended row lies in `halves`."""
    return (at >> 1) + (at & 1) * (level.line_size >> 1)


cdef inline double halve_image(
    const realv* kind, const Level* level, const real* weights, Py_ssize_t start, Py_ssize_t stop,
    real* out,
) noexcept nogil:
    """Write rows `start` to `stop` of one image's band. Return 0 if they are finite."""
    cdef const Matrix* image = &level.image
    cdef real* ring = <real*>level.ring
    cdef real* ends = <real*>level.ends
    cdef real* line = <real*>level.line
    cdef const real** down = <const real**>level.down
    cdef const real** along = <const real**>level.along
    cdef Py_ssize_t unread = 2 * start - level.margin
    cdef Py_ssize_t end = 2 * (stop - 1) - level.margin + level.taps
    cdef Py_ssize_t window = 0, vacant = 0, held = 0, count, row
    cdef realv probe
    clear(&probe)
    if uses_ends(level.mode):
        read(image, 0, 1, 0, image.columns, ends, level.pitch)
        read(image, image.rows - 1, 1, 0, image.columns, ends + level.pitch, level.pitch)
    # The pass along a row runs one turn late: loading values just stored piecemeal would stall.
    for row in range(start, stop + 1):
        if row < stop:
            while held < level.taps:
                count = min(level.ring_rows - max(held, vacant), end - unread)
                read_rows(level, unread, unread + count, ring + vacant * level.pitch)
                unread, held = unread + count, held + count
                vacant = vacant + count if vacant + count < level.ring_rows else 0
            weigh_rows(kind, down + window, weights, level.taps, image.columns, line)
            held -= 2
            window = window + 2 if window + 2 < level.ring_rows else 0
        if row > start:
            probe += weigh_rows(kind, along, weights, level.taps, level.band_columns, out)
            out += level.band_columns
        if row < stop:
            extend_and_deal(level, line)
    return lane_sum(probe)


cdef int lay_out(Level* level, Scratch* scratch, Py_ssize_t itemsize) except -1:
    """Allocate the level's working memory, and fill its tables."""
    cdef Py_ssize_t columns = level.image.columns, i, at
    # An odd number of cache lines keeps the rows of a window out of each other's cache sets.
    cdef Py_ssize_t row_bytes = round_up(columns * itemsize, CACHE_LINE) | CACHE_LINE
    level.pitch = row_bytes // itemsize
    level.ring_rows = level.taps + READ_BYTES // row_bytes // 2 * 2
    level.line_size = 2 * (level.band_columns - 1) + level.taps
    cdef Py_ssize_t edge_count = level.line_size - columns
    cdef Py_ssize_t table_bytes = (2 * level.ring_rows + level.taps) * sizeof(void*)
    cdef Py_ssize_t ring_bytes = level.ring_rows * row_bytes
    cdef Py_ssize_t halves_bytes = level.line_size * itemsize + CACHE_LINE
    reserve(
        scratch, ring_bytes + 3 * row_bytes + halves_bytes + edge_count * sizeof(Edge) + table_bytes
    )
    # What is read past a short row is dropped, but stray subnormal numbers would be slow.
    level.ring = memset(take(scratch, ring_bytes), 0, ring_bytes * (row_bytes == CACHE_LINE))
    level.ends = take(scratch, 2 * row_bytes)
    level.line = take(scratch, row_bytes)
    level.halves = memset(take(scratch, halves_bytes), 0, halves_bytes)
    level.edges = <Edge*>take(scratch, edge_count * sizeof(Edge))
    level.down = <const void**>take(scratch, table_bytes)
    level.along = level.down + 2 * level.ring_rows
    for i in range(2 * level.ring_rows):
        level.down[i] = <char*>level.ring + i % level.ring_rows * row_bytes
    for i in range(level.taps):
        level.along[i] = <char*>level.halves + dealt(level, i) * itemsize
    for i in range(edge_count):
        at = i if i < level.margin else i + columns
        level.edges[i] = Edge(beyond(level.mode, at - level.margin, columns), dealt(level, at))
    return 0


cdef bint halve_stack(
    const realv* kind, Level* level, Py_ssize_t image_stride, const real* weights,
    Py_ssize_t band_rows, Py_ssize_t start, Py_ssize_t stop, real* bands,
) noexcept nogil:
    cdef Py_ssize_t row = start % band_rows, count
    cdef double probe = 0
    level.image.data += start // band_rows * image_stride
    while start < stop:
        count = min(band_rows - row, stop - start)
        probe += halve_image(
            kind, level, weights, row, row + count, bands + start * level.band_columns
        )
        level.image.data += image_stride
        start, row = start + count, 0
    return probe == 0


def halve(images, weights, str mode, bands, Py_ssize_t start, Py_ssize_t stop):
    """Write rows `start` to `stop` of `bands`, counted through the stack; say if all are finite.

    `weights` is the low-pass filter reversed, of even length. It and `bands` are contiguous and
    of the working type.
    """
    cdef Level level
    cdef Scratch scratch
    cdef Py_buffer view, taps, out
    cdef Py_ssize_t image_stride = images.strides[0]
    cdef bint finite
    level.mode = MODES[mode]
    scratch.allocation = NULL
    # Releasing a buffer that has no owner does nothing.
    memset(&view, 0, sizeof(view))
    taps = out = view
    try:
        describe(images[0], &view, &level.image)
        PyObject_GetBuffer(weights, &taps, PyBUF_C_CONTIGUOUS)
        PyObject_GetBuffer(bands, &out, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
        level.image.aligned &= image_stride % level.image.itemsize == 0
        level.taps, level.band_columns = taps.shape[0], out.shape[2]
        level.margin = level.taps // 2 - 1 if level.mode == PERIODIZATION else level.taps - 2
        lay_out(&level, &scratch, out.itemsize)
        with nogil:
            if out.itemsize == 8:
                finite = halve_stack(
                    <f64v*>NULL, &level, image_stride, <const double*>taps.buf, out.shape[1],
                    start, stop, <double*>out.buf,
                )
            else:
                finite = halve_stack(
                    <f32v*>NULL, &level, image_stride, <const float*>taps.buf, out.shape[1],
                    start, stop, <float*>out.buf,
                )
    finally:
        release(&scratch)
        PyBuffer_Release(&view)
        PyBuffer_Release(&taps)
        PyBuffer_Release(&out)
    return finite
