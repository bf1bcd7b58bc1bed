# A streamed matrix times a packed one, a block at a time, into float64 totals.

cimport cython
from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_quickly, share_with
from matrix cimport Matrix, is_plain, read, reads_by_row, transposed
from rows cimport add_rows, dots, squared_length
from scratch cimport Scratch, release, reserve, take
from simd cimport STRIP_BYTES, TILE_ROWS, TILE_STRIPS, ceil_div, lanes, real, realv, round_up
from strips cimport Strips, pack, strips_for
from tile cimport TILE_DEPTH, OneTallStrip, Tile, add_fixed_tile, add_tile

cdef enum:
    # A block of the streamed matrix is up to LINES lines of LINE_ITEMS along its contiguous axis.
    LINES = 32
    LINE_ITEMS = 512
    LINE_PADDING = 16
    BLOCK_BYTES = LINES * (LINE_ITEMS + LINE_PADDING) * 8
    MOST_ROWS = LINE_ITEMS // 2
    CACHED_BYTES = 1000000
    DEEP_ROWS = 96       # of a block read down its columns, when it has many strips to meet

cdef struct Factor:
    Strips strips
    void* rows           # NULL, or a plain copy of rows so few that they would not fill a strip
    Py_ssize_t count, depth


cdef int make_factor(
    Factor* factor, const Matrix* matrix, const real* kind, Scratch* scratch
) except -1 nogil:
    """Pack a matrix's rows into `scratch`, which the caller releases."""
    cdef Strips strips = strips_for(kind, matrix.rows, matrix.columns)
    cdef bint few = 2 * matrix.rows * sizeof(real) <= STRIP_BYTES
    reserve(scratch, strips.count * strips.stride * (2 if few else 1))
    strips.data = <char*>take(scratch, strips.count * strips.stride)
    pack(matrix, 0, matrix.rows, 0, matrix.columns, kind, &strips)
    factor[0] = Factor(strips, NULL, matrix.rows, matrix.columns)
    if few:
        factor.rows = take(scratch, 0)
        read(matrix, 0, matrix.rows, 0, matrix.columns, <real*>factor.rows, matrix.columns)
    return 0


@cython.final
cdef class Packed:
    """All of a reader's rows in strips, ready to be shared between threads."""

    cdef Factor factor
    cdef Scratch scratch
    cdef char working
    cdef Py_ssize_t rows, columns

    def __cinit__(self, Reader reader not None):
        self.working, self.rows, self.columns = reader.working, reader.rows, reader.columns
        with nogil:
            if self.working == DOUBLE:
                make_factor(&self.factor, &reader.matrix, <double*>NULL, &self.scratch)
            else:
                make_factor(&self.factor, &reader.matrix, <float*>NULL, &self.scratch)

    def __dealloc__(self):
        release(&self.scratch)

    cdef int check(self, Reader reader) except -1:
        if reader.working != self.working or reader.columns != self.columns:
            raise ValueError("the factors differ in depth or working type")
        return 0


cdef inline bint prefers_dots(const Factor* right, Py_ssize_t depth) noexcept nogil:
    """Whether a block that is loaded already goes faster by dot products than by tiles."""
    return right.rows != NULL and depth >= 16 * (right.count - 1)


cdef inline Py_ssize_t block_rows(
    const Matrix* matrix, Py_ssize_t depth, const Strips* right
) noexcept nogil:
    if not reads_by_row(matrix):
        return MOST_ROWS if right.count <= TILE_STRIPS else DEEP_ROWS
    # A large right factor has to come from memory for each block, so blocks are then taller.
    cdef Py_ssize_t least = 4 if right.count * right.stride > CACHED_BYTES else 1
    return LINES * min(8, max(least, TILE_DEPTH // depth))


cdef inline Py_ssize_t block_steps(const Matrix* matrix, Py_ssize_t rows) noexcept nogil:
    if reads_by_row(matrix):
        return BLOCK_BYTES // 8 // round_up(rows, TILE_ROWS) - LINE_PADDING
    return LINES if rows > DEEP_ROWS else TILE_DEPTH


cdef inline bint multiplies_in_place(const Matrix* matrix, const real* kind) noexcept nogil:
    """Whether tiles can take their values straight from the array."""
    # Steps of a whole page would all fall in one cache set.
    return is_plain(matrix, kind) and (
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
    cdef bint few_sums = TILE_ROWS * STRIP_BYTES < 8 * sizeof(realv)
    cdef Py_ssize_t tall
    tile.right_strip, tile.right_step = right.stride, STRIP_BYTES
    for step from 0 <= step < steps by stride:
        tile.steps, strip = min(stride, steps - step), 0
        while strip < right.count:
            width = min(right.count - strip, <Py_ssize_t>TILE_STRIPS)
            if TILE_STRIPS == 3 and right.count - strip == 4:
                width = 2  # a last strip on its own would have too few sums to hide their latency
            tile.right = right.data + strip * right.stride + (first_step + step) * STRIP_BYTES
            tall = rows - rows % (2 * TILE_ROWS) if width == 1 and few_sums else 0
            for group from 0 <= group < tall by 2 * TILE_ROWS:
                tile.left = left + group * tile.left_row + step * tile.left_step
                share_quickly(plan, tile, 2)
                add_fixed_tile(
                    tile, <OneTallStrip*>NULL, kind, totals + group * pitch + strip * per_strip,
                    pitch,
                )
            for group from tall <= group < rows by TILE_ROWS:
                tile.left = left + group * tile.left_row + step * tile.left_step
                share_with(plan, tile)
                add_tile(tile, width, kind, totals + group * pitch + strip * per_strip, pitch)
            strip += width


cdef void load_block(
    const Matrix* left, Py_ssize_t row, Py_ssize_t count, Py_ssize_t at, Py_ssize_t steps,
    real* block, Tile* tile,
) noexcept nogil:
    """Point a tile's left side at a block: in the array if it can be, or else read into `block`."""
    cdef Matrix columns = transposed(left)
    cdef Py_ssize_t line, step, i
    # A last tile that is not full may run on into the next column, whose sums nothing reads.
    cdef bint inside = count % TILE_ROWS == 0 or (
        left.row_stride == sizeof(real) and left.column_stride >= TILE_ROWS * left.row_stride
        and at + steps < left.columns
    )
    tile.left = <const char*>block
    if inside and multiplies_in_place(left, block):
        tile.left = left.data + row * left.row_stride + at * left.column_stride
        tile.left_row, tile.left_step = left.row_stride, left.column_stride
    elif reads_by_row(left):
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


cdef void add_few(
    const Tile* tile, Py_ssize_t count, Py_ssize_t steps, const real* vector, double* totals,
    Py_ssize_t pitch,
) noexcept nogil:
    """Add a block's products with one vector, with the lanes along its contiguous axis."""
    cdef const real* block = <const real*>tile.left
    cdef Py_ssize_t size = sizeof(real), i
    cdef double[MOST_ROWS] by_dots
    cdef real[MOST_ROWS] by_rows
    if tile.left_step == size:
        dots(vector, block, tile.left_row // size, count, steps, by_dots)
        for i in range(count):
            totals[i * pitch] += by_dots[i]
    else:
        memset(by_rows, 0, count * size)
        add_rows(&by_rows[0], vector, block, tile.left_step // size, steps, count)
        for i in range(count):
            totals[i * pitch] += by_rows[i]


cdef void add_row_squares(
    const Tile* tile, Py_ssize_t count, Py_ssize_t steps, const real* _kind, double* squares
) noexcept nogil:
    cdef const real* line
    cdef Py_ssize_t i, step
    if tile.left_step == sizeof(real):
        for i in range(count):
            squares[i] += squared_length(<const real*>(tile.left + i * tile.left_row), steps)
    else:
        for step in range(steps):
            line = <const real*>(tile.left + step * tile.left_step)
            for i in range(count):
                squares[i] += line[i] * line[i]


cdef void accumulate(
    const Matrix* left, Range rows, Range depth, const Factor* right, real* block,
    const realv* lane_kind, double* totals, Py_ssize_t pitch, Lookahead* next_rows, double* squares,
) noexcept nogil:
    """Add left[rows, depth] times `right` to `totals`, whose rows are padded to whole tiles.

    `squares` is NULL, or takes the rows' sums of squares.
    """
    cdef Py_ssize_t height = block_rows(left, depth.stop - depth.start, &right.strips)
    cdef Py_ssize_t length = block_steps(left, max(min(height, rows.stop - rows.start), LINES))
    length = ceil_div(depth.stop - depth.start, ceil_div(depth.stop - depth.start, length))
    cdef Py_ssize_t row, at, count, steps, i
    cdef double* some_totals
    cdef Lookahead next_block  # for rows so long that the next ones would not fit in cache
    cdef Tile tile
    for row from rows.start <= row < rows.stop by height:
        count, some_totals = min(height, rows.stop - row), totals + (row - rows.start) * pitch
        for at from depth.start <= at < depth.stop by length:
            steps = min(length, depth.stop - at)
            load_block(left, row, count, at, steps, block, &tile)
            if squares != NULL:
                add_row_squares(&tile, count, steps, block, squares + row - rows.start)
            if prefers_dots(right, steps if tile.left_step == sizeof(real) else LINE_ITEMS):
                for i in range(right.count):
                    add_few(
                        &tile, count, steps, <const real*>right.rows + i * right.depth + at,
                        some_totals + i, pitch,
                    )
                continue
            if next_rows.line_bytes == 0:
                next_block = look_ahead(
                    left, row, count, at + steps, min(length, depth.stop - at - steps),
                    ceil_div(count, TILE_ROWS) * steps * ceil_div(right.strips.count, TILE_STRIPS),
                )
            add_panels(
                &tile, tile.left, count, &right.strips, at - depth.start, steps, lane_kind,
                some_totals, pitch, next_rows if next_rows.line_bytes else &next_block,
            )
