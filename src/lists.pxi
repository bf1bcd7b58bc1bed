# Each query's list of the rows that may yet be among its best.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from matrix cimport Matrix

from pcacore._errors import TooLargeError

cdef enum:
    LONGEST_RUN = 48     # of entries added at once, such as a panel's

cdef struct Best:
    # An entry has an upper and a lower bound on its key, which meet once it is ranked. A radius
    # needs no floors: they share the keys' memory, and a key is infinite until it is ranked.
    Entries entries
    double* floors
    Py_ssize_t size, capacity
    Py_ssize_t due         # at this size, `make_room` has to be called
    Py_ssize_t longest     # up to this size, the list grows rather than be ranked alone
    Py_ssize_t ranked      # so many of the first entries are known to be ranked
    double limit
    int64_t last           # a row at the limit needs an index up to this
    int64_t skipped        # the query's own row, or -1
    void* grown            # the entries, once they have an allocation of their own

cdef struct Queries:
    const Space* space
    Matrix matrix
    Py_ssize_t start, count  # of its rows
    Py_ssize_t k           # 0 for a radius
    bint are_bytes         # like the rows, so that the screen nearly always gives their keys
    bint are_codes         # so that it always does, and `vectors` are never loaded
    bint ranks_at_once     # what the screen passes is ranked after each window, and needs no bounds
    double* vectors        # as they are ranked, padded
    Best* best
    Buffer spare           # for any one step of selecting, ranking or sorting
    Buffer pairs           # that are being ranked
    Py_ssize_t ranked      # pairs, since this was last reset
    Py_ssize_t room        # entries that a radius's lists may still grow by


cdef inline Py_ssize_t list_bytes(Py_ssize_t k, Py_ssize_t capacity) noexcept nogil:
    return capacity * (24 if k else 16)


cdef inline void lay_out(
    Best* best, Py_ssize_t k, double* memory, Py_ssize_t capacity
) noexcept nogil:
    best.entries = Entries(memory, <int64_t*>(memory + capacity))
    best.floors, best.capacity = memory + 2 * capacity * (k > 0), capacity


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


cdef inline bint has_unranked(const Best* best) noexcept nogil:
    cdef Py_ssize_t count = 0, i
    for i in range(best.size):
        count += is_unranked(best, i)
    return count > 0


cdef inline void lower_limit(Best* best, double limit) noexcept nogil:
    if limit < best.limit:
        best.limit, best.last = limit, INT64_MAX


cdef inline Py_ssize_t rows_needed(const Queries* queries, const Best* best) noexcept nogil:
    """Return how many rows under a bound make it a limit, if one may be the query's own."""
    return queries.k + (best.skipped >= 0)


cdef inline void drop_losers(Best* target) noexcept nogil:
    """Drop the entries past `ranked` that are beyond the limit."""
    cdef Best best = target[0]
    cdef Py_ssize_t i
    cdef double floor
    best.size = best.ranked
    for i in range(best.ranked, target.size):
        floor = best.floors[i]
        put(&best, floor, best.entries.keys[i], best.entries.indices[i], floor <= best.limit)
    target.size = best.size


cdef inline Entries in_order(Best* best, double* spare) noexcept nogil:
    """Spoil a ranked list, and return its entries sorted. `spare` has 24 bytes for each."""
    cdef Entries out = Entries(spare, <int64_t*>(spare + best.size))
    sort_entries(best.entries, best.size, out, <uint64_t*>(spare + 2 * best.size))
    return out


cdef int refuse_to_grow(const Queries* queries) except -1 with gil:
    if queries.k:
        raise MemoryError("could not allocate a list of neighbours")
    entries = sum([queries.best[q].size for q in range(queries.count)])
    raise TooLargeError(
        f"this radius needs over {40e-9 * entries:,.1f} GB of memory for {queries.count} of the "
        "queries. Use a smaller one, or fewer queries at a time."
    )


cdef int lengthen(Queries* queries, Best* best, Py_ssize_t due) except -1 nogil:
    cdef Py_ssize_t most = queries.space.rows.rows + 1, capacity = due + LONGEST_RUN
    cdef double* grown = NULL
    if min(capacity, most) <= best.capacity:
        best.due = due
        return 0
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
