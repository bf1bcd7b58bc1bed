# The keys of chosen pairs of a query and a row.

from libc.stdint cimport int64_t
from libc.string cimport memset

from matrix cimport Matrix
from simd cimport f64v, lane, prefetch

cdef enum:
    ROWS_AHEAD = 6

cdef struct Pair:
    const double* query
    int64_t row
    double* key          # the result goes to both of these
    double* floor


cdef inline void prefetch_row(const Matrix* rows, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t byte
    for byte in range(0, min(rows.row_stride + 63, 1024), 64):
        prefetch(<size_t>rows.data + row * rows.row_stride + byte)


cdef inline void record_keys(const Pair* pairs, int count, f64v keys) noexcept nogil:
    cdef int r
    for r in range(count):
        pairs[r].key[0] = pairs[r].floor[0] = lane(&keys, r)


cdef void rank_scattered(
    const Space* space, const Pair* pairs, Py_ssize_t count, double* vectors, bint prefetches
) noexcept nogil:
    """Work out keys, reading each pair's row for it alone."""
    cdef const double* queries[MOST_LANES]
    cdef const double* rows[MOST_LANES]
    cdef Py_ssize_t[MOST_LANES] indices
    cdef Py_ssize_t ahead = 0, padded = space.padded, first, last
    cdef int group = group_rows(), size, r
    cdef const Pair* pair
    for first from 0 <= first < count by group:
        size, last = min(group, count - first), 0
        while prefetches and ahead < min(first + group + ROWS_AHEAD, count):
            prefetch_row(&space.rows, pairs[ahead].row)
            ahead += 1
        for r in range(group):
            pair = pairs + first + min(r, size - 1)
            queries[r], indices[r], last = pair.query, pair.row, max(last, pair.row)
        if last < space.plain_rows:
            record_keys(pairs + first, size, keys_in_place(space, queries, indices))
            continue
        for r in range(group):
            rows[r] = vectors + min(r, size - 1) * padded
            if r < size:
                load_rows(space, indices[r], 1, vectors + r * padded, padded)
        record_keys(pairs + first, size, keys_of_pairs(queries, &rows[0], padded, space.product))


cdef void rank_block(
    const Space* space, const Pair* pairs, Py_ssize_t count, double* vectors, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Work out keys, converting the rows from start to stop once for all pairs if that pays."""
    cdef const double* queries[MOST_LANES]
    cdef const double* rows[MOST_LANES]
    cdef Py_ssize_t first, padded = space.padded
    cdef int group = group_rows(), size, r
    cdef const Pair* pair
    cdef bint is_sparse = 2 * count < stop - start
    # A copy is aligned and needs no converting, but wide ones crowd the cache.
    if is_sparse or (stop <= space.plain_rows and count < (stop - start) * (4 + padded // 16)):
        rank_scattered(space, pairs, count, vectors, is_sparse)
        return
    load_rows(space, start, stop - start, vectors, padded)
    for first from 0 <= first < count by group:
        size = min(group, count - first)
        for r in range(group):
            pair = pairs + first + min(r, size - 1)
            queries[r], rows[r] = pair.query, vectors + (pair.row - start) * padded
        record_keys(pairs + first, size, keys_of_pairs(queries, &rows[0], padded, space.product))


cdef int rank_pairs(
    const Space* space, Pair* pairs, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop,
    Buffer* buffer,
) except -1 nogil:
    """Work out the keys of pairs whose rows are from start to stop.

    If many want the same rows, they are sorted into blocks of rows, for which `pairs` needs room
    for as many again.
    """
    cdef Py_ssize_t slots = group_rows(), first = 0, block, i
    if count <= stop - start:
        rank_scattered(
            space, pairs, count, <double*>provide(buffer, slots * space.padded * 8), True
        )
        return 0
    cdef int shift = exponent_of(2 * min(rows_in(space, SECOND_CACHE_BYTES), stop - start))
    cdef Py_ssize_t blocks = ((stop - 1 - start) >> shift) + 1
    slots = max(slots, 1 << shift)
    cdef double* vectors = <double*>provide(buffer, (slots * space.padded + blocks + 1) * 8)
    if blocks == 1:
        rank_block(space, pairs, count, vectors, start, stop)
        return 0
    # A counting sort by block, in which each start moves on to become the end.
    cdef int64_t* ends = <int64_t*>memset(vectors + slots * space.padded, 0, (blocks + 1) * 8)
    cdef Pair* ordered = pairs + count
    for i in range(count):
        ends[((pairs[i].row - start) >> shift) + 1] += 1
    for block in range(blocks):
        ends[block + 1] += ends[block]
    for i in range(count):
        block = (pairs[i].row - start) >> shift
        ordered[ends[block]] = pairs[i]
        ends[block] += 1
    for block in range(blocks):
        i = start + (block << shift)
        rank_block(
            space, ordered + first, ends[block] - first, vectors, i, min(i + (1 << shift), stop)
        )
        first = ends[block]
    return 0
