# A streamed matrix times a packed one: A Bᵀ, and Aᵀ(A Bᵀ) in a single pass over A.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.string cimport memset

from matrix cimport Matrix, describe, plain, read, reads_by_row, transposed
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, f32v, f64v, real, realv, round_up,
)
from strips cimport Strips, pack, strip_rows, strips_for
from tile cimport TILE_DEPTH, Tile, add_tile

cdef enum:
    # A block of the streamed matrix is up to LINES lines of LINE_ITEMS along its contiguous axis.
    LINES = 32
    LINE_ITEMS = 512
    LINE_PADDING = 16
    BLOCK_BYTES = LINES * (LINE_ITEMS + LINE_PADDING) * 8
    OUTPUT_STRIPS = 16 * TILE_STRIPS


@cython.final
cdef class Packed:
    """All of a reader's rows in strips, ready to be shared between threads."""

    cdef Strips strips
    cdef Scratch scratch
    cdef char working
    cdef Py_ssize_t rows, columns

    def __cinit__(self, Reader reader not None):
        self.working, self.rows, self.columns = reader.working, reader.rows, reader.columns
        if self.working == DOUBLE:
            self.strips = strips_for(<double*>NULL, self.rows, self.columns)
        else:
            self.strips = strips_for(<float*>NULL, self.rows, self.columns)
        reserve(&self.scratch, self.strips.count * self.strips.stride)
        self.strips.data = <char*>take(&self.scratch, 0)
        with nogil:
            if self.working == DOUBLE:
                pack(&reader.matrix, 0, self.rows, 0, self.columns, <double*>NULL, &self.strips)
            else:
                pack(&reader.matrix, 0, self.rows, 0, self.columns, <float*>NULL, &self.strips)

    def __dealloc__(self):
        release(&self.scratch)

    cdef int check(self, Reader reader) except -1:
        if reader.working != self.working or reader.columns != self.columns:
            raise ValueError("the factors differ in depth or working type")
        return 0


cdef inline Py_ssize_t block_rows(const Matrix* matrix, Py_ssize_t depth) noexcept nogil:
    if not reads_by_row(matrix):
        return LINE_ITEMS // 2
    return LINES * min(8, max(1, TILE_DEPTH // depth))


cdef void accumulate(
    const Matrix* left, Range rows, Range depth, const Strips* right, real* block,
    const realv* lane_kind, double* totals, Py_ssize_t pitch,
) noexcept nogil:
    """Add left[rows, depth] times the strips to `totals`, whose rows are padded to whole tiles."""
    cdef Matrix columns = transposed(left)
    cdef bint by_row = reads_by_row(left)
    cdef Py_ssize_t height = block_rows(left, depth.stop - depth.start)
    cdef Py_ssize_t length = LINES * LINE_ITEMS // height
    cdef Py_ssize_t row = rows.start, at, count, steps, line, step, strip, group, i
    cdef Tile tile
    tile.right_strip = right.stride
    while row < rows.stop:
        count = min(height, rows.stop - row)
        at = depth.start
        while at < depth.stop:
            steps = min(length, depth.stop - at)
            if by_row:
                line = steps + (LINE_PADDING if steps >= TILE_DEPTH else 0)
                read(left, row, count, at, steps, block, line)
                memset(block + count * line, 0, (-count & (TILE_ROWS - 1)) * line * sizeof(real))
                tile.left_row, tile.left_step = line * sizeof(real), sizeof(real)
            else:
                line = round_up(count, TILE_ROWS) + LINE_PADDING // 2
                read(&columns, at, steps, row, count, block, line)
                for i in range(count, round_up(count, TILE_ROWS)):
                    for step in range(steps):
                        block[step * line + i] = 0
                tile.left_row, tile.left_step = sizeof(real), line * sizeof(real)
            for step from 0 <= step < steps by TILE_DEPTH:
                tile.steps = min(<Py_ssize_t>TILE_DEPTH, steps - step)
                for strip from 0 <= strip < right.count by TILE_STRIPS:
                    tile.right = (
                        right.data + strip * right.stride + (at - depth.start + step) * STRIP_BYTES
                    )
                    for group from 0 <= group < count by TILE_ROWS:
                        tile.left = <char*>block + group * tile.left_row + step * tile.left_step
                        add_tile(
                            &tile, right.count - strip, lane_kind,
                            totals + (row - rows.start + group) * pitch + strip * strip_rows(block),
                            pitch,
                        )
            at += steps
        row += count


cdef inline bint store_line(
    const double* totals, Py_ssize_t step, Py_ssize_t count, const char* base,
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
    if out.column_stride != out.itemsize:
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


cdef int multiply_rows(
    const Matrix* left, Range rows, const Strips* right, const real* kind, const realv* lane_kind,
    Matrix base, Matrix out,
) except -1 nogil:
    cdef Py_ssize_t height = block_rows(left, left.columns), width = strip_rows(kind), strip
    cdef Py_ssize_t pitch = min(right.count, <Py_ssize_t>OUTPUT_STRIPS) * width
    cdef Range some_rows = Range(rows.start, rows.start)
    cdef Strips some_strips = right[0]
    cdef bint finite = True
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + height * pitch * 8)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* totals = <double*>take(&scratch, height * pitch * 8)
    while some_rows.stop < rows.stop:
        some_rows = Range(some_rows.stop, min(some_rows.stop + height, rows.stop))
        for strip from 0 <= strip < right.count by OUTPUT_STRIPS:
            some_strips.data = right.data + strip * right.stride
            some_strips.count = min(<Py_ssize_t>OUTPUT_STRIPS, right.count - strip)
            memset(totals, 0, round_up(some_rows.stop - some_rows.start, TILE_ROWS) * pitch * 8)
            accumulate(
                left, some_rows, Range(0, left.columns), &some_strips, block, lane_kind, totals,
                pitch,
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
                    &left.matrix, Range(start, stop), &right.strips, <double*>NULL, <f64v*>NULL,
                    addend, target,
                )
            else:
                finite = multiply_rows(
                    &left.matrix, Range(start, stop), &right.strips, <float*>NULL, <f32v*>NULL,
                    addend, target,
                )
    finally:
        PyBuffer_Release(&view)
    return finite


cdef int add_normal_rows(
    const Matrix* matrix, Range rows, const Strips* vectors, const real* kind,
    const realv* lane_kind, double[:, ::1] out,
) except -1 nogil:
    cdef Matrix columns = transposed(matrix), scores_by_vector, scores_by_row
    cdef Py_ssize_t height = block_rows(matrix, matrix.columns), count, i, j
    cdef Py_ssize_t pitch = vectors.count * strip_rows(kind)
    cdef Py_ssize_t size = round_up(matrix.columns, TILE_ROWS) * pitch * 8
    if reads_by_row(matrix):
        height = max(height, 2 * LINES)
    cdef Strips packed = strips_for(kind, pitch, height)
    cdef Range some_rows = Range(rows.start, rows.start)
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + height * pitch * 8 + packed.count * packed.stride + size)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* scores = <double*>take(&scratch, height * pitch * 8)
    cdef double* totals = <double*>memset(take(&scratch, size), 0, size)
    packed.data = <char*>take(&scratch, 0)
    while some_rows.stop < rows.stop:
        some_rows = Range(some_rows.stop, min(some_rows.stop + height, rows.stop))
        count = some_rows.stop - some_rows.start
        memset(scores, 0, height * pitch * 8)
        accumulate(
            matrix, some_rows, Range(0, matrix.columns), vectors, block, lane_kind, scores, pitch
        )
        scores_by_row = plain(scores, count, pitch, pitch)
        scores_by_vector = transposed(&scores_by_row)
        pack(&scores_by_vector, 0, pitch, 0, count, kind, &packed)
        # The rows are still in cache for their second use.
        accumulate(
            &columns, Range(0, matrix.columns), some_rows, &packed, block, lane_kind, totals, pitch
        )
    for j in range(out.shape[1]):
        for i in range(out.shape[0]):
            out[i, j] += totals[j * pitch + i]
    release(&scratch)
    return 0


def add_normal(
    Reader reader not None, Packed vectors not None, Py_ssize_t start, Py_ssize_t stop,
    double[:, ::1] out,
):
    """Add Aᵀ(A v) to a row of `out` for each packed row v, over rows start to stop of A."""
    cdef Range rows = Range(start, stop)
    vectors.check(reader)
    with nogil:
        if reader.working == DOUBLE:
            add_normal_rows(&reader.matrix, rows, &vectors.strips, <double*>NULL, <f64v*>NULL, out)
        else:
            add_normal_rows(&reader.matrix, rows, &vectors.strips, <float*>NULL, <f32v*>NULL, out)
