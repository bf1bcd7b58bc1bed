# Each query's list of the rows that may yet be among its best, and the one routine that ranks them.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport realloc
from libc.string cimport memcpy

from matrix cimport Matrix
from simd cimport f64v, prefetch

cdef enum:
    LONGEST_RUN = 48       # of entries added at once: a panel, or a leaf of the tree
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
    double* vectors        # as they are ranked, padded
    Best* best
    double* group          # room for a group of padded vectors
    f64v* columns          # and for the same, transposed
    Entry* spare           # room for one list that has not grown
    double* cache          # gallery rows as they are ranked, in slot `row & mask`
    int64_t* cached        # the row in each slot, or -1
    Py_ssize_t mask
    Py_ssize_t run         # entries that wait to be ranked together, for a radius
    Py_ssize_t losers      # rows that were ranked and proved to be beyond the limit
    Py_ssize_t room        # entries that the lists may still grow by; negative once too few


cdef inline bint could_enter(const Best* best, Entry entry) noexcept nogil:
    return entry.key < best.limit or entry.key == best.limit and entry.index <= best.last


cdef inline void prefetch_row(const Matrix* rows, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t byte
    for byte in range(0, min(rows.row_stride + 63, 1024), 64):
        prefetch(<size_t>rows.data + row * rows.row_stride + byte)


cdef inline const double* fetch_row(Queries* queries, Py_ssize_t row) noexcept nogil:
    cdef double* vector = queries.cache + (row & queries.mask) * queries.space.padded
    if queries.cached[row & queries.mask] != row:
        queries.cached[row & queries.mask] = row
        clear_padding(queries.space, vector, 1)
        load_row(queries.space, row, vector)
    return vector


cdef void rank_entries(Queries* queries, Best* best) noexcept nogil:
    """Give every entry its exact key, and drop those beyond the limit."""
    cdef Py_ssize_t kept = best.ranked, size = best.size, padded = queries.space.padded, i
    cdef const double* query = queries.vectors + (best - queries.best) * padded
    cdef Entry* entries = best.entries
    cdef bint is_far = queries.mask == 0  # rows come from the gallery, not the cache
    cdef double key
    for i in range(kept, min(kept + ROWS_AHEAD, size) if is_far else 0):
        prefetch_row(&queries.space.rows, entries[i].index)
    for i in range(best.ranked, size):
        if is_far and i + ROWS_AHEAD < size:
            prefetch_row(&queries.space.rows, entries[i + ROWS_AHEAD].index)
        if entries[i].floor == entries[i].key:
            key = entries[i].key
        elif queries.space.product:
            key = 0 - exact_key(query, fetch_row(queries, entries[i].index), padded, True)
        else:
            key = exact_key(query, fetch_row(queries, entries[i].index), padded, False)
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
    if min(best.size + queries.run, queries.space.rows.rows) + LONGEST_RUN > best.capacity:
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
    best.due = best.size + queries.run


cdef inline void append(Queries* queries, Best* best, Entry entry) noexcept nogil:
    best.entries[best.size] = entry
    best.size += 1
    if best.size >= best.due:
        make_room(queries, best)


cdef void list_every_row(Queries* queries, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t q, row
    for q in range(queries.count):
        for row in range(start, stop):
            if row != queries.best[q].skipped:
                append(queries, &queries.best[q], Entry(-INFINITY, INFINITY, row))
