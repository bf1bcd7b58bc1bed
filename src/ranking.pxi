# The one routine that ranks rows, and the heap that keeps a query's best.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport realloc

from simd cimport f64_splat, f64v

cdef enum:
    PARTIAL_SUMS = 8  # vectors are padded with zeros to a multiple of this

cdef struct Entry:
    double key
    int64_t index

cdef struct Best:
    Entry* entries       # a heap with the worst on top, or for a radius a plain list
    Py_ssize_t size, capacity
    double limit
    int64_t skipped      # the query's own row, or -1
    bint by_radius
    Py_ssize_t* room     # entries that a batch's lists may still grow by; negative once too few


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


cdef inline bint is_worse(Entry a, Entry b) noexcept nogil:
    return (a.key > b.key) | ((a.key == b.key) & (a.index > b.index))


cdef inline void sift_down(Entry* heap, Py_ssize_t size, Py_ssize_t at, Entry entry) noexcept nogil:
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        if child + 1 < size:
            child += is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], entry):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = entry


cdef inline void make_heap(Entry* entries, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(size // 2 - 1, -1, -1):
        sift_down(entries, size, at, entries[at])


cdef inline void offer(Best* best, double key, int64_t index) noexcept nogil:
    """Keep a row if it belongs. The caller has checked that `key` is within the limit."""
    cdef Entry entry = Entry(key, index)
    cdef void* grown = NULL
    if index == best.skipped:
        return
    if best.size < best.capacity:
        best.entries[best.size] = entry
        best.size += 1
        if best.size == best.capacity and not best.by_radius:
            make_heap(best.entries, best.size)
            best.limit = best.entries[0].key
    elif not best.by_radius:
        if is_worse(best.entries[0], entry):
            sift_down(best.entries, best.size, 0, entry)
            best.limit = best.entries[0].key
    else:
        best.room[0] -= best.size + 8
        if best.room[0] >= 0:
            grown = realloc(best.entries, (2 * best.size + 8) * sizeof(Entry))
        if grown == NULL:
            best.room[0], best.limit = -1, -INFINITY
        else:
            best.entries, best.capacity = <Entry*>grown, 2 * best.size + 8
            best.entries[best.size] = entry
            best.size += 1


cdef void sort_entries(Best* best) noexcept nogil:
    cdef Py_ssize_t last
    cdef Entry worst
    make_heap(best.entries, best.size)
    for last in range(best.size - 1, 0, -1):
        worst = best.entries[0]
        sift_down(best.entries, last, 0, best.entries[last])
        best.entries[last] = worst
