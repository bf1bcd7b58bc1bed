# Rows as the screen sees them. A strip of packed rows is followed by one vector of each term.

cimport cython
from libc.math cimport frexp, ldexp, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from matrix cimport Matrix
from rows cimport dot, largest_magnitude
from scratch cimport CACHE_LINE, Scratch, aligned, release, reserve, take
from simd cimport DOT_DEPTH, STRIP_BYTES, TILE_STRIPS, ceil_div, round_up

cdef enum:
    SAMPLE_ROWS = 27

cdef enum:
    STEP, LOSS, LENGTH, SQUARE, TERMS

cdef struct Coding:
    Grid grid
    double inverse_unit
    double error, margin  # ε, and the margin of a term of the test
    int origin           # the centre of bytes, if it is their `byte_origin`, or else -1
    Py_ssize_t strip_bytes
    char* strips
    double* squares      # for bytes, each row's `whole_square`


cdef inline int strip_rows() noexcept nogil:
    return STRIP_BYTES // 4


cdef inline int panel_rows() noexcept nogil:
    return TILE_STRIPS * strip_rows()


cdef inline Py_ssize_t strip_bytes(Py_ssize_t width) noexcept nogil:
    return (ceil_div(width, DOT_DEPTH) + TERMS) * STRIP_BYTES


cdef inline char* strip_at(const Coding* coding, size_t row) noexcept nogil:
    return coding.strips + row // strip_rows() * coding.strip_bytes


cdef inline bint gives_keys(const Space* space, Py_ssize_t query_itemsize) noexcept nogil:
    """Whether rows and queries are bytes, whose codes' product nearly always gives the key."""
    return space.is_bytes and query_itemsize == 1 and not space.product


cdef inline bint copies_bytes(const Coding* coding, const Matrix* matrix) noexcept nogil:
    """Whether a matrix holds bytes that are their own codes, whatever their values."""
    return matrix.itemsize == 1 and coding.origin == byte_origin(matrix)


cdef void place_group(
    const Space* space, const Coding* coding, const uint32_t* words, const Rounded* rounded,
    int count, size_t first,
) noexcept nogil:
    """Write rounded rows, from row `first` on, to their lanes of one strip."""
    cdef Rounded row
    cdef double square
    cdef int pitch = strip_rows(), r
    cdef Py_ssize_t steps = coding.grid.steps, step
    cdef uint32_t* out = <uint32_t*>strip_at(coding, first) + first % pitch
    cdef float* terms = <float*>(out + steps * pitch)
    for step in range(steps if count == group_rows() else 0):  # a known count is unrolled
        for r in range(group_rows()):
            out[step * pitch + r] = words[r * steps + step]
    for r in range(count):
        for step in range(steps if count < group_rows() else 0):
            out[step * pitch + r] = words[r * steps + step]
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
    memcpy(coding.grid.centre, sample + count * size, size * 8)
    coding.origin = -1
    # Bytes that keep below their origin would be far from it, which blunts a test in float32.
    if space.is_bytes and 128 * sqrt(size) < LONGEST_CODES:
        if largest_magnitude(sample, count * size) >= byte_origin(&space.rows):
            coding.origin = byte_origin(&space.rows)
            for j in range(space.width):
                coding.grid.centre[j] = coding.origin
    for i in range(count):
        for j in range(size):
            sample[i * size + j] -= coding.grid.centre[j]
        squares[i] = dot(sample + i * size, sample + i * size, size)
        largest = max(largest, squares[i])
    release(&scratch)
    merge_by_threes(squares, count, 1)
    frexp(squares[0] or largest or 1, &exponent)
    coding.grid.unit = ldexp(1, -(exponent >> 1))
    coding.inverse_unit = ldexp(1, exponent >> 1)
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
        coding.grid.size, coding.grid.steps = space.padded, ceil_div(space.width, DOT_DEPTH)
        coding.strip_bytes = strip_bytes(space.width)
        coding.grid.centre = <double*>aligned(&memory[0])
        coding.strips = <char*>(coding.grid.centre + space.padded)
        coding.squares = <double*>strip_at(coding, round_up(capacity, panel_rows()))
        locate(space, coding)

    def encode(self, Gallery gallery not None, Py_ssize_t start, Py_ssize_t stop):
        """Encode a range of admitted rows."""
        cdef const Space* space = &gallery.space
        cdef const Coding* coding = &self.coding
        cdef Py_ssize_t piece = rows_in(space, FIRST_CACHE_BYTES // 2), size = space.padded
        cdef bint copies = copies_bytes(coding, &space.rows)
        cdef Rounded[MOST_LANES] rounded
        cdef Py_ssize_t first, end, count
        cdef Scratch scratch
        if not 0 <= start <= stop <= min(self.capacity, space.rows.rows):
            raise ValueError("the codes do not match the rows")
        reserve(&scratch, piece * size * 8 + 2 * rounding_bytes(size))
        cdef float* spare = <float*>take(&scratch, rounding_bytes(size))
        cdef uint32_t* words = <uint32_t*>take(&scratch, rounding_bytes(size))
        cdef double* vectors = <double*>take(&scratch, 0)
        with nogil:
            while start < stop:
                first, end = start, min(start - start % group_rows() + piece, stop)
                if not copies:
                    load_rows(space, first, end - first, vectors, size)
                while start < end:
                    count = min(group_rows() - start % group_rows(), end - start)
                    if copies:
                        copy_group(&coding.grid, &space.rows, start, count, words, rounded)
                    else:
                        round_group(
                            &coding.grid, vectors + (start - first) * size, count, True,
                            space.is_bytes, spare, words, rounded,
                        )
                    place_group(space, coding, words, rounded, count, start)
                    start += count
        release(&scratch)
