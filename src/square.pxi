# A matrix times its own transpose.

from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_with
from matrix cimport Matrix
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, ceil_div, code_t, f32v, f64v, i32v, round_up,
    vector,
)
from stored cimport working
from strips cimport (
    Strips, add_row_sums, flat_strips_for, pack, pack_flat, strip_rows, strips_for,
    suits_flat_strips, word_bytes, word_items,
)
from tile cimport TILE_DEPTH, Tile, add_tile

cdef struct Block:
    Range left, right, depth


cdef inline Range panel_strips(const Strips* right, Py_ssize_t panel) noexcept nogil:
    """A narrow panel is slow, so it comes first, where the diagonal leaves it the fewest tiles."""
    cdef Py_ssize_t stop = (right.count - 1) % TILE_STRIPS + 1 + panel * TILE_STRIPS
    return Range(max(stop - TILE_STRIPS, 0), stop)


cdef inline Py_ssize_t panel_height(const Block* block, Py_ssize_t columns) noexcept nogil:
    """How many left rows meet a panel that ends after so many right rows."""
    return min(block.left.stop, block.right.start + columns) - block.left.start


cdef void add_slab(
    const Block* block, const Strips* left, const Strips* right, const working* kind,
    const vector* lane_kind, double* totals, Lookahead* next_slab,
) noexcept nogil:
    cdef int per_strip = strip_rows(kind), width = per_strip * TILE_STRIPS
    cdef Tile tile = Tile(
        NULL, word_bytes(kind), left.step, NULL, right.stride, right.step, right.steps, 0, 0
    )
    cdef Py_ssize_t panel, row, strip
    cdef Range strips
    cdef bint diagonal = block.left.start == block.right.start
    for panel in range(ceil_div(right.count, TILE_STRIPS)):
        strips = panel_strips(right, panel)
        for row from 0 <= row < panel_height(block, strips.stop * per_strip) by TILE_ROWS:
            strip = max(strips.start, row // per_strip if diagonal else 0)
            tile.left = left.data + row // per_strip * left.stride + row % per_strip * tile.left_row
            tile.right = right.data + strip * right.stride
            share_with(next_slab, &tile)
            add_tile(
                &tile, strips.stop - strip, lane_kind,
                totals + (strip - strips.start) * per_strip, width,
            )
            totals += TILE_ROWS * width


cdef inline Py_ssize_t slab_steps(Py_ssize_t rows, const working* _kind) noexcept nogil:
    """With very few rows, a slab of the usual depth would not repay setting it up."""
    return TILE_DEPTH if working is float else TILE_DEPTH * min(max(24 // rows, 1), 4)


cdef int add_block(
    const Matrix* matrix, const Block* block, const working* kind, const vector* lane_kind,
    double* out, double* out_sums,
) except -1 nogil:
    cdef Py_ssize_t rows = block.left.stop - block.left.start, per_strip = strip_rows(kind)
    cdef Py_ssize_t columns = block.right.stop - block.right.start, width = per_strip * TILE_STRIPS
    cdef Py_ssize_t slab = slab_steps(max(rows, columns), kind) * word_items(kind)
    slab = min(slab, block.depth.stop - block.depth.start)
    cdef Strips left = strips_for(kind, rows, slab), right = strips_for(kind, columns, slab)
    cdef bint diagonal = block.left.start == block.right.start
    cdef bint flat = rows == matrix.rows and suits_flat_strips(matrix, kind)
    cdef Py_ssize_t panels = ceil_div(right.count, TILE_STRIPS), room = left.count * left.stride
    cdef Py_ssize_t panel, size = left.count * per_strip, at, height, i, j, first
    cdef const double* roots = matrix.roots if matrix.features_are_rows else NULL
    cdef Range strips
    cdef Lookahead next_slab
    cdef Scratch scratch
    if working is not code_t and vector is not i32v:
        if rows == matrix.rows and is_slender(matrix, block.depth.stop - block.depth.start):
            return add_slender_square(matrix, block.depth, kind, lane_kind, out, out_sums)
    for panel in range(panels):
        height = panel_height(block, panel_strips(&right, panel).stop * per_strip)
        size += round_up(height, TILE_ROWS) * width
    if flat:
        left = flat_strips_for(kind, rows, slab)
        room = left.steps * left.step * (2 if working is code_t else 1) + STRIP_BYTES
    reserve(&scratch, size * 8 + room + (0 if diagonal else right.count) * right.stride)
    # Totals lie in the order that the tiles visit them, so they stream through the cache.
    cdef double* sums = <double*>memset(take(&scratch, size * 8), 0, size * 8)
    cdef double* totals = sums + left.count * per_strip
    left.data = <char*>take(&scratch, room)
    right.data = <char*>take(&scratch, 0)
    memset(left.data + room - STRIP_BYTES, 0, STRIP_BYTES)

    at = block.depth.start
    while at < block.depth.stop:
        slab = min(slab, block.depth.stop - at)
        if flat:
            pack_flat(matrix, at, slab, kind, &left)
        else:
            pack(matrix, block.left.start, rows, at, slab, kind, &left)
        if working is code_t or out_sums != NULL:
            add_row_sums(&left, lane_kind, roots + at if roots != NULL else NULL, sums)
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
        strips = panel_strips(&right, panel)
        first = block.right.start + strips.start * per_strip
        columns = min(block.right.start + strips.stop * per_strip, block.right.stop)
        height = panel_height(block, strips.stop * per_strip)
        for i in range(height):
            at = block.left.start + i
            for j in range(max(first, at), columns):
                out[at * matrix.rows + j] += totals[i * width + j - first] - bias * sums[i]
        totals += round_up(height, TILE_ROWS) * width
    if diagonal and out_sums != NULL:
        for i in range(rows):
            out_sums[block.left.start + i] += sums[i]
    release(&scratch)
    return 0


def add_square(
    Reader reader not None, (Py_ssize_t, Py_ssize_t) left, (Py_ssize_t, Py_ssize_t) right,
    Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out, double[::1] sums,
):
    """Add one block of the upper triangle of A Aᵀ, over columns start to stop of A.

    `left` and `right` are equal or disjoint ranges of rows. Equal ones also add their row sums,
    by weight if the rows are features.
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


cdef void mirror_square(double* matrix, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t band, i, j
    for band in range(0, size, 8):
        for i in range(band + 1, size):
            for j in range(band, min(band + 8, i)):
                matrix[i * size + j] = matrix[j * size + i]


def mirror(double[:, ::1] matrix):
    """Copy the upper triangle to the lower one."""
    with nogil:
        mirror_square(&matrix[0, 0], matrix.shape[0])
