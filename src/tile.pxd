# The register tile under every matrix product, for float64, float32 and integer codes.
#
# A tile is TILE_ROWS rows of the left operand against up to TILE_STRIPS strips of the right one.
# The left operand is broadcast a word at a time, so it may have any strides. The right one is
# packed: a strip holds STRIP_BYTES of neighbouring rows for each step of the depth.

from rows cimport sum_across
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_product, add_widened, biased, broadcast,
    clear, i32v, lanes, prefetch, realv, separate_void, vector,
)

# Steps summed in the working precision. It keeps a tile's strips in the first-level cache,
# bounds the rounding error of float32, and is far from overflowing an int32.
cdef enum:
    TILE_DEPTH = 128
    DOT_SUMS = 3 * TILE_ROWS
    DOT_LINES = DOT_SUMS >> 2

cdef struct Tile:
    const char* left
    Py_ssize_t left_row      # all strides are in bytes
    Py_ssize_t left_step
    const char* right
    Py_ssize_t right_strip
    Py_ssize_t right_step
    Py_ssize_t steps
    size_t ahead             # an address to prefetch, which moves on by `pace` at each step
    size_t pace

cdef struct Target:
    char* out
    const char* base
    Py_ssize_t out_row, base_row
    Py_ssize_t rows          # of a tile, that are stored

# Tiles one after another, and how far the factors, the result and its base move between them.
cdef struct Walk:
    Py_ssize_t tiles, left, right, out, base

# A number of strips as a type, so that each gets its own unrolled loop.
cdef struct OneStrip:
    char size[1]

# One strip has too few sums to hide their latency, unless it meets twice the rows.
cdef struct OneTallStrip:
    char size[1]

cdef struct FourRows:
    char size[TILE_STRIPS]

cdef struct TwoStrips:
    char size[2]

cdef struct AllStrips:
    char size[TILE_STRIPS]

ctypedef fused Width:
    OneStrip
    OneTallStrip
    FourRows
    TwoStrips
    AllStrips


cdef inline int tile_vectors(const Width* _width, const vector* _kind) noexcept nogil:
    return min(sizeof(Width), <size_t>TILE_STRIPS) * STRIP_BYTES // sizeof(vector)


cdef inline int tile_rows(const Width* _width) noexcept nogil:
    return 2 * TILE_ROWS if Width is OneTallStrip else 4 if Width is FourRows else TILE_ROWS


cdef inline void multiply_tile(const Tile* tile, const Width* width, vector* sums) noexcept nogil:
    """Set sums[row * TILE_VECTORS + v] to the tile's products."""
    cdef int count = tile_vectors(width, sums), per_strip = STRIP_BYTES // sizeof(vector)
    cdef const char* left = tile.left
    cdef const char* right = tile.right
    cdef const char* end = right + tile.steps * tile.right_step
    cdef size_t ahead = tile.ahead
    cdef vector factor
    cdef vector column[TILE_VECTORS]
    cdef int row, v
    for row in range(tile_rows(width)):
        for v in range(count):
            clear(&sums[row * TILE_VECTORS + v])
    while True:  # there is at least one step; told so, GCC spills none of the sums
        for v in range(count):
            column[v] = (<const vector*>(right + v // per_strip * tile.right_strip))[v % per_strip]
            if vector is i32v:
                column[v] = biased(column[v])
        for row in range(tile_rows(width)):
            broadcast(&factor, left + row * tile.left_row)
            for v in range(count):
                add_product(&sums[row * TILE_VECTORS + v], factor, column[v])
        prefetch(ahead)
        if Width is FourRows:
            prefetch(ahead + 64)
        ahead += tile.pace
        left += tile.left_step
        right += tile.right_step
        if right == end:
            return


# Inlined among its callers' loops, a tile's sums would not stay in registers.
cdef inline separate_void add_fixed_tile(
    const Tile* tile, const Width* width, const vector* kind, double* totals, Py_ssize_t pitch
) noexcept nogil:
    cdef vector sums[2 * TILE_ROWS * TILE_VECTORS]
    cdef int row, v
    multiply_tile(tile, width, &sums[0])
    for row in range(tile_rows(width)):
        for v in range(tile_vectors(width, kind)):
            add_widened(totals + row * pitch + v * lanes(kind), sums[row * TILE_VECTORS + v])


cdef inline void add_tile(
    const Tile* tile, Py_ssize_t strips, const vector* kind, double* totals, Py_ssize_t pitch
) noexcept nogil:
    """Add the products of a tile, min(strips, TILE_STRIPS) strips wide, to float64 totals."""
    if strips >= TILE_STRIPS:
        add_fixed_tile(tile, <AllStrips*>NULL, kind, totals, pitch)
    elif strips == 2:
        add_fixed_tile(tile, <TwoStrips*>NULL, kind, totals, pitch)
    else:
        add_fixed_tile(tile, <OneStrip*>NULL, kind, totals, pitch)


cdef inline separate_void store_fixed_tiles(
    const Tile* first, const Width* width, const Target* target, const Walk* walk, realv* faults
) noexcept nogil:
    cdef realv sums[2 * TILE_ROWS * TILE_VECTORS]
    cdef realv value, zero, found
    cdef Tile tile = first[0]
    cdef Target to = target[0]
    cdef int row, v
    for _ in range(walk.tiles):
        multiply_tile(&tile, width, &sums[0])
        for row in range(TILE_ROWS):
            if row == to.rows:
                break
            clear(&zero)
            found = zero
            for v in range(tile_vectors(width, faults)):
                value = (<const realv*>(to.base + row * to.base_row))[v]
                value += sums[row * TILE_VECTORS + v]
                (<realv*>(to.out + row * to.out_row))[v] = value
                add_product(&found, value, zero)
            faults[row] += found
        tile.left += walk.left
        tile.right += walk.right
        to.out += walk.out
        to.base += walk.base
        tile.ahead += tile.pace * tile.steps


cdef inline void store_tiles(
    const Tile* tile, Py_ssize_t strips, const Target* target, const Walk* walk, realv* faults
) noexcept nogil:
    """Write base + products for a walk of tiles, each a row at a time from the top.

    `faults`, one for each row of a tile, turn NaN if a value is not finite.
    """
    if strips >= TILE_STRIPS:
        store_fixed_tiles(tile, <AllStrips*>NULL, target, walk, faults)
    elif strips == 2:
        store_fixed_tiles(tile, <TwoStrips*>NULL, target, walk, faults)
    else:
        store_fixed_tiles(tile, <OneStrip*>NULL, target, walk, faults)


cdef inline separate_void add_dot_tile(
    const Tile* tile, Py_ssize_t lines, const realv* _kind, double* totals
) noexcept nogil:
    """Add the dot products of four vectors, on the left, with up to DOT_LINES lines.

    The lines are `right_strip` apart, and the addresses to prefetch `left_step`.
    """
    cdef realv[DOT_SUMS] sums
    cdef realv[DOT_LINES] values
    cdef const char* sources[DOT_LINES]
    cdef double[DOT_SUMS] found
    cdef realv factor
    cdef size_t ahead = tile.ahead
    cdef Py_ssize_t at = 0
    cdef int i, v
    for i in range(DOT_LINES):
        sources[i] = tile.right + min(i, lines - 1) * tile.right_strip
    for i in range(DOT_SUMS):
        clear(&sums[i])
    while True:
        for i in range(DOT_LINES):
            values[i] = (<const realv*>sources[i])[at]
        for v in range(4):
            factor = (<const realv*>(tile.left + v * tile.left_row))[at]
            for i in range(DOT_LINES):
                add_product(&sums[4 * i + v], factor, values[i])
        for i in range(DOT_LINES):
            prefetch(ahead + i * tile.left_step)
        ahead += tile.pace
        at += 1
        if at == tile.steps:
            break
    for i in range(3):
        sum_across(&sums[i * TILE_ROWS], &found[i * TILE_ROWS])
    for i in range(DOT_SUMS):
        totals[i] += found[i]
