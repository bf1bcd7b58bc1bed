# The symmetric eigensolver's entry points, and bisection.
#
# LAPACK bisects one eigenvalue at a time and waits on every division. Here all are bisected
# together, across vector lanes.

from libc.float cimport DBL_MIN
from libc.math cimport copysign, fabs
from libc.string cimport memcpy, memset

from scratch cimport Scratch, release, reserve, take
from simd cimport round_up
from symmetric cimport diagonalise, reflect_back, tridiagonalise, work_items

cdef enum:
    BISECTIONS = 56


def eigenpairs(
    const double[:, ::1] matrix, double scale, double[::1] values, double[:, ::1] vectors
):
    """Find all eigenpairs, largest first, of a matrix of about `scale`. False if that fails."""
    cdef Py_ssize_t size = matrix.shape[0]
    cdef bint converged
    cdef Scratch scratch
    reserve(&scratch, work_items(size) * 8)
    with nogil:
        converged = diagonalise(
            &matrix[0, 0], size, scale, &values[0], &vectors[0, 0], <double*>take(&scratch, 0)
        )
    release(&scratch)
    return converged


cdef class Tridiagonal:
    """The tridiagonal form of `matrix` / `scale`, written to `diagonal` and `beside`."""

    cdef Scratch scratch
    cdef double* work

    def __cinit__(
        self, const double[:, ::1] matrix, double scale, double[::1] diagonal, double[::1] beside
    ):
        cdef Py_ssize_t size = matrix.shape[0]
        reserve(&self.scratch, work_items(size) * 8)
        self.work = <double*>take(&self.scratch, 0)
        with nogil:
            tridiagonalise(&matrix[0, 0], size, scale, &diagonal[0], &beside[0], self.work)

    def __dealloc__(self):
        release(&self.scratch)

    def restore(self, double[:, ::1] vectors):
        """Turn rows that are eigenvectors of the tridiagonal form into those of the matrix."""
        with nogil:
            reflect_back(self.work, vectors.shape[1], &vectors[0, 0], vectors.shape[0])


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
                    above[j] += 0.5 + copysign(0.5, pivot[j])
            reach /= 2
            for j in range(count):
                guess[j] += reach if above[j] > j else -reach
        memcpy(&values[0], guess, values.shape[0] * 8)
    release(&scratch)
