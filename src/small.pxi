# The covariance or Gram solver in one call, for data so small that Python's own overhead would
# be much of a fit. It takes only the plain case, and leaves every difficulty to the general path.

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from matrix cimport Matrix, describe, plain, read, transposed
from rows cimport dot, fix_sign, project_out, rescale
from scratch cimport Scratch, release, reserve, take
from simd cimport f64v
from symmetric cimport diagonalise, work_items

from numpy import empty

# Squaring resolves eigenvalues down to this share of the largest, with room to spare.
cdef double PLAIN_SHARE = 1e-5
# Centring about one row may cancel this factor of the whole, or of a standardised column.
cdef double MOST_CANCELLATION = 1e6, MOST_COLUMN_CANCELLATION = 1024

cdef struct Small:
    Matrix matrix
    double weight, share, tie
    bint center, standardize
    Py_ssize_t count
    double total
    double* values
    double* axes
    double* frame
    double* deviations


cdef double* data_of(array) except NULL:
    """Return the memory of a new float64 array, valid while the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef double* data = <double*>view.buf
    PyBuffer_Release(&view)
    return data


cdef bint find_frame(Small* fit, double* sums) noexcept nogil:
    """Put the matrix in its frame. Return False if that cannot be done accurately."""
    cdef Py_ssize_t d = fit.matrix.columns, j
    cdef double* frame = fit.frame
    cdef double* squares = sums + d
    cdef double spread, all_squares = 0, all_spread = 0
    cdef Matrix unweighted = fit.matrix
    unweighted.roots = NULL
    cdef Py_ssize_t heaviest = 0, i
    for i in range(fit.matrix.rows if fit.matrix.roots != NULL else 0):
        heaviest = i if fit.matrix.roots[i] > fit.matrix.roots[heaviest] else heaviest
    read(&unweighted, heaviest, 1, 0, d, frame, 0)
    for j in range(d):
        frame[d + j], frame[2 * d + j], sums[j], squares[j] = 1, 0, 0, 0
    fit.matrix.frame = frame
    sum_columns(&fit.matrix, Range(0, fit.matrix.rows), sums, squares)
    move_to_mean(frame, d, sums, fit.weight)
    for j in range(d):
        spread = max(squares[j] - sums[j] * sums[j] / fit.weight, 0.0)
        fit.deviations[j] = sqrt(spread / (fit.weight - 1))
    all_spread = dot(fit.deviations, fit.deviations, d) * fit.weight
    for j in range(d):
        all_squares += squares[j]
    for j in range(d if fit.standardize else 0):
        spread = fit.deviations[j] * fit.deviations[j] * fit.weight
        if not (1e-100 < spread < 1e100 and squares[j] < MOST_COLUMN_CANCELLATION * spread):
            return False
        frame[d + j] = 1 / fit.deviations[j]
        frame[2 * d + j] *= frame[d + j]
    for j in range(0 if fit.center else d):
        frame[j] = frame[2 * d + j] = 0
    return 1e-100 < all_spread and all_squares < MOST_CANCELLATION * all_spread


cdef int combine_rows(
    const Matrix* matrix, const double* weights, Py_ssize_t count, double* out
) except -1 nogil:
    """Set row r of `out` to the matrix's rows combined with row r of `weights`."""
    cdef Py_ssize_t n = matrix.rows, d = matrix.columns
    cdef Matrix columns = transposed(matrix), given = plain(weights, count, n, n)
    cdef Matrix target = plain(out, count, d, d), zero = plain(<double*>&ZEROS[0], d, count, 0)
    cdef Factor factor
    cdef Scratch scratch
    zero.column_stride = 0
    make_factor(&factor, &given, out, &scratch)
    try:
        multiply_rows(&columns, Range(0, d), &factor, out, <f64v*>NULL, zero, transposed(&target))
    finally:
        release(&scratch)
    return 0


cdef void complete(double* axes, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """Add an axis after `count` others: what they leave of the coordinate that they use least."""
    cdef double* axis = <double*>memset(axes + count * width, 0, width * 8)
    cdef Py_ssize_t least = 0, i, j
    for i in range(count):
        for j in range(width):
            axis[j] += axes[i * width + j] * axes[i * width + j]
    for j in range(width):
        least = j if axis[j] < axis[least] * (1 - 1e-6) else least
    memset(axis, 0, width * 8)
    axis[least] = 1
    project_out(axis, axes, count, width)
    rescale(axis, 1 / sqrt(dot(axis, axis, width)), width)


cdef int solve_small(Small* fit, Scratch* scratch) except -1 nogil:
    """Return whether the fit was made."""
    cdef Py_ssize_t n = fit.matrix.rows, d = fit.matrix.columns, size = min(n, d), i, j
    cdef double* square = <double*>memset(take(scratch, size * size * 8), 0, size * size * 8)
    cdef double* vectors = <double*>memset(take(scratch, size * size * 8), 0, size * 8)
    cdef double* spectrum = <double*>take(scratch, size * 8)
    cdef double* work = <double*>take(scratch, 0)
    cdef Block whole = Block(Range(0, size), Range(0, size), Range(0, max(n, d)))
    cdef double reached = 0
    if not find_frame(fit, work):
        return False
    cdef Matrix shorter = fit.matrix if n < d else transposed(&fit.matrix)
    add_block(&shorter, &whole, square, <f64v*>NULL, square, vectors)
    for i in range(size):
        fit.total += square[i * size + i]
        for j in range(i):
            square[i * size + j] = square[j * size + i]
    if not (fit.total < 1e100 and diagonalise(square, size, fit.total, spectrum, vectors, work)):
        return False
    # Centring takes one dimension from data that is not tall, and that axis is any that is left.
    cdef Py_ssize_t found = min(fit.count, n - fit.center)
    for i in range(found if fit.share else 0):
        reached += spectrum[i]
        fit.count = found = i + 1
        if reached > fit.share * fit.total:
            break
    if not spectrum[found - 1] > PLAIN_SHARE * spectrum[0]:
        return False
    memcpy(fit.values, spectrum, found * 8)
    if n < d:
        for i in range(found):
            rescale(vectors + i * size, 1 / sqrt(spectrum[i]), size)
        combine_rows(&fit.matrix, vectors, found, fit.axes)
    else:
        memcpy(fit.axes, vectors, found * d * 8)
    if found < fit.count:
        fit.values[found] = 0
        complete(fit.axes, found, d)
    for i in range(fit.count):
        fix_sign(fit.axes + i * d, d, fit.tie)
    return True


def fit_small(
    array, const double[::1] roots, double weight, bint center, bint standardize, Py_ssize_t count,
    double share, double tie,
):
    """Return the eigenvalues, axes, frame, column deviations and sum of squares, or None.

    There are `count` axes, at most the shorter side, or if `share` is not 0 the fewest that exceed
    it. `roots` is None or the roots of the rows' positive weights, which sum to `weight`. It
    declines data that is not finite or of extreme size, and eigenvalues too small to square.
    """
    cdef Py_buffer view
    cdef Small fit
    cdef Scratch scratch
    cdef bint made
    describe(array, &view, &fit.matrix)
    cdef Py_ssize_t width = fit.matrix.columns, size = min(fit.matrix.rows, width)
    scratch.allocation = NULL
    try:
        fit.weight, fit.share, fit.tie, fit.count, fit.total = weight, share, tie, count, 0
        fit.center, fit.standardize = center, standardize
        if roots is not None:
            fit.matrix.roots = &roots[0]
        values, axes = empty(count), empty((count, width))
        frame, deviations = empty((3, width)), empty(width)
        fit.values, fit.axes = data_of(values), data_of(axes)
        fit.frame, fit.deviations = data_of(frame), data_of(deviations)
        reserve(&scratch, (size * (2 * size + 1) + 2 * width + work_items(size)) * 8)
        with nogil:
            made = solve_small(&fit, &scratch)
    finally:
        release(&scratch)
        PyBuffer_Release(&view)
    if made and fit.count < count:
        values, axes = values[: fit.count], axes[: fit.count].copy()
    return (values, axes, frame, deviations, fit.total) if made else None
