# A matrix times its own transpose.

from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_with
from matrix cimport Matrix, working
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, ceil_div, code_t, f32v, f64v, i32v, round_up,
    vector,
)
from strips cimport Strips, add_row_sums, pack, strip_rows, strips_for, word_bytes, word_items
from tile cimport TILE_DEPTH, Tile, add_tile

cdef struct Range:
    Py_ssize_t start, stop

cdef struct Block:
    Range left, right, depth


cdef inline Py_ssize_t panel_height(
    const Block* block, Py_ssize_t panel, Py_ssize_t width
) noexcept nogil:
    """How many left rows meet one tile-wide panel of right rows. The diagonal cuts them short."""
    cdef Py_ssize_t stop = min(block.left.stop, block.right.start + (panel + 1) * width)
    return stop - block.left.start


cdef void add_slab(
    const Block* block, const Strips* left, const Strips* right, const working* kind,
    const vector* lane_kind, double* totals, Lookahead* next_slab,
) noexcept nogil:
    cdef int per_strip = strip_rows(kind), width = per_strip * TILE_STRIPS
    cdef Tile tile = Tile(
        NULL, word_bytes(kind), STRIP_BYTES, NULL, right.stride, right.steps, 0, 0
    )
    cdef Py_ssize_t panel, group, row, strip
    cdef bint diagonal = block.left.start == block.right.start
    for panel in range(ceil_div(right.count, TILE_STRIPS)):
        for group in range(ceil_div(panel_height(block, panel, width), TILE_ROWS)):
            row = group * TILE_ROWS
            strip = max(panel * TILE_STRIPS, row // per_strip if diagonal else 0)
            tile.left = left.data + row // per_strip * left.stride + row % per_strip * tile.left_row
            tile.right = right.data + strip * right.stride
            share_with(next_slab, &tile)
            add_tile(
                &tile, min(right.count, (panel + 1) * TILE_STRIPS) - strip, lane_kind,
                totals + strip % TILE_STRIPS * per_strip, width,
            )
            totals += TILE_ROWS * width


cdef int add_block(
    const Matrix* matrix, const Block* block, const working* kind, const vector* lane_kind,
    double* out, double* out_sums,
) except -1 nogil:
    cdef Py_ssize_t rows = block.left.stop - block.left.start
    cdef Py_ssize_t columns = block.right.stop - block.right.start
    cdef Py_ssize_t slab = min(TILE_DEPTH * word_items(kind), block.depth.stop - block.depth.start)
    cdef Py_ssize_t width = strip_rows(kind) * TILE_STRIPS, panels = ceil_div(columns, width)
    cdef Strips left = strips_for(kind, rows, slab), right = strips_for(kind, columns, slab)
    cdef bint diagonal = block.left.start == block.right.start
    cdef Py_ssize_t panel, size = left.count * strip_rows(kind), at, i, j, first
    cdef Lookahead next_slab
    cdef Scratch scratch
    for panel in range(panels):
        size += round_up(panel_height(block, panel, width), TILE_ROWS) * width
    reserve(&scratch, size * 8 + (left.count + (0 if diagonal else right.count)) * left.stride)
    # Totals lie in the order that the tiles visit them, so they stream through the cache.
    cdef double* sums = <double*>memset(take(&scratch, size * 8), 0, size * 8)
    cdef double* totals = sums + left.count * strip_rows(kind)
    left.data = <char*>take(&scratch, left.count * left.stride)
    right.data = <char*>take(&scratch, 0)

    at = block.depth.start
    while at < block.depth.stop:
        slab = min(slab, block.depth.stop - at)
        pack(matrix, block.left.start, rows, at, slab, kind, &left)
        add_row_sums(&left, lane_kind, sums)
        if not diagonal:
            pack(matrix, block.right.start, columns, at, slab, kind, &right)
        at += slab
        next_slab = look_ahead(
            matrix, block.left.start, rows, at, min(slab, block.depth.stop - at),
            size // (TILE_ROWS * width) * left.steps,
        )
        add_slab(block, &left, &left if diagonal else &right, kind, lane_kind, totals, &next_slab)

    cdef double bias = DOT_BIAS if working is code_t else 0
    for panel in range(panels):
        first = block.right.start + panel * width
        for i in range(panel_height(block, panel, width)):
            at = block.left.start + i
            for j in range(max(first, at), min(first + width, block.right.stop)):
                out[at * matrix.rows + j] += totals[i * width + j - first] - bias * sums[i]
        totals += round_up(panel_height(block, panel, width), TILE_ROWS) * width
    if diagonal:
        for i in range(rows):
            out_sums[block.left.start + i] += sums[i]
    release(&scratch)
    return 0


def add_square(
    Reader reader not None, (Py_ssize_t, Py_ssize_t) left, (Py_ssize_t, Py_ssize_t) right,
    Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out, double[::1] sums,
):
    """Add one block of the upper triangle of A Aᵀ, over columns start to stop of A.

    `left` and `right` are equal or disjoint ranges of rows. Equal ones also add their row sums.
    """
    cdef Block block = Block(Range(left[0], left[1]), Range(right[0], right[1]), Range(start, stop))
    cdef double* square = &out[0, 0]
    with nogil:
        if reader.working == DOUBLE:
            add_block(&reader.matrix, &block, <double*>NULL, <f64v*>NULL, square, &sums[0])
        elif reader.working == SINGLE:
            add_block(&reader.matrix, &block, <float*>NULL, <f32v*>NULL, square, &sums[0])
        else:
            add_block(&reader.matrix, &block, <code_t*>NULL, <i32v*>NULL, square, &sums[0])


def mirror(double[:, ::1] matrix):
    """Copy the upper triangle to the lower one."""
    cdef Py_ssize_t size = matrix.shape[0], band, i, j
    with nogil:
        for band in range(0, size, 8):
            for i in range(band + 1, size):
                for j in range(band, min(band + 8, i)):
                    matrix[i, j] = matrix[j, i]
