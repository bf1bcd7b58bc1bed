# One vector against a few rows: the products that are too thin for a tile.
#
# Rows go several at a time, which shares the loads of the vector and hides the latency of the sums.

from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy

from simd cimport broadcast, clear, f32v, f64v, lane_sum, lanes, real, realv


cdef inline void dots_as(
    const realv* kind, const real* vector, const real* rows, Py_ssize_t pitch, Py_ssize_t count,
    Py_ssize_t size, double* out,
) noexcept nogil:
    cdef int width = lanes(kind), r, half
    cdef realv sums[4][2]
    cdef const real* row[4]
    cdef double total
    cdef Py_ssize_t first, i, at, whole = size - size % (2 * width), quarter = (count + 3) // 4
    # A row from each quarter makes four long streams, which the hardware can fetch ahead.
    for first in range(quarter):
        for r in range(4):
            row[r] = rows + min(first + r * quarter, count - 1) * pitch
            clear(&sums[r][0])
            clear(&sums[r][1])
        for i in range(whole // (2 * width)):
            for half in range(2):
                at = (2 * i + half) * width
                for r in range(4):
                    sums[r][half] += (<const realv*>(vector + at))[0] * (
                        <const realv*>(row[r] + at)
                    )[0]
        for r in range(4):
            if first + r * quarter < count:
                total = lane_sum(<realv>(sums[r][0] + sums[r][1]))
                for i in range(whole, size):
                    total += vector[i] * row[r][i]
                out[first + r * quarter] = total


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
    if real is double:
        return squared_length_as(<f64v*>NULL, vector, size)
    else:
        return squared_length_as(<f32v*>NULL, vector, size)


cdef inline void rescale(double* vector, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        vector[i] *= factor


cdef inline double largest_magnitude(const double* vector, Py_ssize_t size) noexcept nogil:
    """Return the largest magnitude, or NaN if there is one."""
    # As integers, magnitudes keep their order, and their maximum vectorises.
    cdef int64_t largest = 0, bits
    cdef double peak
    cdef Py_ssize_t i
    for i in range(size):
        memcpy(&bits, vector + i, 8)
        largest = max(largest, bits & INT64_MAX)
    memcpy(&peak, &largest, 8)
    return peak


cdef inline void fix_sign(double* vector, Py_ssize_t size, double tie) noexcept nogil:
    """Make the largest entry positive. The first within a share `tie` of it counts as it."""
    cdef double peak = largest_magnitude(vector, size)
    cdef Py_ssize_t i = 0
    while fabs(vector[i]) < peak * (1 - tie):
        i += 1
    if vector[i] < 0:
        for i in range(size):
            vector[i] = 0 - vector[i]


cdef inline void add_rows_as(
    const realv* kind, real* vector, const real* weights, const real* rows, Py_ssize_t pitch,
    Py_ssize_t count, Py_ssize_t size,
) noexcept nogil:
    cdef int width = lanes(kind), r
    cdef realv[8] factors
    cdef realv even, odd
    cdef Py_ssize_t first, i, whole = size - size % width, grouped = count - count % 8
    cdef const real* row
    cdef real weight
    for first in range(0, grouped, 8):
        for r in range(8):
            broadcast(&factors[r], weights + first + r)
        for i from 0 <= i < whole by width:
            row, even = rows + first * pitch + i, (<realv*>(vector + i))[0]
            clear(&odd)
            for r in range(0, 8, 2):
                even += factors[r] * (<const realv*>(row + r * pitch))[0]
                odd += factors[r + 1] * (<const realv*>(row + (r + 1) * pitch))[0]
            (<realv*>(vector + i))[0] = even + odd
    for first in range(0 if whole < size else grouped, count):
        row, weight = rows + first * pitch, weights[first]
        for i in range(whole if first < grouped else 0, size):
            vector[i] += weight * row[i]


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
