# Rows as the screen sees them. A strip of packed rows is followed by one vector of each term.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.math cimport frexp, ldexp, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from matrix cimport Matrix, describe, read
from rows cimport dot, largest_magnitude, rescale
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    LARGEST_CODE, STRIP_BYTES, TILE_STRIPS, add_product, ceil_div, code_t, f64_max, f64_splat,
    f64_transpose, f64v, lane, lanes, round_up,
)
from strips cimport strip_rows, word_bytes, word_items

cdef enum:
    PARTIAL_SUMS = 8  # vectors are padded with zeros to a multiple of this
    MOST_LANES = 8
    SAMPLE_ROWS = 27

cdef enum:
    STEP, LOSS, LENGTH, SQUARE, TERMS

cdef double LARGEST_VALUE = 1e150, SHORTEST_DIRECTION = 1e-150  # their squares stay in range
cdef double LONGEST_SCREENED = 1e15, LONGEST_CODES = 46000
cdef double ROUNDER = 6755399441055744.0  # 1.5·2⁵²: a sum with it has an integer in its low bits

PANEL_ROWS = TILE_STRIPS * STRIP_BYTES // 4

ctypedef fused screened:
    code_t
    double

cdef struct Space:
    Matrix rows
    Py_ssize_t width, padded
    bint cosine, product, rooted, is_bytes
    const double* centre
    double unit, inverse_unit
    double* factors      # under cosine, 1 / length of each row
    char* codes

cdef struct Rounded:
    double step, loss, length, unrounded  # the last is the length before rounding


cdef inline double exact_key(
    const double* query, const double* row, Py_ssize_t padded, bint product
) noexcept nogil:
    """Return ‖q − x‖² or q·x. Term i goes to sum i % 8, and the sums are added in order."""
    cdef int vectors = PARTIAL_SUMS * 8 // sizeof(f64v), v
    cdef const f64v* q = <const f64v*>query
    cdef const f64v* x = <const f64v*>row
    cdef f64v[PARTIAL_SUMS] sums
    cdef f64v difference
    cdef double total = 0
    for v in range(vectors):
        sums[v] = f64_splat(0)
    for _ in range(padded // PARTIAL_SUMS):
        for v in range(vectors):
            if product:
                sums[v] += q[v] * x[v]
            else:
                difference = q[v] - x[v]
                sums[v] += difference * difference
        q, x = q + vectors, x + vectors
    for v in range(PARTIAL_SUMS):
        total += (<double*>sums)[v]
    return total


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


cdef inline int group_rows() noexcept nogil:
    """Rows are rounded in groups, one to a vector lane."""
    return lanes(<f64v*>NULL)


cdef inline void clear_padding(const Space* space, double* rows, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(count):
        memset(rows + (row + 1) * space.padded - PARTIAL_SUMS, 0, PARTIAL_SUMS * 8)


cdef Py_ssize_t admit(
    const Space* space, double* vectors, Py_ssize_t count, double* factors
) noexcept nogil:
    """Check new rows, and under cosine normalise them. Return the first to refuse, or -1."""
    cdef double square, peak
    cdef double* vector
    cdef Py_ssize_t row
    if not space.cosine and dot(vectors, vectors, count * space.padded) < 1e299:
        return -1
    for row in range(count):
        vector = vectors + row * space.padded
        square = exact_key(vector, vector, space.padded, True)
        if not 1e-280 < square < 1e299:
            peak = largest_magnitude(vector, space.padded)
            if not peak <= LARGEST_VALUE or space.cosine and peak < SHORTEST_DIRECTION:
                return row
        if space.cosine:
            rescale(vector, 1 / sqrt(square), space.padded)
            if factors != NULL:
                factors[row] = 1 / sqrt(square)
    return -1


cdef void round_group(
    const Space* space, const double* vectors, int count, bint recentre, double whole_step,
    const screened* kind, f64v* columns, Rounded* rounded,
) noexcept nogil:
    """Round a group of vectors, and leave their words in `columns` for `copy_words`.

    A step of 0 marks a vector too long to screen. If `whole_step` is not 0, the vectors are in
    multiples of it, which are kept if they fit.
    """
    cdef int group = group_rows(), r, item
    cdef Py_ssize_t size = space.padded, j
    cdef double reach = LONGEST_CODES - sqrt(size) / 2, length, largest, step
    cdef f64v[MOST_LANES] block
    cdef f64v squares = f64_splat(0), peak = squares, lost = squares, steps = squares
    cdef f64v inverses, code, rest, word, unit = f64_splat(space.unit)
    for j from 0 <= j < size by group:
        for r in range(group):
            block[r] = (<const f64v*>(vectors + min(r, count - 1) * size + j))[0]
            if recentre:
                block[r] = (block[r] - (<const f64v*>(space.centre + j))[0]) * unit
        f64_transpose(block)
        for r in range(group):
            columns[j + r] = block[r]
            add_product(&squares, block[r], block[r])
            peak = f64_max(peak, f64_max(block[r], -block[r]))
    for r in range(group):
        length, largest, step = sqrt(lane(&squares, r)), lane(&peak, r), 1
        if screened is code_t:
            step = <float>max(largest * (1.0 / LARGEST_CODE), length * (1 / reach), 1e-17)
            if whole_step and max(largest / (LARGEST_CODE + 1.0), length / reach) <= whole_step:
                step = whole_step
        rounded[r] = Rounded(step, 0, length, length)
        if not length < LONGEST_SCREENED or reach < 1:
            rounded[r] = Rounded(0, 0, 0, 0)
            for j in range(size):
                (<double*>&columns[j])[r] = 0
    if screened is code_t:
        for r in range(group):
            (<double*>&steps)[r] = rounded[r].step or 1
        inverses, squares = f64_splat(-1) / steps, f64_splat(0)
        for j in range(ceil_div(space.width, word_items(kind))):
            word = f64_splat(ROUNDER + sign_bits())
            for item in range(word_items(kind)):
                rest = columns[j * word_items(kind) + item]
                code = f64_splat(ROUNDER) - f64_max(rest * inverses, f64_splat(-LARGEST_CODE))
                code -= f64_splat(ROUNDER)
                rest -= code * steps
                add_product(&lost, rest, rest)
                add_product(&squares, code, code)
                word += code * f64_splat(1 << 8 * sizeof(code_t) * item)
            columns[j] = word
        for r in range(group):
            rounded[r].length = sqrt(lane(&squares, r)) * rounded[r].step
    for r in range(group):
        rounded[r].loss = sqrt(lane(&lost, r)) + sum_error(space) * rounded[r].unrounded
        rounded[r].loss = rounded[r].loss * (1 + margin(space, kind)) + 1e-20


cdef inline uint32_t sign_bits() noexcept nogil:
    """Adding these keeps a word's negative codes from borrowing. Flipping them undoes it."""
    return 0x80808080u if sizeof(code_t) == 1 else 0x80008000u


cdef inline void copy_words(
    const Space* space, const f64v* columns, int count, const screened* kind, char* out,
    Py_ssize_t row_bytes, Py_ssize_t step_bytes,
) noexcept nogil:
    cdef uint64_t[MOST_LANES] words
    cdef Py_ssize_t step
    cdef int r
    for step in range(ceil_div(space.width, word_items(kind))):
        memcpy(words, &columns[step], sizeof(f64v))
        for r in range(group_rows()):
            if r < count and screened is double:
                (<uint64_t*>(out + r * row_bytes))[0] = words[r]
            elif r < count:
                (<uint32_t*>(out + r * row_bytes))[0] = <uint32_t>words[r] ^ sign_bits()
        out += step_bytes


cdef void place_group(
    const Space* space, const double* vectors, int count, const screened* kind, f64v* columns,
    char* strips, size_t first,
) noexcept nogil:
    """Write loaded rows to their lanes of one strip, from row `first` of `strips` on."""
    cdef int size = word_bytes(kind), r, term
    cdef double slack = margin(space, kind)
    cdef double[TERMS] terms
    cdef Rounded[MOST_LANES] rounded
    cdef Rounded row
    cdef char* out = strips + first // strip_rows(kind) * strip_bytes(kind, space.width)
    out += first % strip_rows(kind) * size
    round_group(
        space, vectors, count, True, space.unit if space.is_bytes else 0, kind, columns, rounded
    )
    if count == group_rows():  # a known count vectorises
        copy_words(space, columns, group_rows(), kind, out, size, STRIP_BYTES)
    else:
        copy_words(space, columns, count, kind, out, size, STRIP_BYTES)
    out += ceil_div(space.width, word_items(kind)) * STRIP_BYTES
    for r in range(count):
        row = rounded[r]
        terms[STEP], terms[LOSS], terms[LENGTH] = row.step, row.loss, row.length
        terms[SQUARE] = row.length * row.length * (1 - slack) - row.loss * row.loss * (1 + slack)
        if row.step == 0 or space.product:
            terms[SQUARE] = 0 if row.step else -3e37
        for term in range(TERMS):
            if screened is double:
                (<double*>(out + term * STRIP_BYTES))[r] = terms[term]
            else:
                (<float*>(out + term * STRIP_BYTES))[r] = <float>terms[term]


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


def locate(rows, bint cosine, double[::1] centre):
    """Set `centre` from a sample, and return a power of two that scales a typical row to length 1.

    They steer speed alone. Medians keep an outlier from spoiling them.
    """
    cdef Space space
    cdef Py_buffer view
    cdef Scratch scratch
    cdef Py_ssize_t size = centre.shape[0], count = SAMPLE_ROWS, i
    cdef double[SAMPLE_ROWS] squares
    cdef double largest = 0
    cdef int exponent
    describe(rows, &view, &space.rows)
    PyBuffer_Release(&view)  # the caller holds the array
    if size != round_up(space.rows.columns, PARTIAL_SUMS):
        raise ValueError("the centre does not match the rows")
    space.padded, space.cosine = size, cosine
    while count > space.rows.rows:
        count //= 3
    reserve(&scratch, 2 * count * size * 8)
    cdef double* sample = <double*>take(&scratch, 0)
    try:
        clear_padding(&space, sample, count)
        for i in range(count):
            read(
                &space.rows, i * space.rows.rows // count, 1, 0, space.rows.columns,
                sample + i * size, 0,
            )
        if count == 0 or admit(&space, sample, count, NULL) >= 0:
            return 1.0
        memcpy(sample + count * size, sample, count * size * 8)
        merge_by_threes(sample + count * size, count, size)
        memcpy(&centre[0], sample + count * size, size * 8)
        if space.rows.kind == ord("u") and space.rows.itemsize == 1 and not cosine:
            if largest_magnitude(sample, count * size) > 127:
                centre[:space.rows.columns] = 128  # about which any byte is its own code
        for i in range(count):
            squares[i] = exact_key(sample + i * size, &centre[0], size, False)
            largest = max(largest, squares[i])
        merge_by_threes(squares, count, 1)
        frexp(squares[0] or largest or 1, &exponent)
        return ldexp(1, -(exponent >> 1))
    finally:
        release(&scratch)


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
        space.centre, space.unit, space.inverse_unit = &centre[0], unit, 1 / unit
        space.codes = <char*>&codes[0] if codes.shape[0] else NULL
        space.factors = &factors[0] if factors.shape[0] else NULL
        self.arrays = centre, codes, factors

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def encode(self, Py_ssize_t start, Py_ssize_t stop):
        """Check and encode a range of rows. Return the first that is refused, or -1."""
        cdef const Space* space = &self.space
        cdef Py_ssize_t size = group_rows() * space.padded * 8, count, refused = -1
        cdef Scratch scratch
        reserve(&scratch, 2 * size)
        cdef double* vectors = <double*>take(&scratch, size)
        cdef f64v* columns = <f64v*>take(&scratch, size)
        with nogil:
            clear_padding(space, vectors, group_rows())
            while start < stop:
                count = min(group_rows() - start % group_rows(), stop - start)
                read(&space.rows, start, count, 0, space.width, vectors, space.padded)
                refused = admit(space, vectors, count, space.factors + start * space.cosine)
                if refused >= 0:
                    refused += start
                    break
                place_group(space, vectors, count, <code_t*>NULL, columns, space.codes, start)
                start += count
        release(&scratch)
        return refused
