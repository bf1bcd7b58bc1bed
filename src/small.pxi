# The covariance or Gram solver in one call, for data so small that Python's own overhead would
# be most of a fit. It takes only the plain case, and leaves every difficulty to the general path.

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from matrix cimport Matrix, describe, read, transposed
from rows cimport add_rows, dots, fix_sign, rescale
from scratch cimport Scratch, release, reserve, take
from symmetric cimport diagonalise, work_items

from numpy import empty


cdef double* data_of(array) except NULL:
    """Return the memory of a new float64 array, valid while the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef double* data = <double*>view.buf
    PyBuffer_Release(&view)
    return data


cdef bint find_frame(
    Matrix* matrix, bint standardize, double* frame, double* deviations, double* sums
) noexcept nogil:
    """Centre `matrix` by filling `frame`. Return False if a column cannot be standardised."""
    cdef Py_ssize_t n = matrix.rows, d = matrix.columns, j
    cdef double scale
    read(matrix, 0, 1, 0, d, frame, 0)
    for j in range(d):
        frame[d + j], frame[2 * d + j], sums[j], sums[d + j] = 1, 0, 0, 0
    matrix.frame = frame
    sum_columns(matrix, Range(0, n), sums, sums + d)
    move_to_mean(frame, d, sums, n)
    for j in range(d):
        deviations[j] = sqrt(max(sums[d + j] - sums[j] * sums[j] / n, 0.0) / (n - 1))
    for j in range(d if standardize else 0):
        scale = 1 / deviations[j]
        if not (1e-60 < scale < 1e60 and sums[d + j] * scale * scale < 1024 * n):
            return False
        frame[d + j] = scale
        frame[2 * d + j] *= scale
    return True


cdef double solve_small(
    Matrix matrix, Py_ssize_t count, bint standardize, double least_share, double tie,
    double* values, double* axes, double* frame, double* deviations,
) except -1 nogil:
    """Return the sum of squares, or 0 to decline."""
    cdef Py_ssize_t d = matrix.columns, size = min(matrix.rows, d), depth = max(matrix.rows, d), i
    cdef bint wide = matrix.rows < d
    cdef double total = 0
    cdef Scratch scratch
    reserve(&scratch, (size * (depth + 2 * size + 1) + 2 * d + work_items(size)) * 8)
    cdef double* centred = <double*>take(&scratch, size * depth * 8)
    cdef double* square = <double*>take(&scratch, size * size * 8)
    cdef double* vectors = <double*>take(&scratch, size * size * 8)
    cdef double* spectrum = <double*>take(&scratch, size * 8)
    cdef double* work = <double*>take(&scratch, 0)
    if find_frame(&matrix, standardize, frame, deviations, work):
        if not wide:
            matrix = transposed(&matrix)
        read(&matrix, 0, size, 0, depth, centred, depth)
        for i in range(size):
            dots(<const double*>centred + i * depth, <const double*>centred, depth, i + 1, depth,
                 square + i * size)
            total += square[i * size + i]
    if not (
        1e-100 < total < 1e100
        and diagonalise(square, size, total, spectrum, vectors, work)
        and spectrum[count - 1] > least_share * spectrum[0]
    ):
        release(&scratch)
        return 0
    memcpy(values, spectrum, count * 8)
    for i in range(count):
        if wide:
            rescale(vectors + i * size, 1 / sqrt(values[i]), size)
            memset(axes + i * d, 0, d * 8)
            add_rows(axes + i * d, <const double*>vectors + i * size, <const double*>centred, d,
                     size, d)
        else:
            memcpy(axes + i * d, vectors + i * size, d * 8)
        fix_sign(axes + i * d, d, tie)
    release(&scratch)
    return total


def fit_small(array, Py_ssize_t count, bint standardize, double least_share, double tie):
    """Return the eigenvalues, axes, frame, column deviations and sum of squares, or None.

    It declines data that is not finite or of extreme size, and a last eigenvalue below
    `least_share` of the first.
    """
    cdef Py_buffer view
    cdef Matrix matrix
    cdef double total
    cdef double* out[4]
    describe(array, &view, &matrix)
    try:
        values, axes = empty(count), empty((count, matrix.columns))
        frame, deviations = empty((3, matrix.columns)), empty(matrix.columns)
        out[0], out[1] = data_of(values), data_of(axes)
        out[2], out[3] = data_of(frame), data_of(deviations)
        with nogil:
            total = solve_small(
                matrix, count, standardize, least_share, tie, out[0], out[1], out[2], out[3]
            )
    finally:
        PyBuffer_Release(&view)
    return (values, axes, frame, deviations, total) if total else None
