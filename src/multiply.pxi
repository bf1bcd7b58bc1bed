# base + A Bᵀ, written to a result.

from cpython.buffer cimport PyBuffer_Release
from libc.math cimport NAN
from libc.string cimport memset

from lookahead cimport Lookahead, share_with, stretch_ahead
from matrix cimport Matrix, describe, plain, reads_by_row, transposed
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, ceil_div, f32v, f64v, lane_sum, real, realv,
    round_up,
)
from strips cimport Strips, strip_rows
from tile cimport TILE_DEPTH, Target, Tile, store_tile

cdef enum:
    OUTPUT_STRIPS = 16 * TILE_STRIPS
    RUN_BYTES = 16384
    CACHED_BYTES = 1000000

ctypedef fused summed:
    double
    float

cdef char[TILE_STRIPS * STRIP_BYTES] ZEROS


cdef inline bint store_line(
    const summed* totals, Py_ssize_t step, Py_ssize_t count, const char* base,
    Py_ssize_t base_stride, real* out,
) noexcept nogil:
    """Write base + totals to a contiguous line, and return whether all of it is finite."""
    cdef Py_ssize_t i
    cdef int faults = 0
    cdef real value
    for i in range(count):
        value = <real>(totals[i * step] + (<const double*>(base + i * base_stride))[0])
        faults |= value - value != 0
        out[i] = value
    return not faults


cdef bint store(
    const double* totals, Py_ssize_t pitch, Range rows, Range columns, Matrix base, Matrix out
) noexcept nogil:
    """Write a block of base + totals to `out`, along whichever of its axes is contiguous."""
    cdef Py_ssize_t step = 1, i
    cdef bint finite = True
    cdef const char* source
    cdef const char* target
    if out.column_stride != out.itemsize or out.columns == 1 and out.row_stride == out.itemsize:
        out, base = transposed(&out), transposed(&base)
        rows, columns, pitch, step = columns, rows, step, pitch
    cdef Py_ssize_t count = columns.stop - columns.start
    for i in range(rows.start, rows.stop):
        source = base.data + i * base.row_stride + columns.start * base.column_stride
        target = out.data + i * out.row_stride + columns.start * out.itemsize
        # Constant strides get their own, vectorised, copy of the loop.
        if out.itemsize == 8 and step == 1 and base.column_stride == 8:
            finite &= store_line(totals, 1, count, source, 8, <double*>target)
        elif out.itemsize == 8:
            finite &= store_line(totals, step, count, source, base.column_stride, <double*>target)
        elif step == 1 and base.column_stride == 8:
            finite &= store_line(totals, 1, count, source, 8, <float*>target)
        else:
            finite &= store_line(totals, step, count, source, base.column_stride, <float*>target)
        totals += pitch
    return finite


cdef inline bint goes_straight_out(
    const Matrix* left, const Factor* right, const real* _kind, const Matrix* base,
    const Matrix* out,
) noexcept nogil:
    """Whether one tile holds a whole sum, and the result's rows can take it as vectors."""
    cdef Py_ssize_t steps = block_steps(left, block_rows(left, left.columns, &right.strips))
    if left.columns > min(steps, <Py_ssize_t>TILE_DEPTH) or prefers_dots(right, left.columns):
        return False
    if out.itemsize != sizeof(real) or out.column_stride != sizeof(real):
        return False
    return base.row_stride == 0 or real is double and base.column_stride == 8


cdef inline void store_edge(
    const Tile* tile, Py_ssize_t strips, const real* kind, const Target* target, Py_ssize_t rows,
    Py_ssize_t columns, realv* faults,
) noexcept nogil:
    """Store a tile that would reach past the result's last row or column."""
    cdef realv[TILE_ROWS * TILE_VECTORS] sums
    cdef Py_ssize_t pitch = TILE_STRIPS * strip_rows(kind), i, j
    cdef Target aside = Target(<char*>&sums[0], &ZEROS[0], pitch * sizeof(real), 0)
    cdef real value
    cdef int bad = 0
    store_tile(tile, strips, &aside, faults)
    for j in range(columns):
        for i in range(TILE_ROWS):
            if i < rows:
                value = (<real*>&sums[0])[i * pitch + j]
                value += (<const real*>(target.base + i * target.base_row))[j]
                (<real*>(target.out + i * target.out_row))[j] = value
                bad |= value - value != 0
    if bad:
        (<real*>faults)[0] = NAN


cdef int multiply_straight(
    const Matrix* left, Range rows, const Strips* right, const real* kind, const realv* _lane_kind,
    Matrix base, Matrix out,
) except -1 nogil:
    cdef Py_ssize_t height = block_rows(left, left.columns, right), width = strip_rows(kind)
    # So many strips stay in the first-level cache while all of a block's rows meet them.
    cdef Py_ssize_t run = max(1, RUN_BYTES // (TILE_STRIPS * right.stride)) * TILE_STRIPS
    cdef Py_ssize_t row, count, first, group, strip, strips, columns, j
    cdef realv[TILE_ROWS] faults
    cdef const char* corner
    cdef Lookahead ahead
    cdef Target target = Target(NULL, NULL, out.row_stride, base.row_stride)
    cdef Tile tile
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + out.columns * sizeof(real))
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef real* base_row = <real*>take(&scratch, 0)
    if base.row_stride == 0:
        for j in range(out.columns):
            base_row[j] = <real>(<const double*>(base.data + j * base.column_stride))[0]
        base.data = <const char*>base_row
    memset(faults, 0, sizeof(faults))
    tile.right_strip, tile.steps = right.stride, left.columns
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        ahead = rows_after(
            left, Range(row, row + count), rows.stop, ceil_div(right.count, TILE_STRIPS)
        )
        load_block(left, row, count, 0, left.columns, block, &tile)
        corner = tile.left
        for first from 0 <= first < right.count by run:
            if right.count * right.stride > CACHED_BYTES:
                ahead = stretch_ahead(
                    right.data + (first + run) * right.stride, run * right.stride,
                    ceil_div(count, TILE_ROWS) * run // TILE_STRIPS * tile.steps,
                )
            for group from 0 <= group < count by TILE_ROWS:
                tile.left = corner + group * tile.left_row
                for strip from first <= strip < min(first + run, right.count) by TILE_STRIPS:
                    strips = min(right.count - strip, <Py_ssize_t>TILE_STRIPS)
                    columns = min(strips * width, out.columns - strip * width)
                    tile.right = right.data + strip * right.stride
                    target.out = <char*>out.data + (row + group) * out.row_stride
                    target.out += strip * STRIP_BYTES
                    target.base = base.data + (row + group) * base.row_stride + strip * STRIP_BYTES
                    share_with(&ahead, &tile)
                    if count - group >= TILE_ROWS and columns == strips * width:
                        store_tile(&tile, strips, &target, &faults[0])
                    else:
                        store_edge(&tile, strips, kind, &target, count - group, columns, &faults[0])
    release(&scratch)
    for j in range(1, TILE_ROWS):
        faults[0] += faults[j]
    return lane_sum(faults[0]) == 0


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
    if goes_straight_out(left, right, kind, &base, &out):
        return multiply_straight(left, rows, &right.strips, kind, lane_kind, base, out)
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
                totals, pitch, some_rows,
                Range(strip * width, min(strip * width + pitch, out.columns)), base, out,
            )
    release(&scratch)
    return finite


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
