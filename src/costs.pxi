# What each way of searching costs, roughly, in cycles. Sorting, which all share, is left out.

from libc.math cimport INFINITY, expm1, log1p

from simd cimport DOT_DEPTH, TILE_ROWS, round_up

cdef enum:
    WINDOW_ROWS = 192  # whole panels, which are screened together or else scanned directly


cdef inline double power(double base, double exponent) noexcept nogil:
    """`pow`, `exp` and `log` would tie a wheel to a glibc newer than manylinux_2_28 allows."""
    return 1 + expm1(exponent * log1p(base - 1))


cdef inline Py_ssize_t first_block_rows(Py_ssize_t k) noexcept nogil:
    """Return how many rows give the screen its first limit."""
    return round_up(min(48 * k, 32 * WINDOW_ROWS), WINDOW_ROWS)


cdef inline double load_cost(const Space* space) noexcept nogil:
    return 2 + space.width * (0.65 if space.cosine else 0.4)


cdef inline double direct_cost(const Space* space, Py_ssize_t queries) noexcept nogil:
    """For one row."""
    cdef double key = 0.95 * space.width + (4 if goes_by_columns(space, queries) else 16)
    cdef double load = load_cost(space) * (0.4 if reads_in_place(space, queries) else 1)
    return load + queries * key / group_rows()


cdef inline double screen_cost(const Space* space, Py_ssize_t queries) noexcept nogil:
    """For one row."""
    cdef double product = 0.3 * space.width / DOT_DEPTH
    return 0.5 + (round_up(queries, TILE_ROWS) * product + queries * 3.0) / group_rows()


cdef inline double ranking_cost(const Space* space, double pairs, double rows) noexcept nogil:
    """For pairs that a screen passed, among so many rows."""
    cdef double pair = 20 + 1.7 * space.width / group_rows()
    return pairs * pair + min(pairs, rows) * (40 + load_cost(space) / (1 + (space.plain_rows > 0)))


cdef inline bint two_rounds_pay(
    const Space* space, Py_ssize_t queries, Py_ssize_t k, double entries
) noexcept nogil:
    """Whether to rank k entries of each list first, which rules out about half of the others."""
    cdef double rows = space.rows.rows, surest = min(<double>queries * k, entries)
    cdef double twice = ranking_cost(space, surest, rows) + 150 * queries + 6 * entries
    twice += ranking_cost(space, (entries - surest) / 2, rows)
    return twice < ranking_cost(space, entries, rows)


cdef inline double survivors(const Space* space, double kept) noexcept nogil:
    """Guess how many rows pass the screen. Distances crowd together as rows get wider."""
    cdef double rows = space.rows.rows, odds = kept / (rows - kept + 1)
    odds *= 1 + codes_are_narrow() * space.width / 350.0
    return rows * odds / (1 + odds)


def costs(Gallery gallery not None, Py_ssize_t queries, Py_ssize_t itemsize, Py_ssize_t k):
    """Return the costs of a direct scan, a screen and a descent, and of making codes and a tree.

    A radius, whose k is 0, is guessed to take in a few rows.
    """
    cdef const Space* space = &gallery.space
    cdef double rows = space.rows.rows, width = space.width, kept = k or min(rows / 8, 20)
    cdef double beaten = 20 * k * log1p(rows / 512)  # listing rows that lose later
    cdef double direct = rows * direct_cost(space, queries) + queries * beaten
    cdef double screen = 3000 + rows * screen_cost(space, queries), descent = INFINITY, visited
    cdef double encoding = width * (0.85 + 5.6 / group_rows())
    screen += queries * (110 + 2 * beaten + 8 * min(rows, first_block_rows(k)) / group_rows())
    if gives_keys(space, itemsize):  # such queries are not even converted
        screen += queries * (12 * kept - 0.3 * width)
    else:
        screen += queries * 4 * width / group_rows()
        screen += ranking_cost(space, queries * survivors(space, kept), rows)
    if space.is_bytes:
        encoding = 1.2 * width / DOT_DEPTH
    if space.width <= PARTIAL_SUMS and not space.product and rows:
        # The rows of the leaves that a ball round the neighbours touches, far from any edge.
        visited = power(kept, 1 / width) * (0.8 + 0.12 * width) + power(0.7 * LEAF_ROWS, 1 / width)
        visited = power(visited, width)
        visited *= rows / (visited + rows)
        descent = queries * (40 * log1p(rows / LEAF_ROWS) + 35 * k + 4.5 * visited)
    encoding = 11000 + rows * (60 + encoding)
    return direct, screen, descent, encoding, rows * (10 * log1p(rows) + 5 * width)
