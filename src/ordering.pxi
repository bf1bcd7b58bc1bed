# Selecting and sorting keys. Both avoid comparisons that branch unpredictably.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from simd cimport (
    f64_max, f64_splat, f64v, i32_count_below, i32_load_splat, i32_splat, i32v, lane, lanes,
    lowest_bit, separate_void,
)

cdef enum:
    MOST_BISECTIONS = 12
    LONGEST_INSERTION = 12
    COUNTED_BITS = 7     # lists whose places fit these are sorted by counting, if vectors are wide
    MOST_DIGIT_BITS = 11
    PLACE_BITS = 40

cdef struct Entries:
    double* keys
    int64_t* indices

cdef struct Span:
    double low, high

cdef struct Levels:
    # Equal steps from the lowest key to the highest. Two factors, as one could overflow.
    double low, lift, scale


cdef inline int exponent_of(double value) noexcept nogil:
    """Return the base-2 logarithm of a positive value, rounded down."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return (bits >> 52) - 1023


cdef inline int take_lowest(uint64_t* bits) noexcept nogil:
    """Clear the lowest bit, and return its place."""
    cdef int place = lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return place


cdef inline bint is_worse(double key, int64_t index, double other, int64_t its) noexcept nogil:
    return (key > other) | ((key == other) & (index > its))


cdef inline Span span_of(const double* keys, Py_ssize_t size) noexcept nogil:
    cdef f64v highest = f64_splat(keys[0]), negated = -highest, some
    cdef Py_ssize_t width = lanes(&some), i
    cdef Span span = Span(keys[0], keys[0])
    if size < width:
        for i in range(size):
            span = Span(min(span.low, keys[i]), max(span.high, keys[i]))
        return span
    for i from 0 <= i < size by width:
        some = (<const f64v*>(keys + min(i, size - width)))[0]
        highest, negated = f64_max(highest, some), f64_max(negated, -some)
    for i in range(width):
        span = Span(min(span.low, -lane(&negated, i)), max(span.high, lane(&highest, i)))
    return span


cdef double bound_on_best(
    const double* keys, Py_ssize_t size, Py_ssize_t k, double* spare
) noexcept nogil:
    """Return a value that k keys do not exceed, and unless there are ties or outliers, few more.

    It bisects, because counting vectorises and partitioning does not.
    """
    cdef Py_ssize_t count, i
    cdef double low, high, middle
    while k > 1 and size >= 8 * k + 16:  # few of the best keys meet in a pair
        size //= 2
        for i in range(size):
            spare[i] = min(keys[i], keys[size + i])
        keys = spare
    cdef Span span = span_of(keys, size)
    low, high = span.low, span.high
    if k == 1 or not 0 < high - low < INFINITY:
        return low if k == 1 else high
    for _ in range(MOST_BISECTIONS):
        middle, count = low + 0.5 * (high - low), 0
        for i in range(size):
            count += keys[i] <= middle
        low, high = middle if count < k else low, high if count < k else middle
        if <size_t>(count - k) <= <size_t>k // 16:
            break
    return high


cdef inline Levels levels_of(Span span, int bits) noexcept nogil:
    cdef double lift = 1e200 if span.high - span.low < 1e-200 else 1
    return Levels(span.low, lift, ((1 << bits) - 1) / ((span.high - span.low) * lift))


cdef inline int32_t level_of(Levels levels, double key) noexcept nogil:
    return <int32_t>((key - levels.low) * levels.lift * levels.scale)


cdef inline void place_by_counting(
    Entries source, int size, Levels levels, Entries out
) noexcept nogil:
    """Put each entry after as many as have a lower level, or the same and an earlier place."""
    cdef int32_t[(1 << COUNTED_BITS) + 32] codes, places
    cdef i32v[2] own, lower
    cdef int width = lanes(&own[0]), first, i, v
    memset(&codes[size], 0, sizeof(own))
    for i in range(size):
        codes[i] = level_of(levels, source.keys[i]) << COUNTED_BITS | i
    for first from 0 <= first < size by 2 * width:
        for v in range(2):
            own[v], lower[v] = (<i32v*>&codes[first])[v], i32_splat(0)
        for i in range(size):
            for v in range(2):
                lower[v] = i32_count_below(lower[v], i32_load_splat(&codes[i]), own[v])
        for v in range(2):
            (<i32v*>&places[first])[v] = lower[v]
    for i in range(size):
        out.keys[places[i]], out.indices[places[i]] = source.keys[i], source.indices[i]


cdef separate_void place_by_digits(
    Entries source, Py_ssize_t size, Levels levels, int bits, Entries out, uint64_t* items
) noexcept nogil:
    """Radix-sort by levels of two digits. Inlined, its tables would swell a recursion's stack."""
    cdef Py_ssize_t[1 << MOST_DIGIT_BITS] lows, highs
    cdef Py_ssize_t digits = 1 << bits, low = 0, high = 0, i
    cdef uint64_t* halfway = <uint64_t*>out.keys
    cdef uint64_t item
    memset(lows, 0, digits * sizeof(Py_ssize_t))
    memset(highs, 0, digits * sizeof(Py_ssize_t))
    for i in range(size):
        items[i] = <uint64_t>level_of(levels, source.keys[i]) << PLACE_BITS | i
    for i in range(size):
        item = items[i] >> PLACE_BITS
        lows[item & (digits - 1)] += 1
        highs[item >> bits] += 1
    for i in range(digits):
        lows[i], low = low, low + lows[i]
        highs[i], high = high, high + highs[i]
    for i in range(size):
        item = items[i]
        low = lows[item >> PLACE_BITS & (digits - 1)]
        lows[item >> PLACE_BITS & (digits - 1)], halfway[low] = low + 1, item
    for i in range(size):
        item = halfway[i]
        high = highs[item >> (PLACE_BITS + bits)]
        highs[item >> (PLACE_BITS + bits)], items[high] = high + 1, item
    for i in range(size):
        item = items[i] & ((1ull << PLACE_BITS) - 1)
        out.keys[i], out.indices[i] = source.keys[item], source.indices[item]


cdef inline Entries entries_from(Entries entries, Py_ssize_t first) noexcept nogil:
    return Entries(entries.keys + first, entries.indices + first)


cdef inline void copy_entries(Entries source, Py_ssize_t size, Entries out) noexcept nogil:
    memcpy(out.keys, source.keys, size * 8)
    memcpy(out.indices, source.indices, size * 8)


cdef inline void sort_by_insertion(Entries source, Py_ssize_t size, Entries out) noexcept nogil:
    cdef Py_ssize_t i, at
    cdef int64_t index
    cdef double key
    for i in range(size):
        key, index, at = source.keys[i], source.indices[i], i
        while at and is_worse(out.keys[at - 1], out.indices[at - 1], key, index):
            out.keys[at], out.indices[at] = out.keys[at - 1], out.indices[at - 1]
            at -= 1
        out.keys[at], out.indices[at] = key, index


cdef void sort_entries(
    Entries source, Py_ssize_t size, Entries out, uint64_t* spare
) noexcept nogil:
    """Write two or more entries in order of finite key, and then of index. `source` is spoilt.

    They are placed by a rough level of the key, and then any level that is out of order is sorted.
    """
    cdef Py_ssize_t i = 1, first, end
    cdef Entries run
    cdef Levels levels
    cdef int32_t level, bits
    cdef Span span = span_of(source.keys, size)
    if span.low == span.high:
        for i in range(size):
            source.keys[i] = source.indices[i]
        sort_entries(source, size, out, spare)
        for i in range(size):
            out.keys[i] = span.low
        return
    if size <= min(16 * lanes(<i32v*>NULL), 1 << COUNTED_BITS):
        levels = levels_of(span, 30 - COUNTED_BITS)
        place_by_counting(source, size, levels, out)
    else:
        bits = min((exponent_of(size) + 7) // 2, MOST_DIGIT_BITS)  # so that few share a level
        levels = levels_of(span, 2 * bits)
        place_by_digits(source, size, levels, bits, out, spare)
    while i < size:
        if out.keys[i - 1] < out.keys[i] or not is_worse(
            out.keys[i - 1], out.indices[i - 1], out.keys[i], out.indices[i]
        ):
            i += 1
            continue
        first, end, level = i - 1, i + 1, level_of(levels, out.keys[i])
        while first and level_of(levels, out.keys[first - 1]) == level:
            first -= 1
        while end < size and level_of(levels, out.keys[end]) == level:
            end += 1
        run, i = entries_from(out, first), end + 1
        if end - first <= LONGEST_INSERTION:
            sort_by_insertion(run, end - first, run)
        else:
            copy_entries(run, end - first, source)
            sort_entries(source, end - first, run, spare)
