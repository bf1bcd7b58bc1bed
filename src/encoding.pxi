# Rows as the screen sees them. A strip of packed rows is followed by one vector of each term.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from matrix cimport Matrix, describe, read
from rows cimport dot, largest_magnitude, rescale
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    LARGEST_CODE, STRIP_BYTES, TILE_STRIPS, ceil_div, code_t, round_up,
)
from strips cimport strip_rows, word_bytes, word_items

cdef enum:
    STEP, LOSS, LENGTH, SQUARE, TERMS

cdef double LARGEST_VALUE = 1e150, SHORTEST_DIRECTION = 1e-150  # their squares stay in range
cdef double LONGEST_SCREENED = 1e15, LONGEST_CODES = 46000

PANEL_ROWS = TILE_STRIPS * STRIP_BYTES // 4

ctypedef fused screened:
    code_t
    double

cdef struct Space:
    Matrix rows
    Py_ssize_t width, padded
    bint cosine, product, rooted, is_bytes
    const double* centre
    double unit
    double* factors      # under cosine, 1 / length of each row
    char* codes

cdef struct Rounded:
    double step, loss, length


cdef inline double sum_error(const Space* space) noexcept nogil:
    return (space.width + 8) * 2.220446049250313e-16


cdef inline double margin(const Space* space, const screened* _kind) noexcept nogil:
    return 4 * sum_error(space) if screened is double else 9.5367431640625e-07 + sum_error(space)


cdef inline Py_ssize_t strip_bytes(const screened* kind, Py_ssize_t width) noexcept nogil:
    return (ceil_div(width, word_items(kind)) + TERMS) * STRIP_BYTES


cdef inline void load_row(const Space* space, Py_ssize_t row, double* vector) noexcept nogil:
    """Read a gallery row as it is ranked. The padding of `vector` is left as it is: zero."""
    read(&space.rows, row, 1, 0, space.width, vector, 0)
    if space.cosine:
        rescale(vector, space.factors[row], space.width)


cdef inline double admit(const Space* space, double* vector) noexcept nogil:
    """Check a new row, and under cosine normalise it. Return its factor, or 0 to refuse it."""
    cdef double peak = largest_magnitude(vector, space.padded), factor
    if not peak <= LARGEST_VALUE or space.cosine and peak < SHORTEST_DIRECTION:
        return 0
    if not space.cosine:
        return 1
    factor = 1 / sqrt(exact_key(vector, vector, space.padded, True))
    rescale(vector, factor, space.width)
    return factor


cdef inline void recentre(const Space* space, const double* vector, double* out) noexcept nogil:
    cdef const double* centre = space.centre
    cdef double unit = space.unit
    cdef Py_ssize_t i
    for i in range(space.padded):
        out[i] = (vector[i] - centre[i]) * unit


cdef Rounded round_vector(
    const Space* space, double* vector, double whole_step, screened* out
) noexcept nogil:
    """Round a centred vector, which is used up. A step of 0 marks one too long to screen.

    If `whole_step` is not 0, the vector is in multiples of it, which are kept if they fit.
    """
    cdef Py_ssize_t size = space.padded, i
    cdef double length = sqrt(dot(vector, vector, size)), step = 1, loss = 0, peak, inverse, code
    cdef double reach = LONGEST_CODES - sqrt(size) / 2, square = 0
    if not length < LONGEST_SCREENED or reach < 1:
        memset(out, 0, size * sizeof(screened))
        return Rounded(0, 0, 0)
    if screened is double:
        memcpy(out, vector, size * 8)
        square = length * length
    else:
        peak = largest_magnitude(vector, size)
        step = <float>max(peak / LARGEST_CODE, length / reach, 1e-17)
        if peak <= (LARGEST_CODE + 1.0) * whole_step and length <= reach * whole_step:
            step = whole_step or step
        inverse = 1 / step
        for i in range(size):
            # Adding and taking away 1.5·2⁵² rounds to an integer.
            code = min(vector[i] * inverse, <double>LARGEST_CODE) + 6755399441055744.0
            code -= 6755399441055744.0
            out[i] = <code_t><int32_t>code
            vector[i] -= code * step
        loss = sqrt(dot(vector, vector, size))
        square = code_square(out, size) * step * step
    loss = (loss + sum_error(space) * length) * (1 + margin(space, out)) + 1e-20
    return Rounded(step, loss, sqrt(square))


cdef inline int32_t code_square(const code_t* codes, Py_ssize_t size) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += codes[i] * codes[i]
    return total


cdef void place_row(
    const Space* space, double* vector, screened* words, char* strip, int lane
) noexcept nogil:
    """Write a loaded row, which is used up, to its lane of a strip."""
    cdef Py_ssize_t steps = ceil_div(space.width, word_items(words)), step
    cdef int size = word_bytes(words), term
    cdef double slack = margin(space, words)
    cdef double[TERMS] terms
    recentre(space, vector, vector)
    cdef Rounded row = round_vector(space, vector, space.unit if space.is_bytes else 0, words)
    terms[STEP], terms[LOSS], terms[LENGTH] = row.step, row.loss, row.length
    terms[SQUARE] = row.length * row.length * (1 - slack) - row.loss * row.loss * (1 + slack)
    if row.step == 0 or space.product:
        terms[SQUARE] = 0 if row.step else -3e37
    strip += lane * size
    for step in range(steps):
        memcpy(strip + step * STRIP_BYTES, <char*>words + step * size, size)
    for term in range(TERMS):
        if screened is double:
            (<double*>(strip + (steps + term) * STRIP_BYTES))[0] = terms[term]
        else:
            (<float*>(strip + (steps + term) * STRIP_BYTES))[0] = <float>terms[term]


def code_bytes(Py_ssize_t rows, Py_ssize_t width):
    """Return the size of the codes of so many rows: whole panels of them."""
    return ceil_div(rows, PANEL_ROWS) * TILE_STRIPS * strip_bytes(<code_t*>NULL, width)


@cython.final
cdef class Gallery:
    """Rows, and the arrays that hold their codes and, under cosine, their factors.

    `centre` is padded with zeros to a multiple of 8. `unit` is a power of two. `codes` starts
    as zeros.
    """

    cdef Space space
    cdef Py_buffer view
    cdef object arrays

    def __cinit__(
        self, rows, str metric, const double[::1] centre, double unit, unsigned char[::1] codes,
        double[::1] factors,
    ):
        cdef Space* space = &self.space
        describe(rows, &self.view, &space.rows)
        space.width, space.padded = space.rows.columns, round_up(space.rows.columns, PARTIAL_SUMS)
        space.cosine, space.product = metric == "cosine", metric == "dot"
        space.rooted = metric == "euclidean"
        space.is_bytes = space.rows.itemsize == 1 and not space.cosine
        if (
            centre.shape[0] != space.padded
            or codes.shape[0] < code_bytes(space.rows.rows, space.width)
            or space.cosine and factors.shape[0] < space.rows.rows
        ):
            raise ValueError("the arrays do not match the rows")
        space.centre, space.unit = &centre[0], unit
        space.codes, space.factors = <char*>&codes[0], &factors[0]
        self.arrays = centre, codes, factors

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def encode(self, Py_ssize_t start, Py_ssize_t stop):
        """Check and encode a range of rows. Return the first that is refused, or -1."""
        cdef const Space* space = &self.space
        cdef Py_ssize_t size = space.padded * 8, row, refused = -1
        cdef Py_ssize_t stride = strip_bytes(<code_t*>NULL, space.width)
        cdef int per_strip = strip_rows(<code_t*>NULL)
        cdef double factor
        cdef Scratch scratch
        reserve(&scratch, 2 * size)
        cdef double* vector = <double*>take(&scratch, size)
        cdef code_t* words = <code_t*>take(&scratch, size)
        with nogil:
            memset(vector, 0, size)
            for row in range(start, stop):
                read(&space.rows, row, 1, 0, space.width, vector, 0)
                factor = admit(space, vector)
                if factor == 0:
                    refused = row
                    break
                if space.cosine:
                    space.factors[row] = factor
                place_row(
                    space, vector, words, space.codes + row // per_strip * stride, row % per_strip
                )
        release(&scratch)
        return refused
