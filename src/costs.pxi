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
    return 4 + space.width * (0.8 if space.cosine else 0.5)


cdef inline double direct_cost(const Space* space, Py_ssize_t queries) noexcept nogil:
    """For one row."""
    cdef double key = 1.1 * space.width + (2.5 if goes_by_columns(space, queries) else 16)
    return load_cost(space) + queries * key / group_rows()


cdef inline double screen_cost(const Space* space, Py_ssize_t queries) noexcept nogil:
    """For one row."""
    cdef double product = space.width / (3.2 * DOT_DEPTH)
    return (round_up(queries, TILE_ROWS) * product + queries * 2.8) / group_rows()


cdef inline double ranking_cost(const Space* space, double pairs, double rows) noexcept nogil:
    """For pairs that a screen passed, among so many rows."""
    cdef double pair = 45 + 1.4 * space.width / group_rows()
    return pairs * pair + min(pairs, rows) * (50 + load_cost(space))


def costs(Gallery gallery not None, Py_ssize_t queries, Py_ssize_t itemsize, Py_ssize_t k):
    """Return the costs of a direct scan, a screen and a descent, and of making codes and a tree.

    A radius, whose k is 0, is guessed to take in a few rows.
    """
    cdef const Space* space = &gallery.space
    cdef double rows = space.rows.rows, width = space.width, kept = k or min(rows / 8, 20)
    cdef double beaten = 50 * k * log1p(rows / 512)  # listing rows that lose later
    cdef double direct = rows * direct_cost(space, queries) + queries * beaten
    cdef double screen = rows * screen_cost(space, queries), descent = INFINITY, visited
    screen += queries * (200 + 2.5 * width + 1.5 * beaten + 2.5 * min(rows, first_block_rows(k)))
    if not (space.is_bytes and itemsize == 1 and not space.product):
        screen += ranking_cost(space, queries * kept, rows)
    if space.width <= PARTIAL_SUMS and not space.product and rows:
        # The rows of the leaves that a ball round the neighbours touches, far from any edge.
        visited = power(kept, 1 / width) * (0.8 + 0.12 * width) + power(0.7 * LEAF_ROWS, 1 / width)
        visited = power(visited, width)
        descent = queries * (100 + 70 * k + 7 * visited * rows / (visited + rows))
    return direct, screen, descent, 20000 + rows * (30 + 3 * width), rows * (150 + 25 * width)
