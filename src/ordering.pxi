# Selecting and sorting a query's entries. Both avoid comparisons that branch unpredictably.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memset

from simd cimport round_up

cdef enum:
    MOST_BISECTIONS = 12
    MOST_BUCKETS = 2048
    LONGEST_INSERTION = 16

cdef struct Entry:
    double floor, key    # bounds on the row's key, and equal once it is ranked
    int64_t index


cdef inline bint is_worse(Entry a, Entry b) noexcept nogil:
    return (a.key > b.key) | ((a.key == b.key) & (a.index > b.index))


cdef double bound_on_best(
    const Entry* entries, Py_ssize_t size, Py_ssize_t k, double* keys
) noexcept nogil:
    """Return a value that k keys do not exceed, and unless there are ties or outliers, few more.

    It bisects, because counting vectorises and partitioning does not.
    """
    cdef double low = INFINITY, high = -INFINITY, middle
    cdef Py_ssize_t padded = round_up(size, 8), count, i
    for i in range(8):
        keys[padded - 8 + i] = INFINITY
    for i in range(size):
        keys[i] = entries[i].key
        low, high = min(low, keys[i]), max(high, keys[i])
    if k == 1 or not 0 < high - low < INFINITY:
        return low if k == 1 else high
    for _ in range(MOST_BISECTIONS):
        middle, count = low + 0.5 * (high - low), 0
        for i in range(padded):
            count += keys[i] <= middle
        low, high = middle if count < k else low, high if count < k else middle
        if <size_t>(count - k) <= <size_t>k // 16:
            break
    return high


cdef inline int exponent_of(double value) noexcept nogil:
    """Return the base-2 logarithm of a positive value, rounded down."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return (bits >> 52) - 1023


cdef inline int take_lowest(uint64_t* bits) noexcept nogil:
    """Clear the lowest of up to 63 bits, and return its place."""
    cdef int64_t lowest = bits[0] & (0 - bits[0])
    bits[0] &= bits[0] - 1
    return exponent_of(lowest)


cdef inline uint64_t ordinal(const Entry* entry, bint by_index) noexcept nogil:
    """Return an integer in the order of the index, or of the key, which is never -0."""
    cdef int64_t bits
    memcpy(&bits, &entry.key, 8)
    return entry.index if by_index else <uint64_t>(bits ^ (bits >> 63 | ~INT64_MAX))


cdef void distribute(
    Entry* entries, Py_ssize_t size, bint by_index, Entry* spare, Py_ssize_t* starts
) noexcept nogil:
    """Sort into even buckets, and crowded ones again, until each entry is near its place."""
    cdef uint64_t low = UINT64_MAX, high = 0, bucket
    cdef Py_ssize_t i, end, total = 0, crowd = 0
    for i in range(size):
        low = min(low, ordinal(&entries[i], by_index))
        high = max(high, ordinal(&entries[i], by_index))
    if low == high:
        distribute(entries, size, True, spare, starts)
        return
    # The bits that the range has beyond the number of buckets.
    cdef int shift = max(0, exponent_of(high - low) - exponent_of(min(2 * size, MOST_BUCKETS - 1)))
    cdef Py_ssize_t buckets = ((high - low) >> shift) + 1
    memset(starts, 0, buckets * sizeof(Py_ssize_t))
    for i in range(size):
        spare[i] = entries[i]
        starts[(ordinal(&entries[i], by_index) - low) >> shift] += 1
    for i in range(buckets):
        crowd = max(crowd, starts[i])
        starts[i], total = total, total + starts[i]
    for i in range(size):
        bucket = (ordinal(&spare[i], by_index) - low) >> shift
        entries[starts[bucket]] = spare[i]
        starts[bucket] += 1
    i = 0
    while crowd > LONGEST_INSERTION and i + LONGEST_INSERTION < size:
        bucket, end = (ordinal(&entries[i], by_index) - low) >> shift, i + LONGEST_INSERTION
        while end < size and (ordinal(&entries[end], by_index) - low) >> shift == bucket:
            end += 1
        if end == i + LONGEST_INSERTION:
            i += 1
        else:
            distribute(entries + i, end - i, by_index, spare, starts)
            i = end


cdef void sort_entries(Entry* entries, Py_ssize_t size, Entry* spare) noexcept nogil:
    """Sort by key, and then by index."""
    cdef Py_ssize_t[MOST_BUCKETS] starts
    cdef Py_ssize_t i, at
    cdef Entry entry
    if size > 6:
        distribute(entries, size, False, spare, starts)
    for i in range(1, size):
        if is_worse(entries[i - 1], entries[i]):
            entry, at = entries[i], i
            while True:
                entries[at] = entries[at - 1]
                at -= 1
                if at == 0 or not is_worse(entries[at - 1], entry):
                    break
            entries[at] = entry
