# Weighted sums of each row's squared scores and squared residual, with no table of scores.

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memset

from lookahead cimport Lookahead
from matrix cimport Matrix
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    TILE_ROWS, TILE_STRIPS, ceil_div, f32v, f64_splat, f64v, lane_sum, real, realv, round_up,
)
from strips cimport strip_rows

cdef struct Form:
    const double* along
    double across, least_share


cdef Py_ssize_t evaluate_rows(
    const Matrix* left, Range rows, const Factor* axes, Form form, const real* kind,
    const realv* lane_kind, double* out, double* by_axis,
) except -1 nogil:
    cdef Py_ssize_t height = block_rows(left, left.columns), row, count, i, j, left_out = 0
    cdef Py_ssize_t pitch = axes.strips.count * strip_rows(kind)
    cdef Py_ssize_t used = ceil_div(axes.count * 8, sizeof(f64v))
    cdef double[MOST_ROWS] lengths
    cdef double left_over
    cdef f64v kept, weighted
    cdef f64v* squares
    cdef Lookahead next_rows
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + (height + 2) * pitch * 8)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* scores = <double*>take(&scratch, height * pitch * 8)
    cdef f64v* along = <f64v*>memset(take(&scratch, pitch * 8), 0, pitch * 8)
    cdef f64v* sums = <f64v*>memset(take(&scratch, 0), 0, pitch * 8)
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
        for i in range(count):
            squares, kept, weighted = <f64v*>(scores + i * pitch), f64_splat(0), f64_splat(0)
            for j in range(used):
                squares[j] *= squares[j]
                kept += squares[j]
                weighted += squares[j] * along[j]
            left_over = lengths[i] - lane_sum(kept) if form.across else 0
            out[row + i] = lane_sum(weighted) + form.across * left_over
            if not (left_over >= form.least_share * lengths[i] and out[row + i] < INFINITY):
                out[row + i], left_out = NAN, left_out + 1
                continue
            for j in range(used if by_axis != NULL else 0):
                sums[j] += squares[j]
    for j in range(axes.count if by_axis != NULL else 0):
        by_axis[j] += (<double*>sums)[j]
    release(&scratch)
    return left_out


def quadratic(
    Reader left not None, Packed axes not None, const double[::1] along, double across,
    double least_share, double[::1] out, Py_ssize_t start, Py_ssize_t stop, double[::1] by_axis,
):
    """Set out[i] to Σ along·score² + across·residual², for rows start to stop and orthonormal axes.

    The residual is a difference. A row gets NaN if that is under `least_share` of its square, or
    if it is not finite; return how many did. `by_axis` is None, or takes the others' squared scores.
    """
    cdef Form form = Form(&along[0], across, least_share)
    cdef Range rows = Range(start, stop)
    cdef double* sums = NULL
    cdef Py_ssize_t left_out
    axes.check(left)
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
