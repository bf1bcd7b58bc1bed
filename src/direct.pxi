# The key of every row, for searches in which a screen would cost more than it saves.

from simd cimport f64_transpose, f64v, round_up, separate_void

cdef enum:
    DIRECT_QUERIES = 8   # that take turns at rows while they are in the first-level cache
    LONGEST_DIRECT_BLOCK = 1024
    WIDEST_COLUMNS = 96


cdef inline bint goes_by_columns(const Space* space, Py_ssize_t queries) noexcept nogil:
    """Whether to transpose the rows, which spares each key the sum across a vector."""
    return space.width <= min(PARTIAL_SUMS * queries, WIDEST_COLUMNS)


cdef inline void transpose_rows(
    const double* rows, Py_ssize_t count, Py_ssize_t width, double* columns, Py_ssize_t pitch
) noexcept nogil:
    """Whole vectors are read and written, so both sides need one to spare."""
    cdef int group = group_rows(), r
    cdef f64v[MOST_LANES] block
    cdef Py_ssize_t first, j
    for j from 0 <= j < width by group:
        for first from 0 <= first < pitch by group:
            for r in range(group):
                block[r] = (<const f64v*>(rows + min(first + r, count - 1) * width + j))[0]
            f64_transpose(block)
            for r in range(group):
                (<f64v*>(columns + (j + r) * pitch + first))[0] = block[r]


cdef separate_void fill_by_columns(
    const Space* space, const double* queries, Py_ssize_t count, const double* columns,
    Py_ssize_t rows, double* keys, Py_ssize_t pitch,
) noexcept nogil:
    cdef Py_ssize_t run = COLUMN_VECTORS * group_rows(), width = space.width, first, q
    cdef Py_ssize_t padded = space.padded
    cdef double* out
    for first from 0 <= first < rows by run:
        for q in range(count):
            out = keys + q * pitch + first
            if space.product:
                keys_of_columns(queries + q * padded, columns, run, width, True, out)
            else:
                keys_of_columns(queries + q * padded, columns, run, width, False, out)
        columns += run * width


cdef separate_void fill_by_rows(
    const Space* space, const double* queries, Py_ssize_t count, const double* vectors,
    Py_ssize_t rows, double* keys, Py_ssize_t pitch,
) noexcept nogil:
    cdef const double* query[MOST_LANES]
    cdef const double* group[MOST_LANES]
    cdef Py_ssize_t first, q
    cdef int r
    for first from 0 <= first < rows by group_rows():
        for q in range(count):
            for r in range(group_rows()):
                query[r] = queries + q * space.padded
                group[r] = vectors + min(first + r, rows - 1) * space.padded
            (<f64v*>(keys + q * pitch + first))[0] = keys_of_pairs(
                query, group, space.padded, space.product
            )


cdef int scan_directly(
    Queries* queries, Buffer* buffer, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Offer every query the rows from start to stop."""
    cdef const Space* space = queries.space
    cdef bint by_columns = goes_by_columns(space, queries.count)
    cdef Py_ssize_t run = group_rows() * (COLUMN_VECTORS if by_columns else 1), width = space.width
    cdef Py_ssize_t block = rows_in(
        space, FIRST_CACHE_BYTES if queries.count < DIRECT_QUERIES else SECOND_CACHE_BYTES
    )
    block = round_up(min(block, LONGEST_DIRECT_BLOCK, stop - start), run)
    cdef Py_ssize_t size = block * space.padded, first, rows, asked, count, i
    cdef double* loaded = <double*>provide(
        buffer, ((1 + by_columns) * size + DIRECT_QUERIES * block + KEYS_AT_ONCE) * 8
    )
    cdef double* columns = loaded + by_columns * size
    cdef double* keys = columns + size
    cdef const double* vectors
    for first from start <= first < stop by block:
        rows = min(block, stop - first)
        load_rows(space, first, rows, loaded, width if by_columns else space.padded)
        for i from 0 <= i < rows * by_columns by run:
            transpose_rows(loaded + i * width, rows - i, width, columns + i * width, run)
        for asked from 0 <= asked < queries.count by DIRECT_QUERIES:
            count = min(DIRECT_QUERIES, queries.count - asked)
            vectors = queries.vectors + asked * space.padded
            if by_columns:
                fill_by_columns(space, vectors, count, columns, rows, keys, block)
            else:
                fill_by_rows(space, vectors, count, loaded, rows, keys, block)
            for i in range(count):
                list_keys(queries, queries.best + asked + i, keys + i * block, rows, first, NULL)
    return 0
