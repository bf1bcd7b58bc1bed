# base + A Bᵀ, written to a result.

from cpython.buffer cimport PyBuffer_Release
from libc.string cimport memset

from lookahead cimport Lookahead
from matrix cimport Matrix, describe, plain
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, TILE_STRIPS, ceil_div, f32v, f64v, real, realv, round_up
from strips cimport strip_rows

cdef enum:
    OUTPUT_STRIPS = 16 * TILE_STRIPS


cdef int multiply_rows(
    const Matrix* left, Range rows, const Factor* right, const real* kind, const realv* lane_kind,
    Matrix base, Matrix out,
) except -1 nogil:
    cdef Py_ssize_t height = block_rows(left, left.columns, &right.strips)
    cdef Py_ssize_t width = strip_rows(kind), strip
    cdef Py_ssize_t pitch = min(right.strips.count, <Py_ssize_t>OUTPUT_STRIPS) * width
    cdef Range some_rows = Range(rows.start, rows.start)
    cdef Factor some = right[0]
    cdef bint finite = True
    cdef Lookahead ahead
    cdef Scratch scratch
    if suits_few(left, right):
        return multiply_few(left, rows, right, kind, base, out)
    if goes_straight_out(left, right, kind, &base, &out):
        return multiply_straight(left, rows, &right.strips, kind, lane_kind, base, out)
    if real is double and goes_straight_across(left, &base, &out):
        return multiply_across(left, rows, &right.strips, base, out)
    reserve(&scratch, BLOCK_BYTES + height * pitch * 8)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* totals = <double*>take(&scratch, height * pitch * 8)
    while some_rows.stop < rows.stop:
        some_rows = Range(some_rows.stop, min(some_rows.stop + height, rows.stop))
        ahead = rows_after(left, some_rows, rows.stop, ceil_div(right.strips.count, TILE_STRIPS))
        for strip from 0 <= strip < right.strips.count by OUTPUT_STRIPS:
            some.strips.data = right.strips.data + strip * right.strips.stride
            some.strips.count = min(<Py_ssize_t>OUTPUT_STRIPS, right.strips.count - strip)
            memset(totals, 0, round_up(some_rows.stop - some_rows.start, TILE_ROWS) * pitch * 8)
            accumulate(
                left, some_rows, Range(0, left.columns), &some, block, lane_kind, totals, pitch,
                &ahead, NULL,
            )
            finite &= store(
                totals, pitch, 1, some_rows,
                Range(strip * width, min(strip * width + pitch, out.columns)), base, out,
            )
    release(&scratch)
    return finite


cdef int multiply_matrices(
    const Matrix* left, const Matrix* right, Matrix base, Matrix out
) except -1 nogil:
    """Set `out` to base + A Bᵀ in float64, packing B for the occasion."""
    cdef double* kind = NULL
    cdef Factor factor
    cdef Scratch scratch
    make_factor(&factor, right, kind, &scratch)
    try:
        return multiply_rows(left, Range(0, left.rows), &factor, kind, <f64v*>NULL, base, out)
    finally:
        release(&scratch)


cdef inline Matrix zeros_matrix() noexcept nogil:
    cdef Matrix matrix = plain(<double*>&ZEROS[0], 0, 0, 0)
    matrix.column_stride = 0
    return matrix


cdef inline Matrix viewed(const double[:, :] array) noexcept:
    cdef Matrix matrix = plain(&array[0, 0], array.shape[0], array.shape[1], 0)
    matrix.row_stride, matrix.column_stride = array.strides[0], array.strides[1]
    matrix.aligned = (<size_t>matrix.data | matrix.row_stride | matrix.column_stride) % 8 == 0
    return matrix


def multiply_small(const double[:, :] a, const double[:, :] b, double[:, ::1] out, bint add):
    """Set `out` to a bᵀ, or add that to it, in one call. No axis may be empty."""
    cdef Matrix left = viewed(a), right = viewed(b), target = viewed(out)
    if (left.rows, right.rows, left.columns) != (target.rows, target.columns, right.columns):
        raise ValueError("the factors differ in depth, or do not match the result")
    with nogil:
        multiply_matrices(&left, &right, target if add else zeros_matrix(), target)


def multiply(
    Reader left not None, Packed right not None, const double[:, :] base, out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Set rows start to stop of `out` to base + A Bᵀ, and return whether they are finite.

    `out` is float32 or float64, contiguous along one axis. An axis of `base` may have length 1.
    """
    if start == stop or not right.rows:
        return True
    cdef Matrix target, addend = plain(&base[0, 0], left.rows, right.rows, 0)
    cdef Py_buffer view
    cdef bint finite
    right.check(left)
    addend.row_stride = base.strides[0] if base.shape[0] > 1 else 0
    addend.column_stride = base.strides[1] if base.shape[1] > 1 else 0
    describe(out, &view, &target)
    try:
        with nogil:
            if left.working == DOUBLE:
                finite = multiply_rows(
                    &left.matrix, Range(start, stop), &right.factor, <double*>NULL, <f64v*>NULL,
                    addend, target,
                )
            else:
                finite = multiply_rows(
                    &left.matrix, Range(start, stop), &right.factor, <float*>NULL, <f32v*>NULL,
                    addend, target,
                )
    finally:
        PyBuffer_Release(&view)
    return finite
