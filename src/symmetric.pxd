# Eigenpairs of a symmetric matrix that fits in cache, by way of tridiagonal form.
#
# LAPACK reads the matrix twice per Householder step, and wakes BLAS threads that then spin
# beside ours. Here one sweep applies the last reflector and multiplies by the next.

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memset

from rows cimport dot, dots, rescale
from simd cimport f64_splat, f64v, lane_sum, round_up

cdef enum:
    # Diagonal blocks of this size are kept whole, so that no row ends inside a vector.
    DIAGONAL_BLOCK = 8
    MOST_SHIFTS = 60


cdef inline Py_ssize_t work_pitch(Py_ssize_t size) noexcept nogil:
    return (round_up(size, DIAGONAL_BLOCK) // DIAGONAL_BLOCK | 1) * DIAGONAL_BLOCK


cdef inline Py_ssize_t work_items(Py_ssize_t size) noexcept nogil:
    return (size + 6) * work_pitch(size)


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
    """Reduce the lower triangle of `matrix` / `scale`, and leave the reflectors in `work`."""
    cdef Py_ssize_t pitch = work_pitch(size), i, j
    cdef double* v = <double*>memset(work + size * pitch, 0, 5 * pitch * 8) + pitch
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


cdef inline void reflect_back(
    const double* work, Py_ssize_t size, double* vectors, Py_ssize_t count
) noexcept nogil:
    """Turn rows that are eigenvectors of the tridiagonal form into those of the matrix."""
    cdef Py_ssize_t first, group, i, r, j
    cdef double[4] weights
    cdef double weight
    cdef const double* u
    cdef double* vector
    for first in range(0, count, 4):
        group = min(4, count - first)
        for i in range(2, size):
            u = work + i * work_pitch(size)
            dots(u, <const double*>vectors + first * size, size, group, i, weights)
            for r in range(group):
                vector, weight = vectors + (first + r) * size, weights[r]
                for j in range(i):
                    vector[j] -= weight * u[j]


cdef inline void shifted_step(
    double* diagonal, double* beside, Py_ssize_t first, Py_ssize_t last, double* vectors,
    Py_ssize_t size,
) noexcept nogil:
    """One implicit QR step with Wilkinson's shift on an unreduced block, rotating `vectors`."""
    cdef double gap = (diagonal[last - 1] - diagonal[last]) / 2, edge = beside[last - 1]
    cdef double x = diagonal[first] - diagonal[last] + edge * edge / (
        gap + copysign(sqrt(gap * gap + edge * edge), gap)
    )
    cdef double bulge = beside[first], length, c, s, turn, upper
    cdef double* row
    cdef Py_ssize_t k, j
    for k in range(first, last):
        length = sqrt(x * x + bulge * bulge)
        if length < 1e-140:  # the block has split here
            return
        c, s = x / length, bulge / length
        if k > first:
            beside[k - 1] = length
        turn = s * (diagonal[k + 1] - diagonal[k]) + 2 * c * beside[k]
        diagonal[k] += s * turn
        diagonal[k + 1] -= s * turn
        x = beside[k] = c * turn - beside[k]
        if k + 1 < last:
            bulge = s * beside[k + 1]
            beside[k + 1] *= c
        row = vectors + k * size
        for j in range(size):
            upper = row[j]
            row[j] = c * upper + s * row[size + j]
            row[size + j] = c * row[size + j] - s * upper


cdef inline bint diagonalise(
    const double* matrix, Py_ssize_t size, double scale, double* values, double* vectors,
    double* work,
) noexcept nogil:
    """Find all eigenpairs, largest first, of a matrix of about `scale`. False if that fails."""
    cdef double* beside = work + work_items(size) - size
    cdef Py_ssize_t last = size - 1, shifts = 0, first, i, j, best
    cdef double negligible = 0
    tridiagonalise(matrix, size, scale, values, beside, work)
    memset(vectors, 0, size * size * 8)
    for i in range(size):
        vectors[i * size + i] = 1
        negligible = max(negligible, fabs(values[i]) * DBL_EPSILON / 4)
    while last > 0:
        first = last
        while first > 0 and fabs(beside[first - 1]) > negligible:
            first -= 1
        if first == last:
            last, shifts = last - 1, 0
        elif shifts == MOST_SHIFTS:
            return False
        else:
            shifted_step(values, beside, first, last, vectors, size)
            shifts += 1
    for i in range(size):
        best = i
        for j in range(i + 1, size):
            if values[j] > values[best]:
                best = j
        values[i], values[best] = values[best], values[i]
        for j in range(size if best != i else 0):
            vectors[i * size + j], vectors[best * size + j] = (
                vectors[best * size + j], vectors[i * size + j]
            )
    rescale(values, scale, size)
    reflect_back(work, size, vectors, size)
    return True
