# Each query's list of the rows that may yet be among its best, and the one routine that ranks them.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport malloc, realloc
from libc.string cimport memcpy

from simd cimport f64v, prefetch

cdef enum:
    LONGEST_RUN = 48       # of entries added at once: a panel, or a leaf of the tree
    RANKED_TOGETHER = 16   # for a radius
    LARGEST_TABLE = 1 << 22
    FEWEST_SHARING = 16    # queries, for a table
    ROWS_AHEAD = 4

cdef struct Best:
    Entry* entries
    Py_ssize_t size, due   # at that size, `make_room` has to be called
    double limit
    int64_t last           # a row at the limit needs an index up to this
    int64_t skipped        # the query's own row, or -1
    Py_ssize_t ranked      # so many of the first entries are known to be ranked
    Py_ssize_t capacity
    Entry* grown           # the entries, once they have an allocation of their own

cdef struct Queries:
    const Space* space
    Py_ssize_t count, k    # k is 0 for a radius
    bint are_bytes
    bint wants_bounds      # they are no use where nearly all listed rows stay
    double* vectors        # as they are ranked, padded
    Best* best
    double* group          # room for a group of padded vectors
    f64v* columns          # and for the same, transposed
    Entry* spare           # room for one list that has not grown
    double* table          # NULL, or the whole gallery as it is ranked
    Py_ssize_t loads       # of single rows
    Py_ssize_t losers      # rows that were ranked and proved to be beyond the limit
    Py_ssize_t room        # entries that the lists may still grow by; negative once too few


cdef inline bint could_enter(const Best* best, Entry entry) noexcept nogil:
    return entry.key < best.limit or entry.key == best.limit and entry.index <= best.last


cdef void consider_table(Queries* queries) noexcept nogil:
    """Convert a small gallery whole for many queries, once single rows have cost as much."""
    cdef const Space* space = queries.space
    cdef Py_ssize_t rows = space.rows.rows, size = rows * space.padded * 8, row
    if queries.table != NULL or queries.count < FEWEST_SHARING or size > LARGEST_TABLE:
        return
    if max(queries.loads, queries.count * queries.k // 2) > rows:
        queries.table = <double*>malloc(size)
    if queries.table != NULL:
        clear_padding(space, queries.table, rows)
        for row in range(rows):
            load_row(space, row, queries.table + row * space.padded)


cdef inline void prefetch_row(const Space* space, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t byte
    for byte in range(0, min(space.rows.row_stride + 63, 1024), 64):
        prefetch(<size_t>space.rows.data + row * space.rows.row_stride + byte)


cdef void rank_entries(Queries* queries, Best* best) noexcept nogil:
    """Give every entry its exact key, and drop those beyond the limit."""
    cdef const Space* space = queries.space
    cdef const double* query = queries.vectors + (best - queries.best) * space.padded
    cdef const double* row = queries.group
    cdef Entry* entries = best.entries
    cdef Py_ssize_t kept = best.ranked, size = best.size, padded = space.padded, i
    cdef double key
    consider_table(queries)
    for i in range(kept, min(kept + ROWS_AHEAD, size) if queries.table == NULL else 0):
        prefetch_row(space, entries[i].index)
    for i in range(best.ranked, size):
        key = entries[i].key
        if entries[i].floor != key:
            if queries.table != NULL:
                row = queries.table + entries[i].index * padded
            else:
                if i + ROWS_AHEAD < size:
                    prefetch_row(space, entries[i + ROWS_AHEAD].index)
                load_row(space, entries[i].index, queries.group)
                queries.loads += 1
            if space.product:
                key = 0 - exact_key(query, row, padded, True)
            else:
                key = exact_key(query, row, padded, False)
        queries.losers += key > best.limit
        if could_enter(best, Entry(key, key, entries[i].index)):
            entries[kept] = Entry(key, key, entries[i].index)
            kept += 1
    best.size = best.ranked = kept


cdef void tighten(Queries* queries, Best* best) noexcept nogil:
    """Lower the limit to about the k-th upper bound, and drop the entries that it rules out."""
    cdef Entry* entries = best.entries
    cdef Py_ssize_t size = best.size, kept = 0, first, i
    cdef double limit = bound_on_best(entries, size, queries.k, <double*>queries.spare)
    cdef uint64_t staying
    if limit < best.limit:
        best.limit, best.last = limit, INT64_MAX
    limit = best.limit
    for first in range(0, size, 63):
        staying = 0
        for i in range(min(first + 63, size) - 1, first - 1, -1):
            staying = 2 * staying + (entries[i].floor <= limit)
        while staying:
            entries[kept] = entries[first + take_lowest(&staying)]
            kept += 1
    best.size, best.ranked = kept, 0


cdef void settle(Queries* queries, Best* best, Entry* spare) noexcept nogil:
    """Leave exactly the best rows so far, in order."""
    rank_entries(queries, best)
    sort_entries(best.entries, best.size, spare)
    if 0 < queries.k <= best.size:
        best.size = best.ranked = queries.k
        best.limit, best.last = best.entries[best.size - 1].key, best.entries[best.size - 1].index


cdef void make_room(Queries* queries, Best* best) noexcept nogil:
    """Shorten a list that is due, or for a radius let it grow."""
    cdef Py_ssize_t before = best.ranked, capacity = 2 * best.size + 4 * LONGEST_RUN
    cdef Entry* grown = NULL
    if queries.k:
        tighten(queries, best)
        if 2 * best.size > queries.k + best.due:  # ties, or bounds too loose to decide
            settle(queries, best, queries.spare)
        return
    rank_entries(queries, best)
    if min(best.size + RANKED_TOGETHER, queries.space.rows.rows) + LONGEST_RUN > best.capacity:
        capacity = min(capacity, queries.space.rows.rows + LONGEST_RUN)
        queries.room -= capacity - best.capacity
        if queries.room >= 0:
            grown = <Entry*>realloc(best.grown, capacity * sizeof(Entry))
        if grown == NULL:
            queries.room, best.limit, best.size, best.ranked = -1, -INFINITY, before, before
        else:
            if best.grown == NULL:
                memcpy(grown, best.entries, best.size * sizeof(Entry))
            best.entries, best.grown, best.capacity = grown, grown, capacity
    best.due = best.size + RANKED_TOGETHER
