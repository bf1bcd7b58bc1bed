# Weighted sums of each row's squared scores and squared residual, with no table of scores.

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memset

from lookahead cimport Lookahead
from matrix cimport Matrix
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    TILE_ROWS, TILE_STRIPS, ceil_div, f32v, f64_splat, f64_transpose, f64v, lane, lanes, real,
    realv, round_up,
)
from strips cimport strip_rows

cdef struct Form:
    const double* along
    double across, least_share


cdef inline void sum_squares(
    double* scores, Py_ssize_t rows, Py_ssize_t pitch, Py_ssize_t count, const double* weights,
    double* plain_sums, double* weighted_sums,
) noexcept nogil:
    """Square the scores in place, and sum each row, as many at once as a vector has lanes."""
    cdef f64v[8] plain_rows, weighted_rows
    cdef f64v* square
    cdef int width = lanes(&plain_rows[0]), r
    cdef Py_ssize_t i, j
    for i from 0 <= i < rows by width:
        for r in range(width):
            plain_rows[r] = weighted_rows[r] = f64_splat(0)
        for j from 0 <= j < count by width:
            for r in range(width):
                square = <f64v*>(scores + (i + r) * pitch + j)
                square[0] *= square[0]
                plain_rows[r] += square[0]
                weighted_rows[r] += square[0] * (<const f64v*>(weights + j))[0]
        f64_transpose(plain_rows)
        f64_transpose(weighted_rows)
        for r in range(1, width):
            plain_rows[0] += plain_rows[r]
            weighted_rows[0] += weighted_rows[r]
        (<f64v*>(plain_sums + i))[0] = plain_rows[0]
        (<f64v*>(weighted_sums + i))[0] = weighted_rows[0]


cdef Py_ssize_t evaluate_rows(
    const Matrix* left, Range rows, const Factor* axes, Form form, const real* kind,
    const realv* lane_kind, double* out, double* by_axis,
) except -1 nogil:
    cdef Py_ssize_t height = block_rows(left, left.columns, &axes.strips)
    cdef Py_ssize_t row, count, i, j, left_out = 0
    cdef Py_ssize_t pitch = axes.strips.count * strip_rows(kind)
    cdef double[MOST_ROWS] lengths, kept, weighted
    cdef double left_over, value
    cdef bint sure
    cdef f64v total
    cdef Lookahead next_rows
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + (height + 1) * pitch * 8)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* scores = <double*>take(&scratch, height * pitch * 8)
    cdef double* along = <double*>memset(take(&scratch, 0), 0, pitch * 8)
    memcpy(along, form.along, axes.count * 8)
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        next_rows = rows_after(
            left, Range(row, row + count), rows.stop, ceil_div(axes.strips.count, TILE_STRIPS)
        )
        memset(scores, 0, round_up(count, TILE_ROWS) * pitch * 8)
        memset(lengths, 0, count * 8)
        accumulate(
            left, Range(row, row + count), Range(0, left.columns), axes, block, lane_kind, scores,
            pitch, &next_rows, &lengths[0] if form.across else NULL,
        )
        sum_squares(scores, count, pitch, axes.count, along, kept, weighted)
        for i in range(count):
            left_over = lengths[i] - kept[i] if form.across else 0
            value = weighted[i] + form.across * left_over
            sure = (left_over >= form.least_share * lengths[i]) & (value < INFINITY)
            out[row + i] = value if sure else NAN
            left_out += not sure
        for j from 0 <= j < (axes.count if by_axis != NULL else 0) by lanes(&total):
            total = f64_splat(0)
            for i in range(count):
                if out[row + i] == out[row + i]:
                    total += (<f64v*>(scores + i * pitch + j))[0]
            for i in range(min(lanes(&total), axes.count - j)):
                by_axis[j + i] += lane(&total, i)
    release(&scratch)
    return left_out


def quadratic(
    Reader left not None, Packed axes not None, const double[::1] along, double across,
    double least_share, double[::1] out, Py_ssize_t start, Py_ssize_t stop, double[::1] by_axis,
):
    """Set out[i] to Σ along·score² + across·residual², from start to stop; axes are orthonormal.

    The residual is a difference. A row gets NaN if that is under `least_share` of its square, or
    if it is not finite; return how many did. `by_axis` is None, or sums the others' scores².
    """
    cdef Form form = Form(&along[0], across, least_share)
    cdef Range rows = Range(start, stop)
    cdef double* sums = NULL
    cdef Py_ssize_t left_out
    axes.check(left)
    if start == stop:
        return 0
    if by_axis is not None:
        sums = &by_axis[0]
    with nogil:
        if left.working == DOUBLE:
            left_out = evaluate_rows(
                &left.matrix, rows, &axes.factor, form, <double*>NULL, <f64v*>NULL, &out[0], sums
            )
        else:
            left_out = evaluate_rows(
                &left.matrix, rows, &axes.factor, form, <float*>NULL, <f32v*>NULL, &out[0], sums
            )
    return left_out
