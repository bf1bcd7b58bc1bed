# The key that defines the answer: ‖q − x‖², or −q·x. Term i goes to sum i % 8, and the sums are
# added in order. Each vector lane works out one key, from rows stored either way.

from simd cimport f64_multiply_add, f64_splat, f64_transpose, f64v, lanes

cdef enum:
    PARTIAL_SUMS = 8     # rows are padded with zeros to a multiple of this
    MOST_LANES = 8
    COLUMN_VECTORS = 4   # keys from columns come so many vectors at a time


cdef inline int group_rows() noexcept nogil:
    return lanes(<f64v*>NULL)


cdef inline f64v term_of(f64v q, f64v x, bint product, int turn) noexcept nogil:
    if product:
        return q * x
    # The same difference either way, but some CPUs have separate units for the two.
    x = f64_multiply_add(x, q, f64_splat(-1)) if turn % 2 else x - q
    return x * x


cdef inline f64v sum_rows(
    const double** queries, const double** rows, Py_ssize_t padded, bint product
) noexcept nogil:
    cdef int group = group_rows(), r, v
    cdef f64v[PARTIAL_SUMS] sums
    cdef Py_ssize_t j
    for v in range(PARTIAL_SUMS):
        sums[v] = f64_splat(0)
    for j from 0 <= j < padded by PARTIAL_SUMS:
        for v in range(PARTIAL_SUMS // group):
            for r in range(group):
                sums[v * group + r] += term_of(
                    (<const f64v*>(queries[r] + j))[v], (<const f64v*>(rows[r] + j))[v], product, r
                )
    for v in range(PARTIAL_SUMS // group):
        f64_transpose(&sums[v * group])
    for v in range(1, PARTIAL_SUMS):
        sums[0] += sums[v]
    return sums[0]


cdef inline f64v keys_of_pairs(
    const double** queries, const double** rows, Py_ssize_t padded, bint product
) noexcept nogil:
    """Return the keys of a group of queries, each with a row of its own."""
    if product:
        return f64_splat(0) - sum_rows(queries, rows, padded, True)
    return sum_rows(queries, rows, padded, False)


cdef inline void keys_of_columns(
    const double* query, const double* columns, Py_ssize_t pitch, Py_ssize_t width, bint product,
    double* keys,
) noexcept nogil:
    """Write a query's keys with COLUMN_VECTORS groups of rows, whose columns are `pitch` apart."""
    cdef f64v[COLUMN_VECTORS] totals, sums
    cdef const f64v* column
    cdef Py_ssize_t first, j
    cdef int v
    for v in range(COLUMN_VECTORS):
        totals[v] = f64_splat(0)
    for first in range(PARTIAL_SUMS):
        if first and first == width:
            break
        column = <const f64v*>(columns + first * pitch)
        for v in range(COLUMN_VECTORS):
            sums[v] = term_of(f64_splat(query[first]), column[v], product, v)
        for j from first + PARTIAL_SUMS <= j < width by PARTIAL_SUMS:
            column = <const f64v*>(columns + j * pitch)
            for v in range(COLUMN_VECTORS):
                sums[v] += term_of(f64_splat(query[j]), column[v], product, v)
        for v in range(COLUMN_VECTORS):
            totals[v] = totals[v] + sums[v] if first else sums[v]
    for v in range(COLUMN_VECTORS):
        (<f64v*>keys)[v] = f64_splat(0) - totals[v] if product else totals[v]
