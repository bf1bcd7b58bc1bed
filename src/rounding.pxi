# Rounding vectors to integer codes, a group at a time, and measuring what that loses.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from matrix cimport Matrix, read
from rows cimport magnitude
from scratch cimport CACHE_LINE
from simd cimport (
    DOT_BIAS, DOT_DEPTH, LARGEST_CODE, add_product, biased, code_t, f32_folded, f32_max, f32_splat,
    f32v, f64_max, f64_multiply_add, f64_splat, f64_sqrt, f64_store_narrowed, f64_transpose, f64v,
    i32_add_widened, i32_splat, i32v, lane, lanes, round_up, u32v,
)

cdef enum:
    MOST_SINGLE_LANES = 16

cdef double LONGEST_SCREENED = 1e15, LONGEST_CODES = 46000
cdef double SINGLE_ROUNDING = 5.9604644775390625e-08  # 2⁻²⁴
cdef float ROUNDER = 12582912  # 1.5·2²³: a sum with it has an integer in its low bits

cdef struct Grid:
    double* centre       # padded
    double unit          # a power of two, which scales a typical row to length 1
    Py_ssize_t size, steps  # of a padded vector: its values, and the words that hold its codes

cdef struct Rounded:
    double step, loss, length, unrounded  # the last is the length before rounding
    double whole_square  # of the codes' length if they are the centred bytes, or else infinity
    uint32_t bias        # that a product with these codes has, modulo 2³²


cdef inline bint codes_are_narrow() noexcept nogil:
    return LARGEST_CODE < 128


cdef inline Py_ssize_t rounding_bytes(Py_ssize_t size) noexcept nogil:
    """Return the room for a group of vectors in float32, or for their words."""
    return 4 * group_rows() * round_up(size, MOST_SINGLE_LANES) + CACHE_LINE


cdef inline f64v across_lanes(const f64v* vectors, int count, bint largest) noexcept nogil:
    """Return the sum or the largest of the lanes, for each of up to a group of vectors."""
    cdef f64v[MOST_LANES] block
    cdef int r
    for r in range(group_rows()):
        block[r] = vectors[min(r, count - 1)]
    f64_transpose(block)
    for r in range(1, group_rows()):
        block[0] = f64_max(block[0], block[r]) if largest else block[0] + block[r]
    return block[0]


cdef inline f64v folded_integers(i32v values) noexcept nogil:
    cdef f64v[2] halves
    halves[0] = halves[1] = f64_splat(-0.0)
    i32_add_widened(<double*>halves, values)
    return halves[0] + halves[1]


cdef inline void measure_codes(
    const uint32_t* words, Py_ssize_t steps, int count, Rounded* out
) noexcept nogil:
    """Given each vector's step, set its length and bias, and its square as if it were whole."""
    cdef f64v[MOST_LANES] squares, totals
    cdef int width = lanes(<i32v*>NULL), r
    cdef i32v square, total, word
    cdef Py_ssize_t j
    squares[0] = totals[0] = f64_splat(0)
    for r in range(count):
        square = total = i32_splat(0)
        for j from 0 <= j < steps by width:
            word = (<const i32v*>(words + r * steps + j))[0]
            word &= (<const i32v*>leading_ones(4 * min(steps - j, width)))[0]
            add_product(&square, word, biased(word))
            if DOT_BIAS:
                add_product(&total, word, i32_splat(0x01010101))
        square = <i32v>(<u32v>square - <u32v>total * <uint32_t>DOT_BIAS)  # both may have wrapped
        squares[r], totals[r] = folded_integers(square), folded_integers(total)
    squares[0], totals[0] = across_lanes(squares, count, False), across_lanes(totals, count, False)
    cdef f64v lengths = f64_sqrt(squares[0])
    for r in range(count):
        out[r].length, out[r].whole_square = lane(&lengths, r) * out[r].step, lane(&squares[0], r)
        out[r].bias = <uint32_t><int32_t>lane(&totals[0], r) * DOT_BIAS


cdef inline void narrow_vector(
    const Grid* grid, const double* vector, bint recentre, float* out, f64v* squares, f64v* peaks
) noexcept nogil:
    """Write a vector in float32, with zeros to fill its last lanes, and measure it by lane."""
    cdef f64v square = f64_splat(0), peak = square, unit = f64_splat(grid.unit), value, part
    cdef const double* centre = grid.centre
    cdef Py_ssize_t size = grid.size, first, j
    for first from 0 <= first < size by PARTIAL_SUMS:
        for j in range(PARTIAL_SUMS // group_rows()):
            value = (<const f64v*>(vector + first))[j]
            if recentre:
                value = (value - (<const f64v*>(centre + first))[j]) * unit
            f64_store_narrowed(out + first + j * group_rows(), value)
            part = f64_multiply_add(part, value, value) if j else value * value
            if codes_are_narrow():
                peak = f64_max(peak, magnitude(value))
        square += part
    memset(out + size, 0, 4 * (MOST_SINGLE_LANES - PARTIAL_SUMS))
    squares[0], peaks[0] = square, peak


cdef inline f64v round_vector(
    float* values, Py_ssize_t size, float inverse_step, code_t* codes
) noexcept nogil:
    """Write codes, and zeros to fill their last lanes. Return squares of the loss, in steps."""
    cdef f32v rounder = f32_splat(ROUNDER), lost = f32_splat(0), rest, code
    cdef code_t[MOST_SINGLE_LANES] narrowed
    cdef Py_ssize_t first
    cdef int i
    for first from 0 <= first < round_up(size, MOST_SINGLE_LANES) by lanes(&code):
        rest = (<f32v*>(values + first))[0] * f32_splat(-inverse_step)
        # A byte can be one step beyond the largest code.
        code = rounder - (f32_max(rest, f32_splat(-127)) if codes_are_narrow() else rest)
        (<f32v*>(values + first))[0] = code
        rest += code - rounder
        lost += rest * rest
    for first from 0 <= first < size by MOST_SINGLE_LANES:  # apart, or GCC goes lane by lane
        for i in range(MOST_SINGLE_LANES):
            narrowed[i] = <code_t>(<int32_t*>values)[first + i]
        memcpy(codes + first, narrowed, sizeof(narrowed))
    return f32_folded(lost)


cdef void round_group(
    const Grid* grid, const double* vectors, int count, bint recentre, bint are_bytes,
    float* spare, uint32_t* words, Rounded* out,
) noexcept nogil:
    """Round up to a group of padded vectors, and write their words one vector after another.

    A step of 0 marks a vector too long to screen. Bytes are kept as they are, if they fit.
    `spare` and `words` each need `rounding_bytes`.
    """
    cdef Py_ssize_t size = grid.size, steps = grid.steps, pitch = round_up(size, MOST_SINGLE_LANES)
    # Wide codes can spare the range to go by a vector's length alone, which no value exceeds.
    cdef double reach = (LONGEST_CODES if codes_are_narrow() else LARGEST_CODE) - sqrt(size) / 2
    cdef double unit = grid.unit
    cdef f64v[MOST_LANES] squares, peaks
    cdef float[MOST_LANES] inverses
    cdef int r
    for r in range(count):
        narrow_vector(grid, vectors + r * size, recentre, spare + r * pitch, &squares[r], &peaks[r])
    cdef f64v unrounded = f64_sqrt(across_lanes(squares, count, False))
    cdef f64v peak = across_lanes(peaks, count, True)
    cdef f64v least = f64_max(unrounded * f64_splat(1 / reach), f64_splat(1e-17))
    cdef f64v step = f64_max(peak * f64_splat(1.0 / LARGEST_CODE), least)
    for r in range(count):
        out[r].step, out[r].unrounded = <float>lane(&step, r), lane(&unrounded, r)
        if are_bytes and max(lane(&peak, r) / (LARGEST_CODE + 1.0), lane(&least, r)) <= unit:
            out[r].step = unit
        if not out[r].unrounded < LONGEST_SCREENED or reach < 1:
            out[r].step = out[r].unrounded = 0
            memset(spare + r * pitch, 0, 4 * size)
        inverses[r] = <float>1 / <float>(out[r].step or 1)
    for r in range(count):
        squares[r] = round_vector(
            spare + r * pitch, steps * DOT_DEPTH, inverses[r], <code_t*>(words + r * steps)
        )
    cdef f64v lost = across_lanes(squares, count, False)
    lost = f64_sqrt(lost * f64_splat(1 + (size + 8) * SINGLE_ROUNDING))
    measure_codes(words, steps, count, out)
    for r in range(count):
        out[r].loss = lane(&lost, r) * out[r].step + 4 * SINGLE_ROUNDING * out[r].unrounded + 1e-20
        if not (are_bytes and out[r].step == unit and lane(&lost, r) == 0):
            out[r].whole_square = INFINITY


cdef inline int byte_origin(const Matrix* matrix) noexcept nogil:
    """Return the centre about which any of a matrix's bytes is its own code."""
    return 128 if matrix.kind == c"u" else 0


cdef void copy_group(
    const Grid* grid, const Matrix* matrix, Py_ssize_t first, int count, uint32_t* words,
    Rounded* out,
) noexcept nogil:
    """Do as `round_group` would for bytes centred on their `byte_origin`, without widening them."""
    cdef int r
    for r in range(count):
        words[(r + 1) * grid.steps - 1], out[r].step, out[r].loss = 0, grid.unit, 1e-20
    read(matrix, first, count, 0, matrix.columns, <code_t*>words, grid.steps * DOT_DEPTH)
    measure_codes(words, grid.steps, count, out)
    for r in range(count):
        out[r].unrounded = out[r].length
