# A few leading eigenpairs of a symmetric matrix that fits in cache, by way of tridiagonal form.
#
# LAPACK reads the matrix twice per Householder step, wakes BLAS threads that then spin beside
# ours, and bisects one eigenvalue at a time. Here one sweep applies the last reflector and
# multiplies by the next, and all eigenvalues are bisected together across vector lanes.

from libc.float cimport DBL_MIN
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memset

from rows cimport dot, dots
from scratch cimport Scratch, release, reserve, take
from simd cimport f64_splat, f64v, lane_sum, round_up

cdef enum:
    # Diagonal blocks of this size are kept whole, so that no row ends inside a vector.
    BLOCK = 8
    BISECTIONS = 56


cdef void sweep(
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
        below = row // BLOCK * BLOCK // width
        for i in range(below + BLOCK // width):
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


cdef double make_reflector(double* row, Py_ssize_t size) noexcept nogil:
    """Turn `row` into u such that I - u uᵀ maps it onto its last axis; return that coordinate."""
    cdef double last = row[size - 1], rest = dot(row, row, size - 1), length, scale
    cdef Py_ssize_t i
    if rest < 1e-280:  # nothing beside a matrix scaled to 1, and about to underflow
        memset(row, 0, size * 8)
        return last
    length = copysign(sqrt(rest + last * last), last)
    row[size - 1] += length
    scale = 1 / sqrt(length * row[size - 1])
    for i in range(size):
        row[i] *= scale
    return -length


cdef class Tridiagonal:
    """The tridiagonal form of `matrix` / `scale`, written to `diagonal` and `beside`."""

    cdef Scratch scratch
    cdef double* reflectors
    cdef Py_ssize_t size, pitch

    def __cinit__(
        self, const double[:, :] matrix, double scale, double[::1] diagonal, double[::1] beside
    ):
        cdef Py_ssize_t size = matrix.shape[0], pitch = (round_up(size, BLOCK) // 8 | 1) * 8, i, j
        self.size, self.pitch = size, pitch
        reserve(&self.scratch, (size + 5) * pitch * 8)
        cdef double* work = <double*>take(&self.scratch, (size + 1) * pitch * 8)
        cdef double* v = <double*>memset(take(&self.scratch, 0), 0, 4 * pitch * 8)
        cdef double* w = v + pitch
        cdef double* u = w + pitch
        cdef double* product = u + pitch
        cdef double* row
        cdef double half, shrink = 1 / scale
        self.reflectors = work
        with nogil:
            memset(work + size * pitch, 0, pitch * 8)
            for i in range(size):
                for j in range(round_up(i + 1, BLOCK)):
                    work[i * pitch + j] = matrix[i, j] * shrink if j < size else 0
            for i in range(size - 1, -1, -1):
                row = work + i * pitch
                for j in range(i + 1):
                    row[j] -= v[i] * w[j] + w[i] * v[j]
                diagonal[i] = row[i]
                if i == 0:
                    break
                beside[i - 1] = make_reflector(row, i)
                memcpy(u, row, i * 8)
                memset(u + i, 0, (pitch - i) * 8)
                memset(product, 0, pitch * 8)
                v[i] = w[i] = 0  # a sweep takes rows in pairs, and must leave this one alone
                sweep(work, pitch, i, v, w, u, product)
                half = dot(product, u, i) / 2
                for j in range(i):
                    v[j], w[j] = u[j], product[j] - half * u[j]

    def __dealloc__(self):
        release(&self.scratch)

    def restore(self, double[:, ::1] vectors):
        """Turn rows that are eigenvectors of the tridiagonal form into those of the matrix."""
        cdef Py_ssize_t size = self.size, first, count, i, r, j
        cdef double[4] weights
        cdef double weight
        cdef const double* u
        cdef double* vector
        with nogil:
            for first in range(0, vectors.shape[0], 4):
                count = min(4, vectors.shape[0] - first)
                for i in range(1, size):
                    u = self.reflectors + i * self.pitch
                    dots(u, <const double*>&vectors[first, 0], size, count, i, weights)
                    for r in range(count):
                        vector, weight = &vectors[first + r, 0], weights[r]
                        for j in range(i):
                            vector[j] -= weight * u[j]


def bisect(const double[::1] diagonal, const double[::1] beside, double[::1] values):
    """Set `values` to the largest eigenvalues of a tridiagonal matrix, in descending order."""
    cdef Py_ssize_t size = diagonal.shape[0], count = round_up(values.shape[0], 16), i, j
    cdef double reach = 0, entry, coupling
    cdef Scratch scratch
    reserve(&scratch, 3 * count * 8)
    cdef double* guess = <double*>memset(take(&scratch, count * 8), 0, count * 8)
    cdef double* pivot = <double*>take(&scratch, count * 8)
    cdef double* above = <double*>take(&scratch, count * 8)
    with nogil:
        for i in range(size):
            entry = (fabs(beside[i - 1]) if i else 0) + (fabs(beside[i]) if i + 1 < size else 0)
            reach = max(reach, fabs(diagonal[i]) + entry)
        for _ in range(BISECTIONS):
            for j in range(count):
                pivot[j], above[j] = 1, 0
            for i in range(size):
                # Sturm's count. A zero pivot gives an infinite one next, which counts correctly
                # as long as the coupling is not zero too.
                entry = diagonal[i]
                coupling = max(beside[i - 1] * beside[i - 1], DBL_MIN) if i else 0
                for j in range(count):
                    pivot[j] = (entry - guess[j]) - coupling / pivot[j]
                    above[j] += 1.0 if pivot[j] >= 0 else 0.0
            reach /= 2
            for j in range(count):
                guess[j] += reach if above[j] > j else -reach
        memcpy(&values[0], guess, values.shape[0] * 8)
    release(&scratch)
