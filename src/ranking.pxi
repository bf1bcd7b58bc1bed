# Each query's list of the rows that may yet be among its best.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from matrix cimport Matrix
from scratch cimport Scratch, release, reserve, take
from simd cimport f64_splat, f64v, lane, positive_lanes, prefetch

from pcacore._errors import TooLargeError

cdef enum:
    LONGEST_RUN = 48     # of entries added at once, such as a panel's
    KEYS_AT_ONCE = 16
    ROWS_AHEAD = 6

cdef struct Best:
    # An entry has an upper and a lower bound on its key, which meet once it is ranked. A radius
    # needs no floors: they share the keys' memory, and a key is infinite until it is ranked.
    Entries entries
    double* floors
    Py_ssize_t size, due   # at that size, `make_room` has to be called
    Py_ssize_t ranked      # so many of the first entries are known to be ranked
    double limit
    int64_t last           # a row at the limit needs an index up to this
    int64_t skipped        # the query's own row, or -1
    void* grown            # the entries, once they have an allocation of their own

cdef struct Buffer:
    Scratch scratch
    Py_ssize_t size

cdef struct Queries:
    const Space* space
    Py_ssize_t count, k    # k is 0 for a radius
    bint are_bytes
    bint ranks_at_once     # what the screen passes is ranked after each window, and needs no bounds
    double* vectors        # as they are ranked, padded
    Best* best
    Buffer spare           # for any one step of selecting, ranking or sorting
    Py_ssize_t pairs       # of a query and a row that were ranked after the screen passed them
    Py_ssize_t room        # entries that the lists may still grow by

cdef struct Pair:
    const double* query
    int64_t row
    double* key


cdef inline void* provide(Buffer* buffer, Py_ssize_t size) except NULL nogil:
    """Return at least `size` bytes, which may not be those of the last call."""
    if size >= buffer.size:
        release(&buffer.scratch)
        buffer.size = 0
        reserve(&buffer.scratch, size + size // 4 + 1024)
        buffer.size = size + size // 4 + 1024
    return take(&buffer.scratch, 0)


cdef inline Py_ssize_t list_bytes(Py_ssize_t k, Py_ssize_t capacity) noexcept nogil:
    return capacity * (24 if k else 16)


cdef inline void lay_out(
    Best* best, Py_ssize_t k, double* memory, Py_ssize_t capacity
) noexcept nogil:
    best.entries = Entries(memory, <int64_t*>(memory + capacity))
    best.floors = memory + 2 * capacity * (k > 0)


cdef inline bint could_enter(const Best* best, double floor, int64_t index) noexcept nogil:
    return not is_worse(floor, index, best.limit, best.last)


cdef inline void put(
    Best* best, double floor, double key, int64_t index, bint stays
) noexcept nogil:
    """Add an entry if it stays, with no branch. Loops pass a copy, to keep it in registers."""
    best.floors[best.size] = floor
    best.entries.keys[best.size] = key
    best.entries.indices[best.size] = index
    best.size += stays


cdef inline void offer(Best* best, double floor, double key, int64_t index) noexcept nogil:
    put(best, floor, key, index, could_enter(best, floor, index) & (index != best.skipped))


cdef inline bint is_unranked(const Best* best, Py_ssize_t i) noexcept nogil:
    return (best.floors[i] != best.entries.keys[i]) | (best.floors[i] == INFINITY)


cdef inline void lower_limit(Best* best, double limit) noexcept nogil:
    if limit < best.limit:
        best.limit, best.last = limit, INT64_MAX


cdef inline Py_ssize_t rows_needed(const Queries* queries, const Best* best) noexcept nogil:
    """Return how many rows under a bound make it a limit, if one may be the query's own."""
    return queries.k + (best.skipped >= 0)


cdef inline void prefetch_row(const Matrix* rows, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t byte
    for byte in range(0, min(rows.row_stride + 63, 1024), 64):
        prefetch(<size_t>rows.data + row * rows.row_stride + byte)


cdef inline void rank_group(
    const Space* space, const Pair* pairs, int count, const double** rows
) noexcept nogil:
    cdef const double* queries[MOST_LANES]
    cdef int r
    for r in range(group_rows()):
        queries[r] = pairs[min(r, count - 1)].query
    cdef f64v keys = keys_of_pairs(queries, rows, space.padded, space.product)
    for r in range(count):
        pairs[r].key[0] = lane(&keys, r)


cdef void rank_scattered(
    const Space* space, const Pair* pairs, Py_ssize_t count, double* vectors
) noexcept nogil:
    """Work out keys, loading each pair's row for it alone."""
    cdef const double* rows[MOST_LANES]
    cdef Py_ssize_t ahead = 0, first
    cdef int group = group_rows(), size, r
    for first from 0 <= first < count by group:
        size = min(group, count - first)
        while ahead < min(first + group + ROWS_AHEAD, count):
            prefetch_row(&space.rows, pairs[ahead].row)
            ahead += 1
        for r in range(group):
            rows[r] = vectors + min(r, size - 1) * space.padded
            if r < size:
                load_rows(space, pairs[first + r].row, 1, vectors + r * space.padded, space.padded)
        rank_group(space, pairs + first, size, rows)


cdef void rank_block(
    const Space* space, const Pair* pairs, Py_ssize_t count, double* vectors, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Work out keys, loading the rows from start to stop once for all pairs."""
    cdef const double* rows[MOST_LANES]
    cdef Py_ssize_t first, padded = space.padded
    cdef int group = group_rows(), r
    if 2 * count < stop - start:
        rank_scattered(space, pairs, count, vectors)
        return
    load_rows(space, start, stop - start, vectors, padded)
    for first from 0 <= first < count by group:
        for r in range(group):
            rows[r] = vectors + (pairs[min(first + r, count - 1)].row - start) * padded
        rank_group(space, pairs + first, min(group, count - first), rows)


cdef inline void drop_losers(Best* target) noexcept nogil:
    cdef Best best = target[0]
    cdef Py_ssize_t i
    cdef double key
    best.size = best.ranked
    for i in range(best.ranked, target.size):
        key = best.entries.keys[i]
        put(&best, key, key, best.entries.indices[i], key <= best.limit)
    target.size = target.ranked = best.size


cdef int rank_lists(
    Queries* queries, Best* lists, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Rank the entries of some lists, and drop those beyond the limit.

    If many want the same rows, which are from start to stop, they go a block of rows at a time.
    """
    cdef const Space* space = queries.space
    cdef Py_ssize_t most = 0, slots = group_rows(), blocks = 1, at = 0, shift = 0, block, q, i
    cdef const double* query
    cdef Best best
    for q in range(count):
        if queries.are_bytes:  # which the screen has nearly always ranked
            for i in range(lists[q].ranked, lists[q].size):
                most += is_unranked(&lists[q], i)
        else:
            most += lists[q].size - lists[q].ranked
    if most == 0:
        for q in range(count):
            lists[q].ranked = lists[q].size
        return 0
    cdef bint is_shared = count > 1 and most >= stop - start
    if is_shared:
        shift = exponent_of(2 * min(rows_in(space, SECOND_CACHE_BYTES), stop - start))
        slots, blocks = max(slots, 1 << shift), ((stop - 1 - start) >> shift) + 1
    cdef double* vectors = <double*>provide(
        &queries.spare, (slots * space.padded + blocks + 1) * 8 + most * sizeof(Pair)
    )
    cdef int64_t* ends = <int64_t*>memset(vectors + slots * space.padded, 0, (blocks + 1) * 8)
    cdef Pair* pairs = <Pair*>(ends + blocks + 1)
    # A counting sort of the pairs by block, in which each start moves on to become the end.
    for q in range(count if blocks > 1 else 0):
        best = lists[q]
        for i in range(best.ranked, best.size):
            if is_unranked(&best, i):
                ends[((best.entries.indices[i] - start) >> shift) + 1] += 1
    for block in range(blocks):
        ends[block + 1] += ends[block]
    for q in range(count):
        best, query = lists[q], queries.vectors + (lists + q - queries.best) * space.padded
        for i in range(best.ranked, best.size):
            if is_unranked(&best, i):
                block = 0
                if blocks > 1:
                    block = (best.entries.indices[i] - start) >> shift
                    at = ends[block]
                pairs[at] = Pair(query, best.entries.indices[i], best.entries.keys + i)
                at += 1
                ends[block] = at
    at = 0
    for block in range(blocks):
        if is_shared:
            i = start + (block << shift)
            rank_block(space, pairs + at, ends[block] - at, vectors, i, min(i + (1 << shift), stop))
        else:
            rank_scattered(space, pairs, ends[block], vectors)
        at = ends[block]
    queries.pairs += at
    for q in range(count):
        drop_losers(&lists[q])
    return 0


cdef int tighten(Queries* queries, Best* target) except -1 nogil:
    """Lower the limit to about the k-th upper bound, and drop the entries that it rules out."""
    cdef double* spare = <double*>provide(&queries.spare, 8 * target.size)
    cdef double floor
    cdef Py_ssize_t i
    if target.size <= queries.k:
        return 0
    lower_limit(target, bound_on_best(target.entries.keys, target.size, queries.k, spare))
    cdef Best best = target[0]
    best.size = 0
    for i in range(target.size):
        floor = best.floors[i]
        put(&best, floor, best.entries.keys[i], best.entries.indices[i], floor <= best.limit)
    target.size, target.ranked = best.size, 0
    return 0


cdef inline Entries in_order(Best* best, double* spare) noexcept nogil:
    """Spoil a ranked list, and return its entries sorted. `spare` has 24 bytes for each."""
    cdef Entries out = Entries(spare, <int64_t*>(spare + best.size))
    sort_entries(best.entries, best.size, out, <uint64_t*>(spare + 2 * best.size))
    return out


cdef int shorten(Queries* queries, Best* best) except -1 nogil:
    """Cut a list to about k entries, by the cheapest means that will do."""
    cdef Py_ssize_t k = queries.k, long = k + (k + 1) // 2, i
    cdef Entries order
    tighten(queries, best)
    if best.size > long:  # the bounds are too loose to decide
        rank_lists(queries, best, 1, 0, queries.space.rows.rows)
        tighten(queries, best)
    if best.size > long:  # there are ties
        order = in_order(best, <double*>provide(&queries.spare, 24 * best.size))
        copy_entries(order, k, best.entries)
        for i in range(k):
            best.floors[i] = order.keys[i]
        best.size, best.limit, best.last = k, order.keys[k - 1], order.indices[k - 1]
    return 0


cdef int refuse_to_grow(const Queries* queries) except -1 with gil:
    if queries.k:
        raise MemoryError("could not allocate a list of neighbours")
    entries = sum([queries.best[q].size for q in range(queries.count)])
    raise TooLargeError(
        f"this radius needs over {40e-9 * entries:,.1f} GB of memory for {queries.count} of the "
        "queries. Use a smaller one, or fewer queries at a time."
    )


cdef int lengthen(Queries* queries, Best* best, Py_ssize_t due) except -1 nogil:
    cdef Py_ssize_t capacity = due + LONGEST_RUN
    cdef double* grown = NULL
    queries.room -= 0 if queries.k else due - best.due
    if queries.room >= 0:
        grown = <double*>malloc(list_bytes(queries.k, capacity))
    if grown == NULL:
        refuse_to_grow(queries)
    cdef Best old = best[0]
    lay_out(best, queries.k, grown, capacity)
    memcpy(best.floors, old.floors, old.size * 8 if queries.k else 0)
    copy_entries(old.entries, old.size, best.entries)
    free(old.grown)
    best.grown, best.due = grown, due
    return 0


cdef inline int make_room(Queries* queries, Best* best) except -1 nogil:
    """Leave room for another run of entries."""
    if best.size < best.due:
        return 0
    if queries.k:
        return shorten(queries, best)
    return lengthen(queries, best, min(2 * best.size + 512, queries.space.rows.rows + 1))


cdef inline uint64_t keys_beyond(const double* keys, double limit) noexcept nogil:
    cdef uint64_t beyond = 0
    cdef f64v excess
    cdef int v
    for v in range(KEYS_AT_ONCE // group_rows()):
        excess = (<const f64v*>keys)[v] - f64_splat(limit)
        beyond |= <uint64_t>positive_lanes(excess) << v * group_rows()
    return beyond


cdef inline int list_keys(
    Queries* queries, Best* target, const double* keys, Py_ssize_t count, int64_t first,
    const int64_t* indices,
) except -1 nogil:
    """Offer rows whose keys are known: those of `indices`, or without them, those from `first`.

    `keys` can be read up to a multiple of KEYS_AT_ONCE.
    """
    cdef Py_ssize_t start, size, i
    cdef uint64_t beyond, near
    cdef double* spare
    cdef int64_t index
    cdef bint is_plain
    cdef Best best
    if target.limit == INFINITY and queries.k and count >= target.due:
        spare = <double*>provide(&queries.spare, 8 * count)
        lower_limit(target, bound_on_best(keys, count, rows_needed(queries, target), spare))
    for start from 0 <= start < count by LONGEST_RUN:
        size, beyond = min(count - start, LONGEST_RUN), 0
        for i from 0 <= i < size by KEYS_AT_ONCE:
            beyond |= keys_beyond(keys + start + i, target.limit) << i
        near = ~beyond & first_bits(size)
        if not near:
            continue
        best = target[0]
        is_plain = best.last == INT64_MAX and best.skipped < 0
        while near:
            i = start + take_lowest(&near)
            index = first + i if indices == NULL else indices[i]
            if is_plain:
                put(&best, keys[i], keys[i], index, True)
            else:
                offer(&best, keys[i], keys[i], index)
        target.size = best.size
        make_room(queries, target)
    return 0
