# The key of every row, for searches in which a screen would cost more than it saves.

from libc.string cimport memcpy

from simd cimport f64_transpose, f64v, round_up, separate_void

cdef enum:
    LONGEST_DIRECT_BLOCK = 1024
    WIDEST_COLUMNS = 96


cdef inline bint goes_by_columns(const Space* space, Py_ssize_t queries) noexcept nogil:
    """Whether to transpose the rows, which spares each key the sum across a vector."""
    return space.width <= min(PARTIAL_SUMS * queries, WIDEST_COLUMNS)


cdef inline bint reads_in_place(const Space* space, Py_ssize_t queries) noexcept nogil:
    """Whether the queries are too few to repay a copy of rows that need none."""
    return queries < 4 and space.plain_rows > 0 and not goes_by_columns(space, queries)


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


cdef inline separate_void fill_by_columns(
    const Terms* terms, const Space* space, const double* queries, Py_ssize_t count,
    const double* columns, Py_ssize_t rows, double* keys, Py_ssize_t pitch,
) noexcept nogil:
    cdef Py_ssize_t group = group_rows(), run = COLUMN_VECTORS * group, first, row, q
    cdef Py_ssize_t padded = space.padded, width = space.width
    for first from 0 <= first < rows by run:
        if count == DIRECT_QUERIES:
            for row from 0 <= row < min(run, rows - first) by group:
                keys_of_columns(
                    terms, <Together*>NULL, queries, padded, columns + row, run, width,
                    keys + first + row, pitch,
                )
        else:
            for q in range(count):
                keys_of_columns(
                    terms, <Alone*>NULL, queries + q * padded, 0, columns, run, width,
                    keys + q * pitch + first, group,
                )
        columns += run * width


cdef inline int queries_at_once(const Company* company) noexcept nogil:
    return groups_at_once(company) * groups_at_once(company)


cdef inline separate_void fill_by_rows(
    const Terms* terms, const Company* company, const double* queries, Py_ssize_t count,
    const double* vectors, Py_ssize_t rows, Py_ssize_t padded, double* keys, Py_ssize_t pitch,
) noexcept nogil:
    """Work through blocks of pairs that share their loads. The queries fill whole blocks."""
    cdef int pairs = groups_at_once(company) * group_rows(), i
    cdef int side = pairs // queries_at_once(company)
    cdef const double* query[2 * MOST_LANES]
    cdef const double* row[2 * MOST_LANES]
    cdef Py_ssize_t first, q
    cdef f64v[2] found
    for first from 0 <= first < rows by side:
        for q from 0 <= q < count by queries_at_once(company):
            for i in range(pairs):
                query[i] = queries + (q + i // side) * padded
                row[i] = vectors + min(first + i % side, rows - 1) * padded
            keys_of_rows(terms, company, query, &row[0], padded, found)
            for i in range(queries_at_once(company)):
                memcpy(keys + (q + i) * pitch + first, <double*>found + i * side, side * 8)


cdef inline void fill_keys(
    const Terms* terms, const Space* space, bint by_columns, const double* queries,
    Py_ssize_t count, const double* vectors, Py_ssize_t rows, double* keys, Py_ssize_t pitch,
) noexcept nogil:
    cdef Py_ssize_t padded = space.padded, shared = count - count % queries_at_once(<Together*>NULL)
    if by_columns:
        fill_by_columns(terms, space, queries, count, vectors, rows, keys, pitch)
        return
    if shared:
        fill_by_rows(terms, <Together*>NULL, queries, shared, vectors, rows, padded, keys, pitch)
    if shared < count:
        fill_by_rows(
            terms, <Alone*>NULL, queries + shared * padded, count - shared, vectors, rows, padded,
            keys + shared * pitch, pitch,
        )


cdef void fill_in_place(
    const Space* space, const double* queries, Py_ssize_t count, Py_ssize_t start, Py_ssize_t rows,
    double* keys, Py_ssize_t pitch,
) noexcept nogil:
    cdef const double* query[MOST_LANES]
    cdef Py_ssize_t[MOST_LANES] indices
    cdef Py_ssize_t first, q
    cdef int r
    for first from 0 <= first < rows by group_rows():
        for q in range(count):
            for r in range(group_rows()):
                query[r], indices[r] = queries + q * space.padded, start + min(first + r, rows - 1)
            (<f64v*>(keys + q * pitch + first))[0] = keys_in_place(space, query, indices)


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
    cdef bint in_place
    for first from start <= first < stop by block:
        rows = min(block, stop - first)
        in_place = reads_in_place(space, queries.count) and first + rows <= space.plain_rows
        if not in_place:
            load_rows(space, first, rows, loaded, width if by_columns else space.padded)
        for i from 0 <= i < rows * by_columns by run:
            transpose_rows(loaded + i * width, rows - i, width, columns + i * width, run)
        for asked from 0 <= asked < queries.count by DIRECT_QUERIES:
            count = min(DIRECT_QUERIES, queries.count - asked)
            vectors = queries.vectors + asked * space.padded
            if in_place:
                fill_in_place(space, vectors, count, first, rows, keys, block)
            elif space.product:
                fill_keys(
                    <Products*>NULL, space, by_columns, vectors, count, columns, rows, keys, block
                )
            else:
                fill_keys(
                    <Differences*>NULL, space, by_columns, vectors, count, columns, rows, keys,
                    block,
                )
            for i in range(count):
                list_keys(queries, queries.best + asked + i, keys + i * block, rows, first, NULL)
    return 0
