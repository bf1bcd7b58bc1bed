# Reducing a symmetric matrix that fits in cache to tridiagonal form.
#
# LAPACK reads the matrix twice per Householder step, and wakes BLAS threads that then spin
# beside ours. Here one sweep applies the last reflector and multiplies by the next.

from libc.math cimport copysign, sqrt
from libc.string cimport memcpy, memset

from rows cimport dot, rescale
from simd cimport f64_splat, f64v, lane_sum, round_up

cdef enum:
    # Diagonal blocks of this size are kept whole, so that no row ends inside a vector.
    DIAGONAL_BLOCK = 8


cdef inline Py_ssize_t work_pitch(Py_ssize_t size) noexcept nogil:
    return (round_up(size, DIAGONAL_BLOCK) // DIAGONAL_BLOCK | 1) * DIAGONAL_BLOCK


cdef inline Py_ssize_t reduction_items(Py_ssize_t size) noexcept nogil:
    return (round_up(size, DIAGONAL_BLOCK) + 4) * work_pitch(size)


cdef inline void sweep(
    double* matrix, Py_ssize_t pitch, Py_ssize_t size, const double* v, const double* w,
    const double* u, double* product,
) noexcept nogil:
    """Subtract v wᵀ + w vᵀ from the leading rows of the lower triangle, and multiply it by u."""
    cdef int width = sizeof(f64v) // 8, r
    cdef f64v[2] row_v, row_w, row_u, sums
    cdef f64v column_v, column_w, column_u, column_sum, entry
    cdef f64v* rows[2]
    cdef Py_ssize_t row, i, below
    for row in range(0, size, 2):
        for r in range(2):
            rows[r] = <f64v*>(matrix + (row + r) * pitch)
            row_v[r], row_w[r] = f64_splat(v[row + r]), f64_splat(w[row + r])
            row_u[r], sums[r] = f64_splat(u[row + r]), f64_splat(0)
        below = row // DIAGONAL_BLOCK * DIAGONAL_BLOCK // width
        for i in range(below + DIAGONAL_BLOCK // width):
            column_v, column_w = (<const f64v*>v)[i], (<const f64v*>w)[i]
            column_u, column_sum = (<const f64v*>u)[i], (<f64v*>product)[i]
            for r in range(2):
                entry = rows[r][i] - row_v[r] * column_w - row_w[r] * column_v
                rows[r][i] = entry
                sums[r] += entry * column_u
                column_sum += entry * row_u[r]
            if i < below:
                (<f64v*>product)[i] = column_sum
        for r in range(2):
            product[row + r] += lane_sum(sums[r])


cdef inline double make_reflector(double* row, Py_ssize_t size) noexcept nogil:
    """Turn `row` into u such that I - u uᵀ maps it onto its last axis; return that coordinate."""
    cdef double last = row[size - 1], rest = dot(row, row, size - 1), length
    if rest < 1e-280:  # nothing beside a matrix scaled to 1, and about to underflow
        memset(row, 0, size * 8)
        return last
    length = copysign(sqrt(rest + last * last), last)
    row[size - 1] += length
    rescale(row, 1 / sqrt(length * row[size - 1]), size)
    return -length


cdef inline void tridiagonalise(
    const double* matrix, Py_ssize_t size, double scale, double* diagonal, double* beside,
    double* work,
) noexcept nogil:
    """Reduce the lower triangle of `matrix` / `scale`.

    Row i of `work` gets a reflector of length i. Zeros fill each diagonal block, and the rows that
    complete the last one.
    """
    cdef Py_ssize_t pitch = work_pitch(size), i, j
    memset(work + size * pitch, 0, (reduction_items(size) - size * pitch) * 8)
    cdef double* v = work + reduction_items(size) - 4 * pitch
    cdef double* w = v + pitch
    cdef double* u = w + pitch
    cdef double* product = u + pitch
    cdef double* row
    cdef double half, shrink = 1 / scale
    for i in range(size):
        for j in range(i + 1):
            work[i * pitch + j] = matrix[i * size + j] * shrink
        for j in range(i + 1, round_up(i + 1, DIAGONAL_BLOCK)):
            work[i * pitch + j] = matrix[j * size + i] * shrink if j < size else 0
    for i in range(size - 1, -1, -1):
        row = work + i * pitch
        for j in range(i + 1):
            row[j] -= v[i] * w[j] + w[i] * v[j]
        diagonal[i] = row[i]
        for j in range(i, round_up(i + 1, DIAGONAL_BLOCK)):
            row[j] = 0
        if i == 0:
            break
        beside[i - 1] = make_reflector(row, i)
        memcpy(u, row, i * 8)
        memset(product, 0, pitch * 8)
        u[i] = v[i] = w[i] = 0  # a sweep takes rows in pairs, and must leave this one alone
        sweep(work, pitch, i, v, w, u, product)
        half = dot(product, u, i) / 2
        for j in range(i):
            v[j], w[j] = u[j], product[j] - half * u[j]
