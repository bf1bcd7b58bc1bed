# Selecting and sorting keys. Both avoid comparisons that branch unpredictably.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from simd cimport (
    f64_max, f64_min, f64_splat, f64_times_sign, f64v, i32_count_below, i32_load_splat, i32_splat,
    i32v, lane, lanes, lowest_bit, round_up, separate_void, u64v,
)

cdef enum:
    MOST_BISECTIONS = 12
    LONGEST_INSERTION = 3
    LONGEST_COUNTED = 128  # a power of two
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


cdef inline int64_t bits_of(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline int exponent_of(double value) noexcept nogil:
    """Return the base-2 logarithm of a positive value, rounded down."""
    return (bits_of(value) >> 52) - 1023


cdef inline int take_lowest(uint64_t* bits) noexcept nogil:
    """Clear the lowest bit, and return its place."""
    cdef int place = lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return place


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (1ull << min(count, 63)) - 1


cdef inline bint is_worse(double key, int64_t index, double other, int64_t its) noexcept nogil:
    return (key > other) | ((key == other) & (index > its))


cdef inline double lowest_lane(f64v some) noexcept nogil:
    cdef double lowest = lane(&some, 0)
    cdef int i
    for i in range(1, lanes(&some)):
        lowest = min(lowest, lane(&some, i))
    return lowest


cdef inline Span span_of(const double* keys, Py_ssize_t size) noexcept nogil:
    cdef f64v highest = f64_splat(keys[0]), lowest = highest, some
    cdef Py_ssize_t width = lanes(&some), i
    cdef Span span = Span(keys[0], keys[0])
    if size < width:
        for i in range(size):
            span = Span(min(span.low, keys[i]), max(span.high, keys[i]))
        return span
    for i from 0 <= i < size by width:
        some = (<const f64v*>(keys + min(i, size - width)))[0]
        lowest, highest = f64_min(lowest, some), f64_max(highest, some)
    return Span(lowest_lane(lowest), -lowest_lane(-highest))


cdef inline double kth_by_counting(const double* keys, int size, int k) noexcept nogil:
    """Return the lowest key that at most size - k keys exceed. There is at least a vector."""
    cdef f64v[4] own
    cdef u64v[4] above
    cdef f64v gap, never = f64_splat(INFINITY), lowest = never
    cdef int width = lanes(&gap), first, i, v
    for first from 0 <= first < size by 4 * width:
        memset(above, 0, sizeof(above))
        for v in range(4):
            own[v] = (<const f64v*>(keys + min(first + v * width, size - width)))[0]
        for i in range(size):
            for v in range(4):
                gap = own[v] - f64_splat(keys[i])
                above[v] += (<u64v*>&gap)[0] >> 63
        for v in range(4):
            above[v] -= <uint64_t>(size - k + 1)  # whose sign then says that the key will do
            lowest = f64_min(lowest, f64_max(own[v], f64_times_sign(never, (<f64v*>above)[v])))
    return lowest_lane(lowest)


cdef inline void fold(
    const double* keys, Py_ssize_t size, Py_ssize_t groups, double* lowest
) noexcept nogil:
    """Deal whole vectors of keys into groups, and write the lowest of each."""
    cdef f64v some
    cdef Py_ssize_t width = lanes(&some), first, i
    for first from 0 <= first < groups by width:
        some = (<const f64v*>(keys + first))[0]
        for i from first + groups <= i <= size - width by groups:
            some = f64_min(some, (<const f64v*>(keys + i))[0])
        (<f64v*>(lowest + first))[0] = some


cdef double bound_on_best(
    const double* keys, Py_ssize_t size, Py_ssize_t k, double* spare
) noexcept nogil:
    """Return a value that k keys do not exceed, and unless there are ties or outliers, few more.

    It counts or bisects, because those vectorise and partitioning does not. `spare` has room for
    the keys, and may be them.
    """
    cdef Py_ssize_t groups = round_up(2 * k + 4 if k < 15 else 4 * k, 16), count, i
    cdef int width = lanes(<f64v*>NULL)
    cdef double low, high, middle
    if k > 1 and 2 * size >= 3 * groups:  # few of the best keys meet in a group
        fold(keys, size, groups, spare)
        keys, size = spare, groups
    if k > 1 and width <= size <= 8 * width:
        return kth_by_counting(keys, size, k)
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


cdef void place_by_counting(
    const double* keys, const int64_t* indices, int size, double* out_keys, int64_t* out_indices
) noexcept nogil:
    """Order entries by the leading bits of their keys' differences from the first."""
    cdef int32_t[LONGEST_COUNTED + 32] codes, places
    cdef i32v[2] own, lower
    cdef int width = lanes(&own[0]), first, i, v
    cdef int32_t bits
    memset(&codes[size], 0, sizeof(own))
    for i in range(size):
        bits = bits_of(keys[i] - keys[0]) >> 32
        codes[i] = (bits ^ (bits >> 31 & INT32_MAX)) & -LONGEST_COUNTED | i
    for first from 0 <= first < size by 2 * width:
        for v in range(2):
            own[v], lower[v] = (<i32v*>&codes[first])[v], i32_splat(0)
        for i in range(size):
            for v in range(2):
                lower[v] = i32_count_below(lower[v], i32_load_splat(&codes[i]), own[v])
        for v in range(2):
            (<i32v*>&places[first])[v] = lower[v]
    for i in range(size):
        out_keys[places[i]], out_indices[places[i]] = keys[i], indices[i]


cdef inline void sort_entries(
    Entries source, Py_ssize_t size, Entries out, uint64_t* spare
) noexcept nogil:
    """Write entries in order of finite key, and then of index. `source` is spoilt."""
    if size <= LONGEST_INSERTION:
        sort_by_insertion(source, size, out)
    elif size <= min(16 * lanes(<i32v*>NULL), <int>LONGEST_COUNTED):
        place_by_counting(source.keys, source.indices, size, out.keys, out.indices)
        sort_by_insertion(out, size, out)  # which has next to nothing to do
    else:
        sort_by_levels(source, size, out, spare)


cdef separate_void sort_by_levels(
    Entries source, Py_ssize_t size, Entries out, uint64_t* spare
) noexcept nogil:
    """Place entries by a rough level of the key, and then sort any level that is out of order."""
    cdef Py_ssize_t i = 1, first, end
    cdef int32_t level
    cdef Span span = span_of(source.keys, size)
    if span.low == span.high:
        for i in range(size):
            source.keys[i] = source.indices[i]
        sort_entries(source, size, out, spare)
        for i in range(size):
            out.keys[i] = span.low
        return
    cdef int bits = min((exponent_of(size) + 7) // 2, MOST_DIGIT_BITS)  # so that few share a level
    cdef Levels levels = levels_of(span, 2 * bits)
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
        copy_entries(entries_from(out, first), end - first, source)
        sort_entries(source, end - first, entries_from(out, first), spare)
        i = end + 1
