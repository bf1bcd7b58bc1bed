# The covariance or Gram solver in one call, for data so small that Python's own overhead would
# be much of a fit. It leaves data of extreme size, or that is not finite, to the general path.

from cpython.buffer cimport PyBuffer_Release
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from matrix cimport Matrix, describe, read, transposed
from orthonormal cimport complete, orthonormalise
from rows cimport dot, fix_sign, largest_magnitude, rescale, total_of
from scratch cimport Scratch, release, reserve, take
from symmetric cimport work_items

from numpy import empty

# Centring about a provisional origin may cancel the first factor of a square that is solved, and
# the second of a sum that only gives a column's deviation.
cdef double MOST_CANCELLATION = 2, MOST_IN_SUMS = 1024
cdef enum:
    SAMPLE_ROWS = 64

cdef struct Small:
    Matrix matrix
    double weight, tie
    bint center, standardize
    double* frame
    double* deviations
    double* axes
    Spectrum spectrum


cdef void start_frame(Small* fit, double* sums) noexcept nogil:
    """Put the origin at the heaviest row or, if the data is tall, at the mean of a few rows."""
    cdef Matrix sample = fit.matrix
    cdef Py_ssize_t n = sample.rows, d = sample.columns, heaviest = 0, i
    cdef double* frame = fit.frame
    if sample.roots != NULL:
        most = largest_magnitude(sample.roots, n)
        while sample.roots[heaviest] < most:
            heaviest += 1
    sample.roots = NULL
    read(&sample, heaviest, 1, 0, d, frame, 0)
    for i in range(d):
        frame[d + i], frame[2 * d + i] = 1, 0
    sample.frame = fit.matrix.frame = frame
    if n >= d:
        sample.rows = min(n, <Py_ssize_t>SAMPLE_ROWS)
        sample.row_stride *= n // sample.rows
        memset(sums, 0, 2 * (d + 8) * 8)
        sum_columns(&sample, Range(0, sample.rows), sums, sums + d + 8)
        for i in range(d):
            frame[i] += sums[i] / sample.rows


cdef bint is_constant(const Matrix* columns, Py_ssize_t j) noexcept nogil:
    """Whether a column with no squares is zero in its frame, and has not just underflowed."""
    cdef double[256] some
    cdef Py_ssize_t at, count
    if columns.kind != c"f" or columns.itemsize <= 4:
        return True
    for at in range(0, columns.columns, 256):
        count = min(256, columns.columns - at)
        read(columns, j, 1, at, count, &some[0], 0)
        if largest_magnitude(some, count):
            return False
    return True


cdef int measure(Small* fit, double* sums) except -1 nogil:
    """Move the frame to the mean and, for tall data, square it. False if that lost too much."""
    cdef Py_ssize_t n = fit.matrix.rows, d = fit.matrix.columns, i, j
    cdef double* squares = <double*>memset(sums, 0, 2 * (d + 8) * 8) + d + 8
    cdef double* square = fit.spectrum.square
    cdef double* spreads = fit.deviations
    cdef double freedom = fit.weight - 1, per_row = 1 / fit.weight, per_freedom = 1 / freedom
    cdef double most = MOST_IN_SUMS if n < d else MOST_CANCELLATION
    cdef double each = most if fit.standardize else MOST_IN_SUMS
    cdef Matrix columns = transposed(&fit.matrix)
    cdef bint accurate = True
    if n < d:
        sum_columns(&fit.matrix, Range(0, n), sums, squares)
    else:
        square_rows(&columns, square, sums)
        for i in range(d):
            squares[i] = square[i * d + i]
            for j in range(d):
                square[i * d + j] -= sums[i] * sums[j] * per_row
    move_to_mean(fit.frame, d, sums, fit.weight)
    for j in range(d):
        spreads[j] = sqrt(max(squares[j] - sums[j] * sums[j] * per_row, 0.0) * per_freedom)
    for j in range(d):
        accurate &= squares[j] <= each * spreads[j] * spreads[j] * freedom
    for j in range(d if fit.standardize else 0):
        if squares[j] < 1e-100:
            accurate &= fit.center and squares[j] == 0 and is_constant(&columns, j)
    return accurate and 1e-100 < total_of(squares, d) < most * dot(spreads, spreads, d) * freedom


cdef void finish_frame(Small* fit) noexcept nogil:
    """Standardise the frame, and the square of tall data, or put their mean back, as asked."""
    cdef Py_ssize_t d = fit.matrix.columns, tall = d if fit.matrix.rows >= d else 0, i, j
    cdef double* origin = fit.frame
    cdef double* scale = origin + d
    cdef double* offset = scale + d
    cdef double* square = fit.spectrum.square
    if not fit.center:
        for i in range(tall):
            for j in range(d):
                square[i * d + j] += origin[i] * origin[j] * fit.weight
        memset(origin, 0, d * 8)
        memset(offset, 0, d * 8)
    if fit.standardize:
        for j in range(d):
            scale[j] = 1 / fit.deviations[j] if fit.deviations[j] else 1
            offset[j] *= scale[j]
        for i in range(tall):
            for j in range(d):
                square[i * d + j] *= scale[i] * scale[j]


cdef int find_axes(Small* fit, Py_ssize_t count) except -1 nogil:
    """Turn eigenvectors into `count` axes. Those of wide data are Cᵀu/σ."""
    cdef Spectrum* pairs = &fit.spectrum
    cdef Py_ssize_t n = fit.matrix.rows, d = fit.matrix.columns, known = 0, sound = 0
    if n >= d:
        known = pairs.count
        memcpy(fit.axes, pairs.vectors, known * d * 8)
    else:
        while known < pairs.count and pairs.values[known] > 0:
            rescale(pairs.vectors + known * n, 1 / sqrt(pairs.values[known]), n)
            sound += pairs.values[known] > FIRM_SHARE * pairs.values[0]
            known += 1
        combine_rows(&fit.matrix, pairs.vectors, known, fit.axes)
        # Dividing by a small σ has magnified the errors.
        if not orthonormalise(fit.axes, sound, known, d):
            return False
    return complete(fit.axes, known, count, d, pairs.square)


cdef int solve_small(Small* fit, Py_ssize_t count) except -1 nogil:
    """Return how many axes were found: `count`, or those of a share, or 0 to decline."""
    cdef Spectrum* pairs = &fit.spectrum
    cdef Py_ssize_t n = fit.matrix.rows, d = fit.matrix.columns, i
    start_frame(fit, pairs.work)
    if not (measure(fit, pairs.work) or measure(fit, pairs.work)):  # again, from the mean
        return 0
    finish_frame(fit)
    if n < d:
        square_rows(&fit.matrix, pairs.square, NULL)
    pairs.matrix = transposed(&fit.matrix) if n < d else fit.matrix
    # Centring takes one dimension from data that is not tall, and that axis is any that is left.
    pairs.rank = min(n - fit.center, d)
    pairs.count = min(count, pairs.rank)
    if not find_spectrum(pairs):
        return 0
    pairs.left_over = max(pairs.left_over, 0.0) if pairs.count < pairs.rank else 0
    count = pairs.count if pairs.share else count
    for i in range(pairs.count, count):
        pairs.values[i] = 0
    if not find_axes(fit, count):
        return 0
    for i in range(count):
        fix_sign(fit.axes + i * d, d, fit.tie)
    return count


def fit_small(
    array, const double[::1] roots, double weight, bint center, bint standardize, Py_ssize_t count,
    double share, double tie,
):
    """Return None, or the eigenvalues, axes, frame, column deviations, and three numbers.

    Those are the sum of squares, what the axes leave of it, and the passes spent on refining. There
    are `count` axes, at most the shorter side, or if `share` is not 0 the fewest that exceed it.
    `roots` is None or the roots of the rows' positive weights, which sum to `weight`.
    """
    cdef Py_buffer view
    cdef Small fit
    cdef Spectrum* pairs = &fit.spectrum
    cdef Scratch scratch
    cdef Py_ssize_t found
    describe(array, &view, &fit.matrix)
    cdef Py_ssize_t width = fit.matrix.columns, size = min(fit.matrix.rows, width)
    scratch.allocation = NULL
    try:
        fit.weight, pairs.share, fit.tie = weight, share, tie
        fit.center, fit.standardize = center, standardize
        if roots is not None:
            fit.matrix.roots = &roots[0]
        axes, frame, deviations = empty((count, width)), empty((3, width)), empty(width)
        fit.axes, fit.frame, fit.deviations = data_of(axes), data_of(frame), data_of(deviations)
        reserve(&scratch, (size * (3 * size + 1) + max(2 * (width + 8), work_items(size))) * 8)
        pairs.values = <double*>take(&scratch, size * 8)
        pairs.square = <double*>take(&scratch, size * size * 8)
        pairs.vectors = <double*>take(&scratch, size * size * 8)
        pairs.rotation = <double*>take(&scratch, size * size * 8)
        pairs.work = <double*>take(&scratch, 0)
        with nogil:
            found = solve_small(&fit, count)
        if not found:
            return None
        values = empty(found)
        memcpy(data_of(values), pairs.values, found * 8)
    finally:
        release(&scratch)
        PyBuffer_Release(&view)
    axes = axes if found == count else axes[:found].copy()
    return values, axes, frame, deviations, pairs.total, pairs.left_over, pairs.passes
