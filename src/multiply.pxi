# A streamed matrix times a packed one: A Bᵀ, and Aᵀ(A Bᵀ) in a single pass over A.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_with
from matrix cimport Matrix, describe, plain, read, reads_by_row, transposed
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, ceil_div, f32v, f64v, lanes, real, realv, round_up,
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


cdef inline bint multiplies_in_place(const Matrix* matrix, const real* _kind) noexcept nogil:
    """Whether tiles can take their values straight from the array."""
    if matrix.frame != NULL or matrix.roots != NULL or matrix.swapped or not matrix.aligned:
        return False
    # Steps of a whole page would all fall in one cache set.
    return matrix.kind == c"f" and matrix.itemsize == sizeof(real) and (
        matrix.column_stride == sizeof(real)
        or matrix.row_stride == sizeof(real) and matrix.column_stride % 1024 != 0
    )


cdef inline Lookahead rows_after(
    const Matrix* matrix, Range present, Py_ssize_t stop, Py_ssize_t panels
) noexcept nogil:
    """Plan to fetch the next rows while the present ones meet `panels` tile-wide panels."""
    cdef Py_ssize_t count = present.stop - present.start
    return look_ahead(
        matrix, present.stop, min(count, stop - present.stop), 0, matrix.columns,
        ceil_div(count, TILE_ROWS) * matrix.columns * panels,
    )


cdef inline void add_panels(
    Tile* tile, const char* left, Py_ssize_t rows, const Strips* right, Py_ssize_t first_step,
    Py_ssize_t steps, const realv* kind, double* totals, Py_ssize_t pitch, Lookahead* plan,
) noexcept nogil:
    """Add a block, whose strides `tile` holds, times the strips from `first_step` on."""
    cdef Py_ssize_t stride = ceil_div(steps, ceil_div(steps, TILE_DEPTH)), step, strip, width, group
    cdef int per_strip = STRIP_BYTES // sizeof(realv) * lanes(kind)
    tile.right_strip = right.stride
    for step from 0 <= step < steps by stride:
        tile.steps, strip = min(stride, steps - step), 0
        while strip < right.count:
            width = min(right.count - strip, <Py_ssize_t>TILE_STRIPS)
            if TILE_STRIPS == 3 and right.count - strip == 4:
                width = 2  # a last strip on its own would have too few sums to hide their latency
            tile.right = right.data + strip * right.stride + (first_step + step) * STRIP_BYTES
            for group from 0 <= group < rows by TILE_ROWS:
                tile.left = left + group * tile.left_row + step * tile.left_step
                share_with(plan, tile)
                add_tile(tile, width, kind, totals + group * pitch + strip * per_strip, pitch)
            strip += width


cdef void accumulate(
    const Matrix* left, Range rows, Range depth, const Strips* right, real* block,
    const realv* lane_kind, double* totals, Py_ssize_t pitch, Lookahead* next_rows,
) noexcept nogil:
    """Add left[rows, depth] times the strips to `totals`, whose rows are padded to whole tiles."""
    cdef Matrix columns = transposed(left)
    cdef bint by_row = reads_by_row(left)
    cdef Py_ssize_t height = block_rows(left, depth.stop - depth.start)
    cdef Py_ssize_t length = LINES * LINE_ITEMS // height if by_row else LINES
    length = ceil_div(depth.stop - depth.start, ceil_div(depth.stop - depth.start, length))
    cdef Py_ssize_t row = rows.start, at, count, steps, line, step, i
    cdef bint in_place = multiplies_in_place(left, block)
    cdef const char* corner
    cdef Lookahead next_block  # for rows so long that the next ones would not fit in cache
    cdef Tile tile
    while row < rows.stop:
        count = min(height, rows.stop - row)
        at = depth.start
        while at < depth.stop:
            steps, corner = min(length, depth.stop - at), <const char*>block
            if in_place and count % TILE_ROWS == 0:
                corner = left.data + row * left.row_stride + at * left.column_stride
                tile.left_row, tile.left_step = left.row_stride, left.column_stride
            elif by_row:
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
            if next_rows.line_bytes == 0:
                next_block = look_ahead(
                    left, row, count, at + steps, min(length, depth.stop - at - steps),
                    ceil_div(count, TILE_ROWS) * steps * ceil_div(right.count, TILE_STRIPS),
                )
            add_panels(
                &tile, corner, count, right, at - depth.start, steps, lane_kind,
                totals + (row - rows.start) * pitch, pitch,
                next_rows if next_rows.line_bytes else &next_block,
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
    cdef Lookahead next_rows
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + height * pitch * 8)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* totals = <double*>take(&scratch, height * pitch * 8)
    while some_rows.stop < rows.stop:
        some_rows = Range(some_rows.stop, min(some_rows.stop + height, rows.stop))
        next_rows = rows_after(left, some_rows, rows.stop, ceil_div(right.count, TILE_STRIPS))
        for strip from 0 <= strip < right.count by OUTPUT_STRIPS:
            some_strips.data = right.data + strip * right.stride
            some_strips.count = min(<Py_ssize_t>OUTPUT_STRIPS, right.count - strip)
            memset(totals, 0, round_up(some_rows.stop - some_rows.start, TILE_ROWS) * pitch * 8)
            accumulate(
                left, some_rows, Range(0, left.columns), &some_strips, block, lane_kind, totals,
                pitch, &next_rows,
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
    cdef Lookahead next_rows
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + height * pitch * 8 + packed.count * packed.stride + size)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* scores = <double*>take(&scratch, height * pitch * 8)
    cdef double* totals = <double*>memset(take(&scratch, size), 0, size)
    packed.data = <char*>take(&scratch, 0)
    while some_rows.stop < rows.stop:
        some_rows = Range(some_rows.stop, min(some_rows.stop + height, rows.stop))
        count = some_rows.stop - some_rows.start
        next_rows = rows_after(
            matrix, some_rows, rows.stop, 2 * ceil_div(vectors.count, TILE_STRIPS)
        )
        memset(scores, 0, height * pitch * 8)
        accumulate(
            matrix, some_rows, Range(0, matrix.columns), vectors, block, lane_kind, scores, pitch,
            &next_rows,
        )
        scores_by_row = plain(scores, count, pitch, pitch)
        scores_by_vector = transposed(&scores_by_row)
        pack(&scores_by_vector, 0, pitch, 0, count, kind, &packed)
        # The rows are still in cache for their second use.
        accumulate(
            &columns, Range(0, matrix.columns), some_rows, &packed, block, lane_kind, totals, pitch,
            &next_rows,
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
