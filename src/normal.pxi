# Aᵀ(A Bᵀ) in a single pass over A, for a B of few rows.
#
# They would not fill a tile's lanes, so the lanes run along A's own lines. A block of lines is used
# twice while it is in cache: once for its dot products with vectors, and once to be combined. Which
# comes first depends on whether the lines are A's rows or its columns.
#
# The vectors go in fours. What has an entry for each line lies as [four][line][4], and what has one
# for each place along the lines as [vector][place]. A block of rows fetches the next by a `plan`.
# One of columns is too large for that, and with no plan each tile fetches the lines after its own.

from libc.string cimport memset

from lookahead cimport Lookahead, look_ahead, share_quickly
from matrix cimport Matrix, is_plain, read, reads_by_row, transposed
from scratch cimport Scratch, odd_lines, release, reserve, take
from simd cimport STRIP_BYTES, TILE_STRIPS, ceil_div, f32v, f64v, lanes, real, realv, round_up
from strips cimport strip_rows
from tile cimport DOT_LINES, TILE_DEPTH, FourRows, Tile, add_dot_tile, add_fixed_tile

cdef enum:
    PASS_BYTES = 120000    # of a block, which shares the second-level cache with the next one
    LEAST_LINE = 1152      # bytes, below which the sums across lanes would tell
    COMBINED_BYTES = 96    # of a vector's weights in one tile, or twice that for rows

cdef struct Lines:
    const char* data
    Py_ssize_t pitch, count
    Py_ssize_t length      # in whole tiles; what pads it is finite, and counts for nothing


cdef void add_line_dots(
    const Lines* lines, const real* vectors, Py_ssize_t fours, const realv* kind, double* totals,
    Lookahead* plan,
) noexcept nogil:
    cdef Py_ssize_t steps = lines.length // lanes(kind), padded = round_up(lines.count, DOT_LINES)
    cdef Py_ssize_t stride = ceil_div(steps, ceil_div(steps, TILE_DEPTH)), step, four, line
    cdef Tile tile = Tile(NULL, lines.length * sizeof(real), 0, NULL, lines.pitch, 0, 0, 0, 0)
    for step from 0 <= step < steps by stride:
        tile.steps = min(stride, steps - step)
        for four in range(fours):
            tile.left = <const char*>vectors + 4 * four * tile.left_row + step * sizeof(realv)
            for line from 0 <= line < lines.count by DOT_LINES:
                tile.right = lines.data + line * lines.pitch + step * sizeof(realv)
                if plan == NULL:
                    tile.ahead = <size_t>tile.right + 2 * DOT_LINES * lines.pitch
                    tile.pace, tile.left_step = sizeof(realv), lines.pitch
                else:
                    share_quickly(plan, &tile, 2 * DOT_LINES // 3)
                    tile.left_step = tile.pace // DOT_LINES
                add_dot_tile(&tile, lines.count - line, kind, totals + 4 * (four * padded + line))


cdef void add_line_combinations(
    const Lines* lines, const real* weights, Py_ssize_t fours, const realv* kind, double* totals,
    Lookahead* plan,
) noexcept nogil:
    cdef Py_ssize_t padded = round_up(lines.count, DOT_LINES), line, place, four
    cdef Py_ssize_t most = (2 * COMBINED_BYTES if plan else COMBINED_BYTES) // sizeof(real)
    cdef Py_ssize_t stride = ceil_div(lines.count, ceil_div(lines.count, most))
    cdef Tile tile = Tile(
        NULL, sizeof(real), 4 * sizeof(real), NULL, STRIP_BYTES, lines.pitch, 0, 0, 0
    )
    for line from 0 <= line < lines.count by stride:
        tile.steps = min(stride, lines.count - line)
        for place from 0 <= place < lines.length by TILE_STRIPS * strip_rows(weights):
            tile.right = lines.data + line * lines.pitch + place * sizeof(real)
            for four in range(fours):
                tile.left = <const char*>(weights + 4 * (four * padded + line))
                if plan == NULL:
                    tile.ahead, tile.pace = <size_t>tile.right + stride * lines.pitch, lines.pitch
                else:
                    share_quickly(plan, &tile, 2)
                add_fixed_tile(
                    &tile, <FourRows*>NULL, kind, totals + 4 * four * lines.length + place,
                    lines.length,
                )


cdef void load_lines(const Matrix* matrix, Range rows, real* room, Lines* lines) noexcept nogil:
    """Point `lines` at some rows: in the array if it can be, or else read into `room`."""
    cdef Matrix source = matrix[0]
    cdef Range some = rows, places = Range(0, matrix.columns)
    if not reads_by_row(matrix):
        source, some, places = transposed(matrix), places, rows
    cdef Py_ssize_t size = sizeof(real), filled = places.stop - places.start, i
    lines.count, lines.pitch = some.stop - some.start, source.row_stride
    # Lines that lie end to end are padded by those after them.
    cdef Py_ssize_t after = (source.rows - some.stop) * source.columns
    # A tile counts its steps by their addresses, so broadcast lines are read apart.
    if is_plain(&source, room) and source.column_stride == size and lines.pitch != 0:
        if lines.length - filled <= (after if lines.pitch == source.columns * size else 0):
            lines.data = source.data + some.start * lines.pitch + places.start * size
            return
    lines.data, lines.pitch = <const char*>room, odd_lines(lines.length * size)
    read(&source, some.start, lines.count, places.start, filled, room, lines.pitch // size)
    for i in range(lines.count if filled < lines.length else 0):
        memset(room + i * lines.pitch // size + filled, 0, (lines.length - filled) * size)


cdef inline void narrow(const double* values, Py_ssize_t count, real* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = <real>values[i]


cdef inline Py_ssize_t entry(
    bint by_row, Py_ssize_t vector, Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    if by_row:
        return vector * width + column
    return (vector & ~3) * width + 4 * column + (vector & 3)


cdef int add_normal_rows(
    const Matrix* matrix, Range rows, const double[:, :] vectors, const real* kind,
    const realv* lane_kind, double[:, ::1] out,
) except -1 nogil:
    cdef bint by_row = reads_by_row(matrix)
    cdef Py_ssize_t size = sizeof(real), panel = TILE_STRIPS * strip_rows(kind)
    cdef Py_ssize_t count = round_up(vectors.shape[0], 4), fours = count // 4, row, i, j
    cdef Py_ssize_t width = round_up(matrix.columns, panel if by_row else DOT_LINES)
    cdef Py_ssize_t height = max(PASS_BYTES // (width * size), 12 if by_row else LEAST_LINE // size)
    height = round_up(min(height, rows.stop - rows.start, 512), DOT_LINES if by_row else panel)
    cdef Lines lines = Lines(NULL, 0, 0, width if by_row else height)
    cdef Py_ssize_t room = (height if by_row else width) * odd_lines(lines.length * size)
    cdef Range some
    cdef Lookahead next_rows
    cdef Scratch scratch
    reserve(&scratch, room + count * (width + height) * (size + 8))
    cdef real* block = <real*>take(&scratch, room)
    cdef real* given = <real*>take(&scratch, count * width * size)
    cdef real* weights = <real*>take(&scratch, count * height * size)
    cdef double* scores = <double*>take(&scratch, count * height * 8)
    cdef double* totals = <double*>memset(take(&scratch, 0), 0, count * width * 8)
    memset(given, 0, count * width * size)
    for i in range(vectors.shape[0]):
        for j in range(matrix.columns):
            given[entry(by_row, i, j, width)] = <real>vectors[i, j]
    for row from rows.start <= row < rows.stop by height:
        some = Range(row, min(row + height, rows.stop))
        if not by_row:
            lines.length = round_up(some.stop - row, panel)
        load_lines(matrix, some, block, &lines)
        memset(scores, 0, count * height * 8)
        if by_row:
            next_rows = look_ahead(
                matrix, some.stop, min(height, rows.stop - some.stop), 0, matrix.columns,
                4 * fours * height * width // panel,
            )
            add_line_dots(&lines, given, fours, lane_kind, scores, &next_rows)
            narrow(scores, count * height, weights)
            add_line_combinations(&lines, weights, fours, lane_kind, totals, &next_rows)
        else:
            add_line_combinations(&lines, given, fours, lane_kind, scores, NULL)
            narrow(scores, count * height, weights)
            add_line_dots(&lines, weights, fours, lane_kind, totals, NULL)
    for i in range(vectors.shape[0]):
        for j in range(matrix.columns):
            out[i, j] += totals[entry(by_row, i, j, width)]
    release(&scratch)
    return 0


def add_normal(
    Reader reader not None, const double[:, :] vectors not None, Py_ssize_t start, Py_ssize_t stop,
    double[:, ::1] out not None,
):
    """Add Aᵀ(A v) to a row of `out` for each row v, over rows start to stop of a finite A."""
    cdef Range rows = Range(start, stop)
    if not reader.columns == vectors.shape[1] == out.shape[1] or len(vectors) != len(out):
        raise ValueError("the factors differ in depth, or do not match the result")
    if start == stop or not (reader.columns and len(vectors)):
        return
    with nogil:
        if reader.working == DOUBLE:
            add_normal_rows(&reader.matrix, rows, vectors, <double*>NULL, <f64v*>NULL, out)
        else:
            add_normal_rows(&reader.matrix, rows, vectors, <float*>NULL, <f32v*>NULL, out)
