"""Gabor filters as two 1-D passes, with the response and its pooling fused in.

A round Gaussian times a plane wave is a product of a column filter and a row filter, each with a
symmetric (cosine) and an antisymmetric (sine) part. The four real products are the same for every
mirror image of an angle, so a *group* of channels computes them once and differs only in signs.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, frexp, isfinite, ldexp, sqrt
from libc.string cimport memset

from matrix cimport Matrix, describe, read
from rows cimport largest_magnitude
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    broadcast, ceil_div, clear, f32v, f64v, lanes, prefetch, real, realv, round_up, separate_void,
)

cdef extern from "<math.h>" nogil:
    float sqrtf(float)
    float fabsf(float)

cdef enum:
    STRIP = 4         # vectors filtered at once: enough sums to hide the latency of each
    BLOCK_ROWS = 8    # rows that share a strip of the image while it is in cache

cdef enum Response:
    MAGNITUDE, EVEN, ODD, RECTIFIED

cdef struct Filter:
    Py_ssize_t start   # of its taps: a cosine and a sine for each distance from 0 to the radius
    Py_ssize_t radius
    Py_ssize_t waves   # whether it has a sine part

cdef struct Group:
    Filter down, across
    Py_ssize_t first, last  # its members

cdef struct Member:
    Py_ssize_t channel, sign_across, sign_down

cdef struct Job:
    Matrix image
    Py_ssize_t image_stride
    char* out
    Py_ssize_t out_stride, maps
    const void* taps
    const Group* groups
    const Member* members
    Py_ssize_t group_count, radius_down, radius_across
    Py_ssize_t cell_height, cell_width, cell_rows, cell_columns
    Response response
    bint root, pooled
    # Working memory. Rows are `span` long: a whole number of vectors.
    Py_ssize_t span, pitch, line_pitch
    double* row            # one row as it was read
    void* band             # the rows within reach, scaled
    Py_ssize_t* offsets    # where each row is in the band, mirrored ones included
    void* products         # one row after both passes, then its responses
    double* totals         # for each map, the column sums of the current cells
    double unit            # what undoes the scaling of the band


cdef inline Py_ssize_t mirrored(Py_ssize_t index, Py_ssize_t size) noexcept nogil:
    index = (index if index >= 0 else -1 - index) % (2 * size)
    return index if index < size else 2 * size - 1 - index


cdef inline realv load_once(const realv* source) noexcept nogil:
    """Load into a register. GCC would load again for each use, and loads are the bottleneck."""
    return (<volatile realv*>source)[0] if lanes(source) > 1 else source[0]


cdef inline void filter_vectors(
    const realv* kind, int count, const real* source, const Py_ssize_t* offsets, const real* taps,
    Py_ssize_t radius, bint waves, real* cosine, real* sine,
) noexcept nogil:
    cdef realv[STRIP] even, odd
    cdef realv even_tap, odd_tap, a, b
    cdef const realv* before
    cdef const realv* after
    cdef Py_ssize_t k
    cdef int v
    for v in range(count):
        clear(&even[v])
        clear(&odd[v])
    # Small taps first, which rounds less. The centre is met twice, so its tap is halved.
    for k in range(radius, -1, -1):
        before = <const realv*>(source + (offsets[-k] if offsets != NULL else -k))
        after = <const realv*>(source + (offsets[k] if offsets != NULL else k))
        broadcast(&even_tap, taps + 2 * k)
        broadcast(&odd_tap, taps + 2 * k + 1)
        for v in range(count):
            a, b = load_once(before + v), load_once(after + v)
            even[v] += even_tap * (a + b)
            if waves:
                odd[v] += odd_tap * (a - b)
    for v in range(count):
        (<realv*>cosine)[v] = even[v]
        if waves:
            (<realv*>sine)[v] = odd[v]


cdef inline void filter_strip(
    const realv* kind, Py_ssize_t left, const real* source, const Py_ssize_t* offsets,
    const real* taps, Py_ssize_t radius, bint waves, real* cosine, real* sine,
) noexcept nogil:
    """Convolve one strip with its neighbours at `offsets`, or along the row if there are none.

    It is shorter if only a few values are `left`. A literal count keeps the sums in registers.
    """
    if left > 3 * lanes(kind):
        filter_vectors(kind, STRIP, source, offsets, taps, radius, waves, cosine, sine)
    elif left > 2 * lanes(kind):
        filter_vectors(kind, 3, source, offsets, taps, radius, waves, cosine, sine)
    elif left > lanes(kind):
        filter_vectors(kind, 2, source, offsets, taps, radius, waves, cosine, sine)
    else:
        filter_vectors(kind, 1, source, offsets, taps, radius, waves, cosine, sine)


cdef separate_void filter_down(
    const realv* kind, const Job* job, const Filter* down, const Py_ssize_t* offsets,
    Py_ssize_t rows, real* lines,
) noexcept nogil:
    cdef const real* taps = <const real*>job.taps + down.start
    cdef const real* source
    cdef real* line
    cdef const Py_ssize_t* around
    cdef Py_ssize_t x, y, left, pitch = job.line_pitch, radius = down.radius
    cdef size_t byte
    for x from 0 <= x < job.span by STRIP * lanes(kind):
        source, left = <const real*>job.band + x, job.span - x
        # The hardware cannot follow this many rows at once, so fetch their next strip.
        for y in range(-radius, rows + radius if left > STRIP * lanes(kind) else -radius):
            for byte from 0 <= byte < STRIP * sizeof(realv) by 64:
                prefetch(<size_t>(source + offsets[y]) + STRIP * sizeof(realv) + byte)
        for y in range(rows):
            line, around = lines + 2 * y * pitch + x, &offsets[y]
            if down.waves:
                filter_strip(kind, left, source, around, taps, radius, True, line, line + pitch)
            else:
                filter_strip(kind, left, source, around, taps, radius, False, line, line + pitch)


cdef separate_void filter_across(
    const realv* kind, const Job* job, const Filter* across, real* line, real* cosine,
) noexcept nogil:
    cdef const real* taps = <const real*>job.taps + across.start
    cdef real* sine = cosine + job.span
    cdef Py_ssize_t x, span = job.span, radius = across.radius
    for x from 0 <= x < job.span by STRIP * lanes(kind):
        if across.waves:
            filter_strip(kind, span - x, line + x, NULL, taps, radius, True, cosine + x, sine + x)
        else:
            filter_strip(kind, span - x, line + x, NULL, taps, radius, False, cosine + x, sine + x)


cdef inline void fill_margins(real* line, Py_ssize_t width, Py_ssize_t radius) noexcept nogil:
    """Mirror a line at both ends. Filters come folded, so the radius is at most the width."""
    cdef Py_ssize_t k
    for k in range(radius):
        line[-1 - k] = line[k]
    for k in range(radius):
        line[width + k] = line[width - 1 - k]


cdef inline real square_root(real value) noexcept nogil:
    if real is double:
        return sqrt(value)
    else:
        return sqrtf(value)


cdef inline real absolute(real value) noexcept nogil:
    if real is double:
        return fabs(value)
    else:
        return fabsf(value)


cdef separate_void emit(
    const Job* job, real* values, char* out, Py_ssize_t index, Py_ssize_t y
) noexcept nogil:
    """Store row y of a map, or add it to its cells and store those once they are complete."""
    cdef Py_ssize_t width = job.image.columns, x, cell, left, right
    cdef Py_ssize_t cell_row = y // job.cell_height, rows = y % job.cell_height + 1
    cdef real* target = <real*>out + (index * job.cell_rows + cell_row) * job.cell_columns
    cdef double* totals = job.totals + index * width
    cdef double total, unit = job.unit
    if job.root:
        for x in range(job.span):
            values[x] = square_root(values[x])
    if not job.pooled:
        for x in range(width):
            target[x] = <real>(values[x] * unit)
        return
    if rows == 1:
        memset(totals, 0, width * sizeof(double))
    for x in range(width):
        totals[x] += values[x]
    if rows == job.cell_height or y + 1 == job.image.rows:
        for cell in range(job.cell_columns):
            left = cell * job.cell_width
            right, total = min(left + job.cell_width, width), 0
            for x in range(left, right):
                total += totals[x]
            target[cell] = <real>(total / (rows * (right - left)) * unit)


cdef separate_void respond(
    const Job* job, const Member* member, real* products, char* out, Py_ssize_t y
) noexcept nogil:
    """Combine the four products, named by their part down and then across, for one channel."""
    cdef Py_ssize_t span = job.span, x
    cdef const real* cos_cos = products
    cdef const real* cos_sin = products + span
    cdef const real* sin_cos = products + 2 * span
    cdef const real* sin_sin = products + 3 * span
    cdef real* even = products + 4 * span
    cdef real* odd = products + 5 * span
    cdef real across = member.sign_across, down = member.sign_down, both = across * down
    cdef real even_part, odd_part
    cdef bint magnitude = job.response == MAGNITUDE
    for x in range(span):
        even_part = cos_cos[x] - both * sin_sin[x]
        odd_part = across * cos_sin[x] + down * sin_cos[x]
        if magnitude:
            even[x] = square_root(<real>(even_part * even_part + odd_part * odd_part))
        else:
            even[x], odd[x] = even_part, odd_part
    if job.response == RECTIFIED:
        for x in range(2 * span):
            even[x] = absolute(even[x])
        emit(job, even, out, 2 * member.channel, y)
        emit(job, odd, out, 2 * member.channel + 1, y)
    else:
        emit(job, odd if job.response == ODD else even, out, member.channel, y)


cdef inline void filter_band(
    const realv* kind, const Job* job, const Group* group, real* lines, char* out, Py_ssize_t top,
    Py_ssize_t bottom,
) noexcept nogil:
    cdef real* products = <real*>job.products
    cdef real* line
    cdef Py_ssize_t first, rows, y, part, member, parts = 1 + group.down.waves
    memset(products, 0, 4 * job.span * sizeof(real))
    for first from top <= first < bottom by BLOCK_ROWS:
        rows = min(<Py_ssize_t>BLOCK_ROWS, bottom - first)
        filter_down(
            kind, job, &group.down, job.offsets + job.radius_down + first - top, rows, lines
        )
        # All margins first: a vector load stalls on values that were only just stored.
        for y in range(rows):
            for part in range(parts):
                line = lines + (2 * y + part) * job.line_pitch
                fill_margins(line, job.image.columns, group.across.radius)
        for y in range(rows):
            for part in range(parts):
                line = lines + (2 * y + part) * job.line_pitch
                filter_across(kind, job, &group.across, line, products + 2 * part * job.span)
            for member in range(group.first, group.last):
                respond(job, &job.members[member], products, out, first + y)


cdef separate_void read_row(const Job* job, const Matrix* image, Py_ssize_t y) noexcept nogil:
    read(image, y, 1, 0, image.columns, job.row, 0)


cdef inline double load_band(
    Job* job, const Matrix* image, Py_ssize_t top, Py_ssize_t bottom, real* band
) noexcept nogil:
    """Load the rows that top..bottom depend on. Return their peak: infinity if one is NaN."""
    cdef Py_ssize_t radius = job.radius_down, x, y
    cdef Py_ssize_t first = max(top - radius, 0), last = min(bottom + radius, image.rows)
    cdef double peak = 0, row_peak, scale
    cdef int exponent
    cdef real* target
    for y in range(first, last):
        read_row(job, image, y)
        row_peak = largest_magnitude(job.row, image.columns)
        if not isfinite(row_peak):
            return INFINITY
        peak = max(peak, row_peak)
    # Scale by a power of 4, which is exact under a root too, to where squares have most room.
    frexp(peak, &exponent)
    exponent = min((480 if real is double else 48) - exponent, 1022) & ~1
    scale = ldexp(1, exponent)
    job.unit = ldexp(1, -exponent // 2 if job.root else -exponent)
    for y in range(first, last):
        read_row(job, image, y)
        target = band + (y - first) * job.pitch
        for x in range(image.columns):
            target[x] = <real>(job.row[x] * scale)
        for x in range(image.columns, job.span):
            target[x] = 0
    for y in range(top - radius, bottom + radius):
        job.offsets[y - top + radius] = (mirrored(y, image.rows) - first) * job.pitch
    return peak


cdef inline double filter_range(
    const realv* kind, const real* _scalar, Job* job, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    cdef Matrix image = job.image
    cdef Py_ssize_t margin = round_up(job.radius_across, lanes(kind))
    cdef Py_ssize_t rows = min((stop - start) * job.cell_height, image.rows)
    cdef Py_ssize_t reached = rows + 2 * job.radius_down, index, top, bottom, group
    cdef double peak = 0
    cdef Scratch scratch
    job.span = round_up(image.columns, lanes(kind))
    # An odd number of cache lines, so that the rows of a strip do not evict each other.
    job.pitch = (ceil_div(job.span * sizeof(real), 64) | 1) * 64 // sizeof(real)
    job.line_pitch = job.pitch + 2 * margin
    cdef Py_ssize_t band_size = min(reached, image.rows) * job.pitch * sizeof(real)
    cdef Py_ssize_t lines_size = 2 * min(rows, <Py_ssize_t>BLOCK_ROWS) * job.line_pitch
    cdef Py_ssize_t products_size = 6 * job.span * sizeof(real)
    cdef Py_ssize_t totals_size = job.maps * image.columns * 8 if job.pooled else 0
    lines_size *= sizeof(real)
    reserve(
        &scratch,
        band_size + lines_size + products_size + totals_size + (image.columns + reached) * 8,
    )
    job.band = take(&scratch, band_size)
    job.products = take(&scratch, products_size)
    job.totals = <double*>take(&scratch, totals_size)
    job.row = <double*>take(&scratch, image.columns * 8)
    job.offsets = <Py_ssize_t*>take(&scratch, reached * sizeof(Py_ssize_t))
    cdef real* lines = <real*>memset(take(&scratch, lines_size), 0, lines_size) + margin
    for index in range(start // job.cell_rows, ceil_div(stop, job.cell_rows)):
        top = max(start - index * job.cell_rows, 0) * job.cell_height
        bottom = min((stop - index * job.cell_rows) * job.cell_height, image.rows)
        image.data = job.image.data + index * job.image_stride
        peak = max(peak, load_band(job, &image, top, bottom, <real*>job.band))
        if peak == INFINITY:
            break
        for group in range(job.group_count):
            filter_band(
                kind, job, &job.groups[group], lines, job.out + index * job.out_stride, top, bottom
            )
    release(&scratch)
    return peak


def filter_cells(
    images, out, taps, const Py_ssize_t[:, ::1] groups, const Py_ssize_t[:, ::1] members,
    int response, bint root, Py_ssize_t cell_height, Py_ssize_t cell_width, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Fill rows start..stop of cells, counted through the whole stack, for the given groups.

    `out` is (images, maps, rows, columns), contiguous within an image, and of the type of `taps`.
    Return the largest magnitude read, or infinity, with `out` unfinished, if one was not finite.
    """
    cdef Job job
    cdef Py_buffer image_view, out_view, taps_view
    cdef Py_ssize_t group
    cdef double peak
    job.groups, job.group_count = <const Group*>&groups[0, 0], groups.shape[0]
    job.members = <const Member*>&members[0, 0]
    job.radius_down = job.radius_across = 0
    for group in range(job.group_count):
        job.radius_down = max(job.radius_down, job.groups[group].down.radius)
        job.radius_across = max(job.radius_across, job.groups[group].across.radius)
    job.response, job.root = <Response>response, root
    job.cell_height, job.cell_width = cell_height, cell_width
    job.pooled = cell_height > 1 or cell_width > 1
    job.image_stride, job.out_stride = images.strides[0], out.strides[0]
    job.maps, job.cell_rows, job.cell_columns = out.shape[1:]
    memset(&image_view, 0, sizeof(Py_buffer))  # releasing an empty view does nothing
    out_view = taps_view = image_view
    try:
        describe(images[0], &image_view, &job.image)
        job.image.aligned &= job.image_stride % job.image.itemsize == 0
        PyObject_GetBuffer(out, &out_view, PyBUF_STRIDES | PyBUF_WRITABLE)
        PyObject_GetBuffer(taps, &taps_view, PyBUF_STRIDES)
        job.out, job.taps = <char*>out_view.buf, taps_view.buf
        with nogil:
            if out_view.itemsize == 8:
                peak = filter_range(<f64v*>NULL, <double*>NULL, &job, start, stop)
            else:
                peak = filter_range(<f32v*>NULL, <float*>NULL, &job, start, stop)
    finally:
        PyBuffer_Release(&image_view)
        PyBuffer_Release(&out_view)
        PyBuffer_Release(&taps_view)
    return peak
