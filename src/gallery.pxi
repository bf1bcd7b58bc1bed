# A gallery's rows: which are refused, and how the rest are read for ranking.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.math cimport sqrt
from libc.string cimport memset

from matrix cimport Matrix, describe, read
from rows cimport dot, largest_magnitude, rescale, squared_length
from scratch cimport Scratch, release, reserve, take
from simd cimport ceil_div, f64v, lane, round_up

cdef enum:
    # For converted rows, in the first and the second level of cache.
    FIRST_CACHE_BYTES = 1 << 14
    SECOND_CACHE_BYTES = 1 << 17

cdef double LARGEST_VALUE = 1e150, SHORTEST_DIRECTION = 1e-150  # their squares stay in range
cdef double LARGEST_SQUARE = 4e307  # of a row's length, so that every key is finite

cdef struct Space:
    Matrix rows
    Py_ssize_t width, padded
    bint cosine, product, rooted, is_bytes
    Py_ssize_t plain_rows  # so many leading rows are floats that can be ranked where they lie
    double* factors      # under cosine, 1 / length of each row


cdef inline void read_padded(
    const Matrix* matrix, Py_ssize_t first, Py_ssize_t count, double* out, Py_ssize_t pitch
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(count if pitch > matrix.columns else 0):
        memset(out + (row + 1) * pitch - PARTIAL_SUMS, 0, PARTIAL_SUMS * 8)
    read(matrix, first, count, 0, matrix.columns, out, pitch)


cdef void load_rows(
    const Space* space, Py_ssize_t first, Py_ssize_t count, double* out, Py_ssize_t pitch
) noexcept nogil:
    """Read gallery rows as they are ranked. `pitch` is their width, or that padded."""
    cdef Py_ssize_t row
    read_padded(&space.rows, first, count, out, pitch)
    for row in range(count if space.cosine else 0):
        rescale(out + row * pitch, space.factors[first + row], pitch)


cdef inline f64v keys_in_place(
    const Space* space, const double** queries, const Py_ssize_t* indices
) noexcept nogil:
    """Return the keys of a group of queries, each with one of the `plain_rows`."""
    cdef const float* singles[MOST_LANES]
    cdef const double* doubles[MOST_LANES]
    cdef int r
    if space.rows.itemsize == 4:
        for r in range(group_rows()):
            singles[r] = <const float*>space.rows.data + indices[r] * space.width
        return keys_of_pairs(queries, &singles[0], space.width, space.product)
    for r in range(group_rows()):
        doubles[r] = <const double*>space.rows.data + indices[r] * space.width
    return keys_of_pairs(queries, &doubles[0], space.width, space.product)


cdef Py_ssize_t admit(
    const Space* space, const Matrix* matrix, Py_ssize_t first, Py_ssize_t count, double* vectors,
    double* factors,
) noexcept nogil:
    """Read and check a few new rows. Return the first to refuse, or -1.

    Under cosine their factors are written out, or with no place for them, applied.
    """
    cdef const double* group[MOST_LANES]
    cdef Py_ssize_t size = space.padded, start, row
    cdef double square, peak
    cdef f64v keys
    read_padded(matrix, first, count, vectors, size)
    if not space.cosine and (matrix.kind != c"f" or dot(vectors, vectors, count * size) < 1e299):
        return -1
    for start from 0 <= start < count by group_rows():
        for row in range(group_rows()):
            group[row] = vectors + min(start + row, count - 1) * size
        keys = keys_of_pairs(group, &group[0], size, True)
        for row in range(start, min(start + group_rows(), count)):
            square = -lane(&keys, row - start)
            if not 1e-280 < square < 1e299:
                peak = largest_magnitude(vectors + row * size, size)
                if not (peak <= LARGEST_VALUE and square < LARGEST_SQUARE):
                    return first + row
                if space.cosine and peak < SHORTEST_DIRECTION:
                    return first + row
            if space.cosine and factors != NULL:
                factors[first + row] = 1 / sqrt(square)
            elif space.cosine:
                rescale(vectors + row * size, 1 / sqrt(square), size)
    return -1


cdef inline Py_ssize_t rows_in(const Space* space, Py_ssize_t size) noexcept nogil:
    """Return how many padded rows take about `size` bytes: some whole groups."""
    return round_up(1 + size // (8 * space.padded), group_rows())


@cython.final
cdef class Gallery:
    """Rows that lie end to end in native byte order, and under cosine a factor for each."""

    cdef Space space
    cdef Py_buffer view
    cdef double[::1] factors

    def __cinit__(self, rows, str metric, double[::1] factors):
        cdef Space* space = &self.space
        describe(rows, &self.view, &space.rows)
        space.width, space.padded = space.rows.columns, round_up(space.rows.columns, PARTIAL_SUMS)
        space.cosine, space.product = metric == "cosine", metric == "dot"
        space.rooted = metric == "euclidean"
        space.is_bytes = space.rows.itemsize == 1 and not space.cosine
        if space.rows.kind == c"f" and space.rows.itemsize in (4, 8) and not space.cosine:
            space.plain_rows = space.rows.rows - ceil_div(space.padded - space.width, space.width)
        if space.cosine and (factors is None or factors.shape[0] < space.rows.rows):
            raise ValueError("the factors do not match the rows")
        self.factors = factors
        space.factors = &factors[0] if space.cosine and factors.shape[0] else NULL

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def admit(self, Py_ssize_t start, Py_ssize_t stop):
        """Check a range of rows, and set their factors. Return the first that is refused, or -1."""
        cdef const Space* space = &self.space
        cdef Py_ssize_t piece = rows_in(space, FIRST_CACHE_BYTES), refused = -1
        cdef Scratch scratch
        with nogil:
            if space.cosine or not is_plainly_small(&space.rows, start, stop):
                reserve(&scratch, min(piece, stop - start) * space.padded * 8)
                while start < stop and refused < 0:
                    refused = admit(
                        space, &space.rows, start, min(piece, stop - start),
                        <double*>take(&scratch, 0), space.factors,
                    )
                    start += piece
                release(&scratch)
        return refused


cdef bint is_plainly_small(const Matrix* rows, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Whether a gallery's rows can be seen to be in range without converting them."""
    cdef const char* values = rows.data + start * rows.row_stride
    cdef Py_ssize_t size = (stop - start) * rows.columns
    if rows.kind == c"f" and rows.itemsize == 4:
        return squared_length(<const float*>values, size) < 1e299
    if rows.kind == c"f" and rows.itemsize == 8:
        return squared_length(<const double*>values, size) < 1e299
    return rows.kind != c"f"
