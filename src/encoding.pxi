# Rows as the screen sees them. A strip of packed rows is followed by one vector of each term.

cimport cython
from libc.math cimport INFINITY, frexp, ldexp, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from rows cimport dot, largest_magnitude, magnitude
from scratch cimport CACHE_LINE, Scratch, aligned, release, reserve, take
from simd cimport (
    DOT_BIAS, DOT_DEPTH, LARGEST_CODE, STRIP_BYTES, TILE_STRIPS, add_product, ceil_div, code_t,
    f64_max, f64_min, f64_splat, f64_sqrt, f64_transpose, f64v, lane, round_up,
)

cdef enum:
    SAMPLE_ROWS = 27
    MOST_DEPTH = 4       # of codes in a word

cdef enum:
    STEP, LOSS, LENGTH, SQUARE, TERMS

cdef double LONGEST_SCREENED = 1e15, LONGEST_CODES = 46000
cdef double ROUNDER = 6755399441055744.0  # 1.5·2⁵²: a sum with it has an integer in its low bits

cdef struct Coding:
    double* centre       # padded
    double unit, inverse_unit
    double error, margin  # ε, and the margin of a term of the test
    Py_ssize_t steps, strip_bytes
    char* strips
    double* squares      # for bytes, each row's `whole_square`

cdef struct Rounded:
    double step, loss, length, unrounded  # the last is the length before rounding
    double whole_square  # of the codes' length if they are the centred bytes, or else infinity
    double total         # of the codes, where there is a bias to undo


cdef inline int strip_rows() noexcept nogil:
    return STRIP_BYTES // 4


cdef inline int panel_rows() noexcept nogil:
    return TILE_STRIPS * strip_rows()


cdef inline Py_ssize_t strip_bytes(Py_ssize_t width) noexcept nogil:
    return (ceil_div(width, DOT_DEPTH) + TERMS) * STRIP_BYTES


cdef inline char* strip_at(const Coding* coding, size_t row) noexcept nogil:
    return coding.strips + row // strip_rows() * coding.strip_bytes


cdef inline uint32_t sign_bits() noexcept nogil:
    """Adding these keeps a word's negative codes from borrowing. Flipping them undoes it."""
    return 0x80808080u if sizeof(code_t) == 1 else 0x80008000u


cdef inline void round_group(
    const Coding* coding, const double* vectors, Py_ssize_t size, int count, bint recentre,
    bint are_bytes, f64v* columns, Rounded* rounded,
) noexcept nogil:
    """Round a group of padded vectors, one to a lane, and leave their words in `columns`.

    A step of 0 marks a vector too long to screen. Bytes are kept as they are, if they fit.
    """
    cdef int group = group_rows(), r, item
    cdef Py_ssize_t j
    # Wide codes can spare the range to go by a vector's length alone, which no value exceeds.
    cdef bint is_narrow = LARGEST_CODE < 128
    cdef double reach = (LONGEST_CODES if is_narrow else LARGEST_CODE) - sqrt(size) / 2
    cdef double length, largest, step
    cdef const double* centre = coding.centre
    cdef f64v[MOST_LANES] block, partial
    cdef f64v[MOST_DEPTH] lost, squares
    cdef f64v zero = f64_splat(0), peak = zero, total = zero, steps = zero, lengths = zero
    cdef f64v inverses, code, rest, word, unit = f64_splat(coding.unit), unrounded, losses
    cdef f64v rounder = f64_splat(ROUNDER + sign_bits())
    for r in range(group):
        partial[r] = zero
    for j from 0 <= j < size by group:
        for r in range(group):
            block[r] = (<const f64v*>(vectors + min(r, count - 1) * size + j))[0]
            if recentre:
                block[r] = (block[r] - (<const f64v*>(centre + j))[0]) * unit
        f64_transpose(block)
        rest = zero
        for r in range(group):
            columns[j + r] = block[r]
            add_product(&partial[r], block[r], block[r])
            rest = f64_max(rest, magnitude(block[r]))
        if is_narrow:
            peak = f64_max(peak, rest)
    for r in range(group):
        lengths += partial[r]
    unrounded = f64_sqrt(lengths)
    for r in range(group):
        length, largest = lane(&unrounded, r), lane(&peak, r)
        step = <float>max(largest * (1.0 / LARGEST_CODE), length * (1 / reach), 1e-17)
        if are_bytes and max(largest / (LARGEST_CODE + 1.0), length * (1 / reach)) <= coding.unit:
            step = coding.unit
        rounded[r].step, rounded[r].unrounded = step, length
        if not length < LONGEST_SCREENED or reach < 1:
            rounded[r].step, rounded[r].unrounded, step = 0, 0, 1
            for j in range(size):
                (<double*>&columns[j])[r] = 0
        (<double*>&steps)[r] = step
    inverses = f64_splat(1) / steps
    for item in range(DOT_DEPTH):
        lost[item] = squares[item] = zero
    for j in range(coding.steps):
        for item in range(DOT_DEPTH):
            rest = columns[j * DOT_DEPTH + item] * inverses
            code = rounder + (f64_min(rest, f64_splat(LARGEST_CODE)) if is_narrow else rest)
            if item == 0:
                word = code
            code -= rounder
            rest -= code
            add_product(&lost[item], rest, rest)
            add_product(&squares[item], code, code)
            if item:
                add_product(&word, code, f64_splat(1 << 8 * sizeof(code_t) * item))
            if DOT_BIAS:
                total += code
        columns[j] = word
    for item in range(1, DOT_DEPTH):
        lost[0] += lost[item]
        squares[0] += squares[item]
    losses, lengths, code = f64_sqrt(lost[0]) * steps, f64_sqrt(squares[0]), squares[0]
    for r in range(group):
        rounded[r].length, rounded[r].total = lane(&lengths, r) * rounded[r].step, lane(&total, r)
        rounded[r].loss = lane(&losses, r) + coding.error * rounded[r].unrounded
        rounded[r].loss = rounded[r].loss * (1 + coding.margin) + 1e-20
        rounded[r].whole_square = INFINITY
        if are_bytes and rounded[r].step == coding.unit and lane(&losses, r) == 0:
            rounded[r].whole_square = lane(&code, r)


cdef inline void copy_words(
    const f64v* columns, Py_ssize_t steps, int count, uint32_t* out, Py_ssize_t pitch
) noexcept nogil:
    cdef const uint64_t* words = <const uint64_t*>columns
    cdef uint32_t[MOST_LANES] narrowed
    cdef Py_ssize_t step, i
    if count == pitch == group_rows():
        for i in range(steps * count):
            out[i] = <uint32_t>words[i] ^ sign_bits()
        return
    for step in range(steps):
        for i in range(count):
            narrowed[i] = <uint32_t>words[step * group_rows() + i] ^ sign_bits()
        memcpy(out + step * pitch, narrowed, count * 4)


cdef void place_group(
    const Space* space, const Coding* coding, const double* vectors, int count, f64v* columns,
    size_t first,
) noexcept nogil:
    """Write loaded rows, from row `first` on, to their lanes of one strip."""
    cdef Rounded[MOST_LANES] rounded
    cdef Rounded row
    cdef double square
    cdef int pitch = strip_rows(), r
    cdef uint32_t* words = <uint32_t*>strip_at(coding, first) + first % pitch
    cdef float* terms = <float*>(words + coding.steps * pitch)
    round_group(coding, vectors, space.padded, count, True, space.is_bytes, columns, rounded)
    if count == group_rows():  # a known count vectorises
        copy_words(columns, coding.steps, group_rows(), words, pitch)
    else:
        copy_words(columns, coding.steps, count, words, pitch)
    for r in range(count):
        row = rounded[r]
        square = row.length * row.length * (1 - coding.margin)
        square -= row.loss * row.loss * (1 + coding.margin)
        if row.step == 0 or space.product:
            square = 0 if row.step else -3e37
        terms[STEP * pitch + r], terms[LOSS * pitch + r] = <float>row.step, <float>row.loss
        terms[LENGTH * pitch + r], terms[SQUARE * pitch + r] = <float>row.length, <float>square
        if space.is_bytes:
            coding.squares[first + r] = row.whole_square


cdef void merge_by_threes(double* rows, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Leave medians of medians of three in the first row. `count` is a power of 3."""
    cdef Py_ssize_t i, third
    cdef double a, b
    while count > 1:
        count //= 3
        third = count * size
        for i in range(third):
            a, b = rows[third + i], rows[2 * third + i]
            rows[i] = max(min(a, b), min(max(a, b), rows[i]))


cdef int locate(const Space* space, Coding* coding) except -1:
    """Set the centre from a sample, and as the unit a power of two that scales a typical row to 1.

    They steer speed alone, but the centre of bytes is whole. Medians keep outliers from them.
    """
    cdef Py_ssize_t size = space.padded, count = SAMPLE_ROWS, i, j
    cdef double[SAMPLE_ROWS] squares
    cdef double largest = 0
    cdef Scratch scratch
    cdef int exponent
    while count > space.rows.rows:
        count //= 3
    reserve(&scratch, 2 * count * size * 8)
    cdef double* sample = <double*>take(&scratch, 0)
    for i in range(count):
        load_rows(space, i * space.rows.rows // count, 1, sample + i * size, size)
    memcpy(sample + count * size, sample, count * size * 8)
    merge_by_threes(sample + count * size, count, size)
    memcpy(coding.centre, sample + count * size, size * 8)
    if space.is_bytes and space.rows.kind == c"u" and largest_magnitude(sample, count * size) > 127:
        for j in range(space.width):
            coding.centre[j] = 128  # about which any byte is its own code
    for i in range(count):
        for j in range(size):
            sample[i * size + j] -= coding.centre[j]
        squares[i] = dot(sample + i * size, sample + i * size, size)
        largest = max(largest, squares[i])
    release(&scratch)
    merge_by_threes(squares, count, 1)
    frexp(squares[0] or largest or 1, &exponent)
    coding.unit, coding.inverse_unit = ldexp(1, -(exponent >> 1)), ldexp(1, exponent >> 1)
    return 0


def code_bytes(Py_ssize_t rows, Py_ssize_t width, Py_ssize_t itemsize):
    """Return the memory for the codes of so many rows: the centre, whole panels, and squares."""
    panels = <object>ceil_div(rows, panel_rows()) * TILE_STRIPS * strip_bytes(width)
    return CACHE_LINE + round_up(width, PARTIAL_SUMS) * 8 + panels + (itemsize == 1) * rows * 8


@cython.final
cdef class Codes:
    """Room for the codes of a gallery that has some rows, and may grow to `capacity`.

    `memory` is `code_bytes` of zeros.
    """

    cdef Coding coding
    cdef Py_ssize_t capacity
    cdef unsigned char[::1] memory

    def __cinit__(self, Gallery gallery not None, Py_ssize_t capacity, unsigned char[::1] memory):
        cdef const Space* space = &gallery.space
        cdef Coding* coding = &self.coding
        if (
            not 0 < space.rows.rows <= capacity
            or memory.shape[0] < code_bytes(capacity, space.width, space.rows.itemsize)
        ):
            raise ValueError("the memory does not match the rows")
        self.memory, self.capacity = memory, capacity
        coding.error = (space.width + 8) * 2.220446049250313e-16
        coding.margin = 9.5367431640625e-07 + coding.error
        coding.steps = ceil_div(space.width, DOT_DEPTH)
        coding.strip_bytes = strip_bytes(space.width)
        coding.centre = <double*>aligned(&memory[0])
        coding.strips = <char*>(coding.centre + space.padded)
        coding.squares = <double*>strip_at(coding, round_up(capacity, panel_rows()))
        locate(space, coding)

    def encode(self, Gallery gallery not None, Py_ssize_t start, Py_ssize_t stop):
        """Encode a range of admitted rows."""
        cdef const Space* space = &gallery.space
        cdef Py_ssize_t piece = rows_in(space, FIRST_CACHE_BYTES // 2), size = space.padded
        cdef Py_ssize_t first, end, count
        cdef Scratch scratch
        if not 0 <= start <= stop <= min(self.capacity, space.rows.rows):
            raise ValueError("the codes do not match the rows")
        reserve(&scratch, (piece + group_rows()) * size * 8)
        cdef double* vectors = <double*>take(&scratch, piece * size * 8)
        cdef f64v* columns = <f64v*>take(&scratch, 0)
        with nogil:
            while start < stop:
                first, end = start, min(start - start % group_rows() + piece, stop)
                load_rows(space, first, end - first, vectors, size)
                while start < end:
                    count = min(group_rows() - start % group_rows(), end - start)
                    place_group(
                        space, &self.coding, vectors + (start - first) * size, count, columns, start
                    )
                    start += count
        release(&scratch)
