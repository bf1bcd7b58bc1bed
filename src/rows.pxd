# One vector against a few rows: the products that are too thin for a tile.
#
# Rows go several at a time, which shares the loads of the vector and hides the latency of the sums.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

from simd cimport (
    TILE_ROWS, broadcast, ceil_div, clear, f32_folded, f32v, f64_max, f64_positive, f64_splat,
    f64_times_sign, f64_transpose, f64v, lane, lane_sum, lanes, real, realv,
)

cdef enum:
    SHORT_ROW_BYTES = 128
    LONGEST_SUM = 128  # terms in one lane, before they join a float64 total


cdef inline void sum_across(const realv* vectors, double* sums) noexcept nogil:
    """Sum the lanes of each of TILE_ROWS vectors, in float64."""
    cdef f64v[TILE_ROWS] wide
    cdef int width = lanes(&wide[0]), r, i
    for r in range(TILE_ROWS):
        if realv is f64v:
            wide[r] = vectors[r]
        else:
            wide[r] = f32_folded(vectors[r])
    for r in range(TILE_ROWS // width):
        f64_transpose(&wide[r * width])
        for i in range(1, width):
            wide[r * width] += wide[r * width + i]
        (<f64v*>sums)[r] = wide[r * width]


cdef inline void dot_group(
    const realv* vector, realv ending, const real** rows, Py_ssize_t size, double* out
) noexcept nogil:
    """Multiply TILE_ROWS rows by whole vectors, and their last entries by `ending`."""
    cdef realv[TILE_ROWS] sums, others
    cdef Py_ssize_t whole = (size - 1) // lanes(vector), at
    cdef int r
    for r in range(TILE_ROWS):
        sums[r] = ending * (<const realv*>(rows[r] + size - lanes(vector)))[0]
    if whole & 1:
        for r in range(TILE_ROWS):
            sums[r] += vector[0] * (<const realv*>rows[r])[0]
    if whole > 1:
        for r in range(TILE_ROWS):
            clear(&others[r])
        for at in range(whole & 1, whole, 2):
            for r in range(TILE_ROWS):
                others[r] += vector[at] * (<const realv*>rows[r])[at]
                sums[r] += vector[at + 1] * (<const realv*>rows[r])[at + 1]
        for r in range(TILE_ROWS):
            sums[r] += others[r]
    sum_across(&sums[0], out)


cdef inline void dots_as(
    const realv* kind, const real* vector, const real* rows, Py_ssize_t pitch, Py_ssize_t count,
    Py_ssize_t size, double* out,
) noexcept nogil:
    cdef int width = lanes(kind), r
    cdef const real* group[TILE_ROWS]
    cdef double[TILE_ROWS] sums, totals
    cdef real[16] last
    cdef Py_ssize_t first, apart, piece, i, done = 0
    if size < width:
        for first in range(count):
            out[first] = 0
            for i in range(size):
                out[first] += vector[i] * rows[first * pitch + i]
        return
    for r in range(width):  # the last vector overlaps the one before
        last[r] = vector[size - width + r] if r >= -size & (width - 1) else 0
    cdef realv ending = (<realv*>&last[0])[0]
    while size * sizeof(real) <= SHORT_ROW_BYTES and done + TILE_ROWS <= count:
        for r in range(TILE_ROWS):
            group[r] = rows + (done + r) * pitch
        dot_group(<const realv*>vector, ending, group, size, out + done)
        done += TILE_ROWS
    # Longer rows are taken far apart, to make streams that the hardware can fetch ahead.
    apart = ceil_div(count - done, TILE_ROWS)
    for first in range(done, done + apart):
        for r in range(TILE_ROWS):
            group[r] = rows + min(first + r * apart, count - 1) * pitch
            totals[r] = 0
        i = 0
        while i < size:
            piece = size - i if size - i < 2 * LONGEST_SUM * width else LONGEST_SUM * width
            dot_group(
                <const realv*>(vector + i),
                ending if i + piece == size else (<const realv*>(vector + i + piece - width))[0],
                group, piece, sums,
            )
            for r in range(TILE_ROWS):
                totals[r] += sums[r]
                group[r] += piece
            i += piece
        for r in range(TILE_ROWS):
            out[min(first + r * apart, count - 1)] = totals[r]


cdef inline void dots(
    const real* vector, const real* rows, Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t size,
    double* out,
) noexcept nogil:
    """Set out[r] to the dot product of `vector` and row r."""
    if real is double:
        dots_as(<f64v*>NULL, vector, rows, pitch, count, size, out)
    else:
        dots_as(<f32v*>NULL, vector, rows, pitch, count, size, out)


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef f64v[4] sums
    cdef int width = lanes(&sums[0]), r
    cdef Py_ssize_t vectors = size // width, i
    cdef double rest = 0
    for r in range(4):
        clear(&sums[r])
    for i in range(0, vectors - 3, 4):
        for r in range(4):
            sums[r] += (<const f64v*>a)[i + r] * (<const f64v*>b)[i + r]
    for i in range(vectors - vectors % 4, vectors):
        sums[0] += (<const f64v*>a)[i] * (<const f64v*>b)[i]
    for i in range(vectors * width, size):
        rest += a[i] * b[i]
    return lane_sum(<f64v>((sums[0] + sums[1]) + (sums[2] + sums[3]))) + rest


cdef inline double squared_length_as(
    const realv* kind, const real* vector, Py_ssize_t size
) noexcept nogil:
    cdef realv[2] sums
    cdef const realv* whole = <const realv*>vector
    cdef Py_ssize_t count = size // lanes(kind), i
    cdef double rest = 0
    clear(&sums[0])
    clear(&sums[1])
    for i in range(0, count - 1, 2):
        sums[0] += whole[i] * whole[i]
        sums[1] += whole[i + 1] * whole[i + 1]
    if count % 2:
        sums[0] += whole[count - 1] * whole[count - 1]
    for i in range(count * lanes(kind), size):
        rest += vector[i] * vector[i]
    return rest + lane_sum(<realv>(sums[0] + sums[1])) if count else rest


cdef inline double squared_length(const real* vector, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t piece = LONGEST_SUM * sizeof(f32v) // 4, at
    cdef double total = 0
    if real is double:
        return squared_length_as(<f64v*>NULL, vector, size)
    else:
        for at from 0 <= at < size by piece:
            total += squared_length_as(<f32v*>NULL, vector + at, min(piece, size - at))
        return total


cdef inline double total_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double[8] sums
    cdef Py_ssize_t i, j
    for j in range(8):
        sums[j] = 0
    for i in range(0, count - 7, 8):
        for j in range(8):
            sums[j] += values[i + j]
    for i in range(count - count % 8, count):
        sums[0] += values[i]
    return (sums[0] + sums[1] + sums[2] + sums[3]) + (sums[4] + sums[5] + sums[6] + sums[7])


cdef inline void rescale(double* vector, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        vector[i] *= factor


cdef inline f64v magnitude(f64v value) noexcept nogil:
    return f64_times_sign(value, value)


cdef inline double largest_magnitude(const double* vector, Py_ssize_t size) noexcept nogil:
    """Return the largest magnitude, or NaN if there is one."""
    cdef f64v[4] peaks, totals
    cdef f64v value, zero = f64_splat(0)
    cdef Py_ssize_t width = lanes(&zero), whole = size - size % (4 * width), i
    cdef double peak = 0, total  # which is NaN only if a value is
    cdef int r
    for r in range(4):
        peaks[r] = totals[r] = zero
    for i in range(0, whole // width, 4):
        for r in range(4):
            value = magnitude((<const f64v*>vector)[i + r])
            peaks[r] = f64_max(peaks[r], value)
            totals[r] += value
    peaks[0] = f64_max(f64_max(peaks[0], peaks[1]), f64_max(peaks[2], peaks[3]))
    total = lane_sum(<f64v>((totals[0] + totals[1]) + (totals[2] + totals[3])))
    for r in range(width):
        peak = max(peak, lane(&peaks[0], r))
    for i in range(whole, size):
        peak = max(peak, fabs(vector[i]))
        total += fabs(vector[i])
    return peak if total == total else total


cdef inline void fix_sign(double* vector, Py_ssize_t size, double tie) noexcept nogil:
    """Make the largest entry positive. The first within a share `tie` of it counts as it."""
    cdef double least = largest_magnitude(vector, size) * (1 - tie)
    cdef f64v below = f64_splat(least * (1 - DBL_EPSILON))
    cdef Py_ssize_t i = 0
    while i + lanes(&below) < size and not f64_positive(
        magnitude((<f64v*>(vector + i))[0]) - below
    ):
        i += lanes(&below)
    while fabs(vector[i]) < least:
        i += 1
    if vector[i] < 0:
        for i in range(size):
            vector[i] = 0 - vector[i]


cdef inline void add_row_group(
    const realv* kind, int group, real* vector, const real* weights, const real* rows,
    Py_ssize_t pitch, Py_ssize_t size,
) noexcept nogil:
    """Add 1, 2, 4 or 8 rows. Given as a constant, that number unrolls the loop."""
    cdef int width = lanes(kind), r
    cdef realv[8] factors
    cdef realv[2] sums
    cdef Py_ssize_t whole = size - size % width, i
    for r in range(group):
        broadcast(&factors[r], weights + r)
    for i from 0 <= i < whole by width:
        sums[0] = (<realv*>(vector + i))[0]
        clear(&sums[1])
        for r in range(group):
            sums[r % 2] += factors[r] * (<const realv*>(rows + r * pitch + i))[0]
        (<realv*>(vector + i))[0] = sums[0] + sums[1]
    for i in range(whole, size):
        for r in range(group):
            vector[i] += weights[r] * rows[r * pitch + i]


cdef inline void add_rows_as(
    const realv* kind, real* vector, const real* weights, const real* rows, Py_ssize_t pitch,
    Py_ssize_t count, Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t first
    for first in range(0, count - 7, 8):
        add_row_group(kind, 8, vector, weights + first, rows + first * pitch, pitch, size)
    first = count - count % 8
    if count & 4:
        add_row_group(kind, 4, vector, weights + first, rows + first * pitch, pitch, size)
    first += count & 4
    if count & 2:
        add_row_group(kind, 2, vector, weights + first, rows + first * pitch, pitch, size)
    first += count & 2
    if count & 1:
        add_row_group(kind, 1, vector, weights + first, rows + first * pitch, pitch, size)


cdef inline void add_rows(
    real* vector, const real* weights, const real* rows, Py_ssize_t pitch, Py_ssize_t count,
    Py_ssize_t size,
) noexcept nogil:
    """Add weights[r] times row r to `vector`, for every r."""
    if real is double:
        add_rows_as(<f64v*>NULL, vector, weights, rows, pitch, count, size)
    else:
        add_rows_as(<f32v*>NULL, vector, weights, rows, pitch, count, size)


cdef inline void project_out(
    double* vector, const double* rows, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    """Remove from `vector` its part along each of `count` contiguous orthonormal rows."""
    cdef double[8] weights
    cdef Py_ssize_t first, group, r
    for first in range(0, count, 8):
        group = min(8, count - first)
        dots(<const double*>vector, rows + first * size, size, group, size, weights)
        for r in range(group):
            weights[r] = -weights[r]
        add_rows(vector, &weights[0], rows + first * size, size, group, size)
