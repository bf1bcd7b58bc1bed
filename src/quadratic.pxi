# Weighted sums of each row's squared scores and squared residual, with no table of scores.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memset

from lookahead cimport Lookahead, look_ahead
from matrix cimport Matrix, read
from rows cimport dot, dots, squared_length, total_of
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, add_widened, ceil_div, clear, f32v, f64_splat,
    f64_transpose, f64v, lane, lanes, real, realv, round_up,
)
from strips cimport Strips, add_row_sums, pack, strip_rows, strips_for
from tile cimport Tile

from numpy import zeros

cdef enum:
    LONGEST_IN_LANES = 64

# Of each row in a block: its square, and its scores' squares, plain and weighted.
cdef struct Sums:
    double[MOST_ROWS] lengths, kept, weighted

cdef struct Form:
    const double* along
    double across, least_share


cdef inline void sum_squares(
    double* scores, Py_ssize_t rows, Py_ssize_t pitch, Py_ssize_t count, const double* weights,
    double* plain_sums, double* weighted_sums,
) noexcept nogil:
    """Square the scores in place, and sum each row, as many at once as a vector has lanes."""
    cdef f64v[8] plain_rows, weighted_rows
    cdef f64v* square
    cdef int width = lanes(&plain_rows[0]), r
    cdef Py_ssize_t i, j
    for i from 0 <= i < rows by width:
        for r in range(width):
            plain_rows[r] = weighted_rows[r] = f64_splat(0)
        for j from 0 <= j < count by width:
            for r in range(width):
                square = <f64v*>(scores + (i + r) * pitch + j)
                square[0] *= square[0]
                plain_rows[r] += square[0]
                weighted_rows[r] += square[0] * (<const f64v*>(weights + j))[0]
        f64_transpose(plain_rows)
        f64_transpose(weighted_rows)
        for r in range(1, width):
            plain_rows[0] += plain_rows[r]
            weighted_rows[0] += weighted_rows[r]
        (<f64v*>(plain_sums + i))[0] = plain_rows[0]
        (<f64v*>(weighted_sums + i))[0] = weighted_rows[0]


cdef inline Py_ssize_t settle(
    const Sums* sums, Form form, Py_ssize_t count, double* out
) noexcept nogil:
    """Write the rows' values, or NaN for those that are unsure, and return how many those are."""
    cdef Py_ssize_t left_out = 0, i
    cdef double left_over, value
    cdef bint sure
    for i in range(count):
        left_over = sums.lengths[i] - sums.kept[i] if form.across else 0
        value = sums.weighted[i] + form.across * left_over
        sure = (left_over >= form.least_share * sums.lengths[i]) & (value < INFINITY)
        out[i] = value if sure else NAN
        left_out += not sure
    return left_out


cdef Py_ssize_t evaluate_long_rows(
    const Matrix* left, Range rows, const Factor* axes, Form form, const real* kind,
    const realv* lane_kind, double* out, double* by_axis,
) except -1 nogil:
    """The axes lie in the lanes, so each row ends with sums across them."""
    cdef Py_ssize_t height = block_rows(left, left.columns, &axes.strips)
    cdef Py_ssize_t row, count, i, j, left_out = 0
    cdef Py_ssize_t pitch = axes.strips.count * strip_rows(kind)
    cdef Sums sums
    cdef f64v total
    cdef Lookahead next_rows
    cdef Scratch scratch
    reserve(&scratch, BLOCK_BYTES + (height + 1) * pitch * 8)
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* scores = <double*>take(&scratch, height * pitch * 8)
    cdef double* along = <double*>memset(take(&scratch, 0), 0, pitch * 8)
    memcpy(along, form.along, axes.count * 8)
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        next_rows = rows_after(
            left, Range(row, row + count), rows.stop, ceil_div(axes.strips.count, TILE_STRIPS)
        )
        memset(scores, 0, round_up(count, TILE_ROWS) * pitch * 8)
        memset(sums.lengths, 0, count * 8)
        accumulate(
            left, Range(row, row + count), Range(0, left.columns), axes, block, lane_kind, scores,
            pitch, &next_rows, &sums.lengths[0] if form.across else NULL,
        )
        sum_squares(scores, count, pitch, axes.count, along, sums.kept, sums.weighted)
        left_out += settle(&sums, form, count, out + row)
        for j from 0 <= j < (axes.count if by_axis != NULL else 0) by lanes(&total):
            total = f64_splat(0)
            for i in range(count):
                if out[row + i] == out[row + i]:
                    total += (<f64v*>(scores + i * pitch + j))[0]
            for i in range(min(lanes(&total), axes.count - j)):
                by_axis[j + i] += lane(&total, i)
    release(&scratch)
    return left_out


cdef inline void add_lane_squares(
    const Strips* run, const realv* kind, double* lengths
) noexcept nogil:
    cdef int per_strip = STRIP_BYTES // sizeof(realv)
    cdef const realv* source
    cdef realv even, odd
    cdef Py_ssize_t v, step
    for v in range(run.count * per_strip):
        source = <const realv*>(run.data + v // per_strip * run.stride) + v % per_strip
        clear(&even)
        odd = source[0] * source[0] if run.steps % 2 else even
        for step in range(run.steps % 2, run.steps, 2):
            even += source[step * per_strip] * source[step * per_strip]
            odd += source[(step + 1) * per_strip] * source[(step + 1) * per_strip]
        even += odd
        add_widened(lengths + v * lanes(kind), even)


cdef inline void sum_lanes(
    double* scores, Py_ssize_t pitch, Py_ssize_t axes, Py_ssize_t count, const double* along,
    Sums* sums,
) noexcept nogil:
    """Square the scores, which have a line for each axis, in place, and sum them."""
    cdef f64v kept, weighted, square
    cdef Py_ssize_t i, j
    for i from 0 <= i < count by lanes(&square):
        kept = weighted = f64_splat(0)
        for j in range(axes):
            square = (<f64v*>(scores + j * pitch + i))[0]
            square *= square
            (<f64v*>(scores + j * pitch + i))[0] = square
            kept += square
            weighted += square * f64_splat(along[j])
        (<f64v*>&sums.kept[i])[0], (<f64v*>&sums.weighted[i])[0] = kept, weighted


cdef Py_ssize_t evaluate_short_rows(
    const Matrix* left, Range rows, const Factor* axes, Form form, const real* kind,
    const realv* lane_kind, double* out, double* by_axis,
) except -1 nogil:
    """The rows lie in the lanes, and the axes are broadcast."""
    cdef Strips run = strips_for(kind, 0, left.columns)
    cdef Py_ssize_t width = strip_rows(kind), panel = TILE_STRIPS * width
    cdef Py_ssize_t height = max(1, RUN_BYTES // (TILE_STRIPS * run.stride)) * panel
    cdef Py_ssize_t row, count, unsure, i, j, left_out = 0
    height = min(height, MOST_ROWS // panel * panel, round_up(rows.stop - rows.start, panel))
    cdef Py_ssize_t size = round_up(axes.count, TILE_ROWS) * height * 8
    cdef Tile tile = Tile(NULL, sizeof(real), STRIP_BYTES, NULL, 0, 0, 0, 0, 0)
    # So few axes would leave most of a tile empty, and go one at a time.
    cdef Py_ssize_t few = axes.count if 4 * axes.count <= TILE_ROWS else 0
    cdef double[2 * LONGEST_IN_LANES] weights
    cdef Sums sums
    cdef Lookahead next_rows
    cdef Scratch scratch
    for j in range(few * left.columns):
        weights[j] = (<const real*>axes.rows)[j]
    reserve(&scratch, size + height // width * run.stride)
    cdef double* scores = <double*>memset(take(&scratch, size), 0, size)
    run.data = <char*>take(&scratch, 0)
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        run.count = ceil_div(count, width)
        pack(left, row, count, 0, left.columns, kind, &run)
        next_rows = look_ahead(
            left, row + count, min(height, rows.stop - row - count), 0, left.columns,
            ceil_div(axes.count, TILE_ROWS) * height // panel * left.columns,
        )
        memset(scores, 0, axes.count * height * 8)
        for j in range(few):
            add_row_sums(&run, lane_kind, &weights[j * left.columns], scores + j * height)
        for j from few <= j < axes.count by width:
            add_panels(
                &tile, axes.strips.data + j // width * axes.strips.stride,
                min(width, axes.count - j), &run, 0, left.columns, lane_kind, scores + j * height,
                height, &next_rows,
            )
        memset(sums.lengths, 0, height * 8)
        if form.across:
            add_lane_squares(&run, lane_kind, sums.lengths)
        sum_lanes(scores, height, axes.count, count, form.along, &sums)
        unsure = settle(&sums, form, count, out + row)
        left_out += unsure
        for j in range(axes.count if by_axis != NULL else 0):
            for i in range(count if unsure else 0):
                if out[row + i] != out[row + i]:
                    scores[j * height + i] = 0
            by_axis[j] += total_of(scores + j * height, count)
    release(&scratch)
    return left_out


cdef Py_ssize_t evaluate_single_rows(
    const Matrix* left, Range rows, const real* axes, Py_ssize_t count, Form form, double* out,
    double* by_axis,
) except -1 nogil:
    """Rows too few for a tile meet the axes as they are stored."""
    cdef Py_ssize_t depth = left.columns, left_out = 0, i, j
    cdef Sums sums
    cdef Scratch scratch
    reserve(&scratch, (depth + count) * 8)
    cdef real* row = <real*>take(&scratch, depth * sizeof(real))
    cdef double* scores = <double*>take(&scratch, 0)
    for i in range(rows.start, rows.stop):
        read(left, i, 1, 0, depth, row, 0)
        dots(<const real*>row, axes, depth, count, depth, scores)
        for j in range(count):
            scores[j] *= scores[j]
        sums.lengths[0] = squared_length(<const real*>row, depth) if form.across else 0
        sums.kept[0], sums.weighted[0] = total_of(scores, count), dot(scores, form.along, count)
        if settle(&sums, form, 1, out + i):
            left_out += 1
        elif by_axis != NULL:
            for j in range(count):
                by_axis[j] += scores[j]
    release(&scratch)
    return left_out


cdef Py_ssize_t evaluate_rows(
    const Matrix* left, Range rows, const Factor* axes, Form form, const real* stored,
    const realv* lane_kind, double* out, double* by_axis,
) except -1 nogil:
    cdef real* kind = NULL
    if left.rows <= 2:
        return evaluate_single_rows(left, rows, stored, axes.count, form, out, by_axis)
    if left.columns <= LONGEST_IN_LANES and left.rows >= TILE_STRIPS * strip_rows(kind):
        return evaluate_short_rows(left, rows, axes, form, kind, lane_kind, out, by_axis)
    return evaluate_long_rows(left, rows, axes, form, kind, lane_kind, out, by_axis)


cdef inline bint is_contiguous(const Matrix* matrix) noexcept:
    if matrix.columns > 1 and matrix.column_stride != matrix.itemsize:
        return False
    return matrix.rows == 1 or matrix.row_stride == matrix.columns * matrix.itemsize


@cython.final
cdef class Quadratic:
    """Σ along·score² + across·residual², of rows in the frame of orthonormal `axes`.

    The residual is a difference, which has to be `least_share` of the row's square or more.
    """

    cdef Kept axes
    cdef const double[::1] along
    cdef Form form

    def __cinit__(
        self, Kept axes not None, const double[::1] along not None, double across,
        double least_share,
    ):
        cdef const Matrix* stored = &axes.reader.matrix
        self.axes, self.along = axes, along
        self.form = Form(&along[0], across, least_share)
        if not is_contiguous(stored) or along.shape[0] != axes.packed().rows:
            raise ValueError("the axes are not contiguous, or do not match their weights")

    def write(self, array, double[::1] out, bint by_axis, Py_ssize_t start, Py_ssize_t stop):
        """Set rows start to stop of `out`, with NaN where the result would be unsure or infinite.

        Return how many those are and, if `by_axis`, the sums of the other rows' squared scores.
        """
        cdef Py_buffer view
        cdef Matrix left
        cdef Packed axes = self.axes.packed()
        cdef const char* stored = self.axes.reader.matrix.data
        cdef Range rows = Range(start, stop)
        cdef Py_ssize_t left_out = 0
        sums = zeros(axes.rows) if by_axis else None
        cdef double* totals = data_of(sums) if by_axis else NULL
        if start == stop:
            return 0, sums
        self.axes.describe(array, &view, &left)
        try:
            with nogil:
                if axes.working == DOUBLE:
                    left_out = evaluate_rows(
                        &left, rows, &axes.factor, self.form, <const double*>stored, <f64v*>NULL,
                        &out[0], totals,
                    )
                else:
                    left_out = evaluate_rows(
                        &left, rows, &axes.factor, self.form, <const float*>stored, <f32v*>NULL,
                        &out[0], totals,
                    )
        finally:
            PyBuffer_Release(&view)
        return left_out, sums
