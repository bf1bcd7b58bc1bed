# Products whose sums fit one tile, which can then write them straight to the result.

from libc.math cimport NAN
from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_among, stretch_ahead
from matrix cimport Matrix, read, reads_by_row, transposed
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, ceil_div, f64v, lane_sum, real, realv,
)
from strips cimport Strips, pack, strip_rows, strips_for
from tile cimport TILE_DEPTH, Target, Tile, Walk, store_tiles

cdef enum:
    RUN_BYTES = 16384      # of strips, which stay in the first-level cache while rows meet them
    DEEPEST_ACROSS = 340


cdef inline void store_edge(
    const Tile* tile, Py_ssize_t strips, const real* kind, const Target* target, Py_ssize_t columns,
    realv* faults,
) noexcept nogil:
    """Store a tile that would reach past the result's last column."""
    cdef realv[TILE_ROWS * TILE_VECTORS] sums
    cdef Py_ssize_t pitch = TILE_STRIPS * strip_rows(kind), i, j
    cdef Target aside = Target(<char*>&sums[0], &ZEROS[0], pitch * sizeof(real), 0, target.rows)
    cdef Walk once = Walk(1, 0, 0, 0, 0)
    cdef real value
    cdef int bad = 0
    store_tiles(tile, strips, &aside, &once, faults)
    for j in range(columns):
        for i in range(TILE_ROWS):
            if i < target.rows:
                value = (<real*>&sums[0])[i * pitch + j]
                value += (<const real*>(target.base + i * target.base_row))[j]
                (<real*>(target.out + i * target.out_row))[j] = value
                bad |= value - value != 0
    if bad:
        (<real*>faults)[0] = NAN


cdef inline void store_last_panel(
    Tile tile, Py_ssize_t left_group, const real* kind, Target target, Py_ssize_t columns,
    Py_ssize_t spilling_rows, Lookahead* plan, realv* faults,
) noexcept nogil:
    """Go down the last `columns`. The first `spilling_rows` may write on into the rows after."""
    cdef Py_ssize_t strips = ceil_div(columns, strip_rows(kind)), rows = target.rows
    cdef Walk down = Walk(
        (min(rows, spilling_rows) if columns % strip_rows(kind) else rows) // TILE_ROWS,
        left_group, 0, TILE_ROWS * target.out_row, TILE_ROWS * target.base_row,
    )
    cdef Py_ssize_t done = down.tiles
    share_among(plan, &tile, ceil_div(rows, TILE_ROWS))
    target.rows = TILE_ROWS
    store_tiles(&tile, strips, &target, &down, faults)
    while rows > done * TILE_ROWS:
        tile.left += done * down.left
        target.out += done * down.out
        target.base += done * down.base
        rows, done = rows - done * TILE_ROWS, 1
        target.rows = min(rows, <Py_ssize_t>TILE_ROWS)
        store_edge(&tile, strips, kind, &target, columns, faults)


cdef inline void store_run(
    Tile tile, Py_ssize_t left_group, const real* kind, Target target, Py_ssize_t columns,
    Py_ssize_t spilling_rows, Lookahead* plan, realv* faults,
) noexcept nogil:
    """Store `columns` results in each of the target's rows, however many those are."""
    cdef Py_ssize_t width = TILE_STRIPS * strip_rows(kind), rows = target.rows, row
    cdef Walk along = Walk(
        columns // width, 0, TILE_STRIPS * tile.right_strip, TILE_STRIPS * STRIP_BYTES,
        TILE_STRIPS * STRIP_BYTES,
    )
    cdef Tile last = tile
    cdef Target beyond = target
    if columns <= width:
        along.tiles = 0
    if columns > along.tiles * width:  # first, so that the others write over what it spills
        last.right += along.tiles * along.right
        beyond.out += along.tiles * along.out
        beyond.base += along.tiles * along.base
        store_last_panel(
            last, left_group, kind, beyond, columns - along.tiles * width, spilling_rows, plan,
            faults,
        )
    for row from 0 <= row < (rows if along.tiles else 0) by TILE_ROWS:
        target.rows = min(rows - row, <Py_ssize_t>TILE_ROWS)
        share_among(plan, &tile, along.tiles)
        store_tiles(&tile, TILE_STRIPS, &target, &along, faults)
        tile.left += left_group
        target.out += TILE_ROWS * target.out_row
        target.base += TILE_ROWS * target.base_row


cdef inline bint are_finite(realv* faults) noexcept nogil:
    cdef int row
    for row in range(1, TILE_ROWS):
        faults[0] += faults[row]
    return lane_sum(faults[0]) == 0


cdef inline bint goes_straight_out(
    const Matrix* left, const Factor* right, const real* _kind, const Matrix* base,
    const Matrix* out,
) noexcept nogil:
    """Whether one tile holds a whole sum, and the result's rows can take it as vectors."""
    cdef Py_ssize_t steps = block_steps(left, block_rows(left, left.columns, &right.strips))
    if left.columns > min(steps, <Py_ssize_t>TILE_DEPTH):
        return False
    if out.itemsize != sizeof(real) or out.column_stride != sizeof(real):
        return False
    return base.row_stride == 0 or real is double and base.column_stride == 8


cdef int multiply_straight(
    const Matrix* left, Range rows, const Strips* right, const real* kind, const realv* _lane_kind,
    Matrix base, Matrix out,
) except -1 nogil:
    cdef Py_ssize_t height = block_rows(left, left.columns, right)
    cdef Py_ssize_t run = max(1, RUN_BYTES // (TILE_STRIPS * right.stride)) * TILE_STRIPS
    cdef Py_ssize_t width = strip_rows(kind), padded = right.count * width, spilling_stop = 0
    cdef Py_ssize_t row, count, first, j
    cdef realv[TILE_ROWS] faults
    cdef Lookahead ahead
    cdef Target target = Target(NULL, NULL, out.row_stride, base.row_stride, 0)
    cdef Tile tile
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + padded * sizeof(real))
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef real* base_row = <real*>memset(take(&scratch, 0), 0, padded * sizeof(real))
    if base.row_stride == 0:
        for j in range(out.columns):
            base_row[j] = <real>(<const double*>(base.data + j * base.column_stride))[0]
        base.data = <const char*>base_row
        if right.count <= run and out.row_stride == out.columns * sizeof(real):
            spilling_stop = rows.stop - (padded - 1) // out.columns
    memset(faults, 0, sizeof(faults))
    tile.right_strip, tile.right_step, tile.steps = right.stride, STRIP_BYTES, left.columns
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        ahead = rows_after(
            left, Range(row, row + count), rows.stop, ceil_div(right.count, TILE_STRIPS)
        )
        load_block(left, row, count, 0, left.columns, block, &tile)
        target.rows = count
        for first from 0 <= first < right.count by run:
            if right.count * right.stride > CACHED_BYTES:
                ahead = stretch_ahead(
                    right.data + (first + run) * right.stride, run * right.stride,
                    ceil_div(count, TILE_ROWS) * run // TILE_STRIPS * tile.steps,
                )
            tile.right = right.data + first * right.stride
            target.out = <char*>out.data + row * out.row_stride + first * STRIP_BYTES
            target.base = base.data + row * base.row_stride + first * STRIP_BYTES
            store_run(
                tile, TILE_ROWS * tile.left_row, kind, target,
                min(run * width, out.columns - first * width), max(spilling_stop - row, 0), &ahead,
                &faults[0],
            )
    release(&scratch)
    return are_finite(&faults[0])


cdef inline bint goes_straight_across(
    const Matrix* left, const Matrix* base, const Matrix* out
) noexcept nogil:
    """Whether the result's columns, and not its rows, can take whole sums as vectors."""
    if left.columns > DEEPEST_ACROSS:
        return False
    if out.itemsize != 8 or out.row_stride != 8 or out.column_stride == 8:
        return False
    return base.row_stride == 8 or base.row_stride == base.column_stride == 0


cdef int multiply_across(
    const Matrix* left, Range rows, const Strips* right, Matrix base, Matrix out
) except -1 nogil:
    """Swap the factors' roles: pack a run of the left one's rows, and broadcast the right one's.

    A strip of doubles has TILE_ROWS rows, so each of the right one's strips is one tile's rows.
    """
    cdef double* kind = NULL
    cdef Strips run = strips_for(kind, 0, left.columns)
    cdef Py_ssize_t panels = max(1, RUN_BYTES // (TILE_STRIPS * run.stride)), row, count, j
    cdef Py_ssize_t height = panels * TILE_STRIPS * strip_rows(kind)
    cdef f64v[TILE_ROWS] faults
    cdef Lookahead ahead
    cdef Target target = Target(NULL, NULL, out.column_stride, base.column_stride, out.columns)
    cdef Tile tile = Tile(
        right.data, 8, STRIP_BYTES, NULL, run.stride, STRIP_BYTES, left.columns, 0, 0
    )
    cdef Scratch scratch
    cdef Matrix columns = transposed(left)
    reserve(&scratch, height * 8 + panels * TILE_STRIPS * run.stride)
    cdef double* constant = <double*>take(&scratch, height * 8)
    tile.right = run.data = <char*>take(&scratch, 0)
    for j in range(height):
        constant[j] = (<const double*>base.data)[0]
    memset(faults, 0, sizeof(faults))
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        if reads_by_row(left):
            pack(left, row, count, 0, left.columns, kind, &run)
        else:  # the rows lie side by side already
            if count < height:
                memset(run.data, 0, left.columns * height * 8)
            read(&columns, 0, left.columns, row, count, <double*>run.data, height)
            tile.right_strip, tile.right_step = STRIP_BYTES, height * 8
        ahead = look_ahead(
            left, row + count, min(height, rows.stop - row - count), 0, left.columns,
            panels * right.count * left.columns,
        )
        target.out = <char*>out.data + row * 8
        target.base = <char*>constant
        if base.row_stride:
            target.base = base.data + row * 8
        store_run(tile, right.stride, kind, target, count, 0, &ahead, &faults[0])
    release(&scratch)
    return are_finite(&faults[0])
