# Cutting lists down to the best rows: by their bounds where those decide, and else by true keys.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from simd cimport f64_splat, f64v, positive_lanes

cdef enum:
    KEYS_AT_ONCE = 16


cdef int rank_entries(
    Queries* queries, Best* lists, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop,
    bint surest,
) except -1 nogil:
    """Rank the entries of some lists, which are of rows from start to stop.

    The surest are only those whose upper bounds are within the limit.
    """
    cdef const Space* space = queries.space
    cdef Py_ssize_t most = 0, at = 0, q, i
    cdef const double* query
    cdef double ceiling
    cdef Best best
    if queries.are_codes:
        return 0
    for q in range(count):
        most += lists[q].size - lists[q].ranked
    cdef Pair* pairs = <Pair*>provide(&queries.pairs, 2 * (most + 1) * sizeof(Pair))
    for q in range(count):
        best, query = lists[q], queries.vectors + (lists + q - queries.best) * space.padded
        ceiling = best.limit if surest else INFINITY
        for i in range(best.ranked, best.size):
            pairs[at] = Pair(query, best.entries.indices[i], best.entries.keys + i, best.floors + i)
            at += is_unranked(&best, i) & (best.entries.keys[i] <= ceiling)
    queries.ranked += at
    rank_pairs(space, pairs, at, start, stop, &queries.spare)
    return 0


cdef int rank_lists(
    Queries* queries, Best* lists, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Rank all entries of some lists, and drop those beyond the limit."""
    cdef Py_ssize_t q
    rank_entries(queries, lists, count, start, stop, False)
    for q in range(count):
        drop_losers(&lists[q])
        lists[q].ranked = lists[q].size
    return 0


cdef int tighten(Queries* queries, Best* best) except -1 nogil:
    """Lower the limit to about the k-th upper bound, and drop the entries that it rules out."""
    cdef double* spare = <double*>provide(&queries.spare, 8 * best.size)
    if best.size > queries.k:
        lower_limit(best, bound_on_best(best.entries.keys, best.size, queries.k, spare))
        best.ranked = 0
        drop_losers(best)
    return 0


cdef int limit_by_ranked(Queries* queries, Best* best) except -1 nogil:
    """Like `tighten`, but by true keys alone. Among bounds, their k-th would be overshot."""
    cdef double* keys = <double*>provide(&queries.spare, 8 * best.size)
    cdef Py_ssize_t count = 0, i
    for i in range(best.size):
        keys[count] = best.entries.keys[i]
        count += not is_unranked(best, i)
    if count >= queries.k:
        lower_limit(best, bound_on_best(keys, count, queries.k, keys))
        drop_losers(best)
    return 0


cdef int settle(Queries* queries) except -1 nogil:
    """Rank all lists, once they are tight. True keys for the surest may rule out many others."""
    cdef Py_ssize_t rows = queries.space.rows.rows, count = queries.count, entries = 0, q
    for q in range(count):
        entries += queries.best[q].size
    if not queries.are_bytes and two_rounds_pay(queries.space, count, queries.k, entries):
        rank_entries(queries, queries.best, count, 0, rows, True)
        for q in range(count):
            limit_by_ranked(queries, &queries.best[q])
    return rank_lists(queries, queries.best, count, 0, rows)


cdef int shorten(Queries* queries, Best* best) except -1 nogil:
    """Cut a list to about k entries, by the cheapest means that will do, or let it wait."""
    cdef Py_ssize_t k = queries.k, long = k + (k + 1) // 2, i
    cdef Entries order
    tighten(queries, best)
    if best.size > long and has_unranked(best):  # the bounds are too loose to decide
        if best.size < best.longest:
            return lengthen(queries, best, best.size + best.size // 2 + 1)
        if best.longest:  # waiting did not help this query
            best.longest, best.due = 0, 2 * k + 1
        rank_lists(queries, best, 1, 0, queries.space.rows.rows)
        tighten(queries, best)
    if best.size > long:  # there are ties
        order = in_order(best, <double*>provide(&queries.spare, 24 * best.size))
        copy_entries(order, k, best.entries)
        for i in range(k):
            best.floors[i] = order.keys[i]
        best.size, best.limit, best.last = k, order.keys[k - 1], order.indices[k - 1]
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
