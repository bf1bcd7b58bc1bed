# The key that defines the answer: ‖q − x‖², or −q·x. Term i goes to sum i % 8, and the sums are
# added in order. Each vector lane works out one key, from rows stored either way.

from libc.string cimport memset

from simd cimport TILE_ROWS, f64_multiply_add, f64_splat, f64_transpose, f64v, lanes, real, u64v
from stored cimport load

cdef enum:
    PARTIAL_SUMS = 8     # rows are padded with zeros to a multiple of this
    MOST_LANES = 8
    COLUMN_VECTORS = 4   # of rows stored by column, that a lone query meets at a time
    DIRECT_QUERIES = 8   # that meet rows together, while those are in the first-level cache

cdef unsigned char[128] ONES_THEN_ZEROS
memset(ONES_THEN_ZEROS, 0xff, 64)

# Choices as types, so that each gets its own unrolled loop.
cdef struct Differences:
    char unused

cdef struct Products:
    char unused

ctypedef fused Terms:
    Differences
    Products

cdef struct Alone:
    char unused

cdef struct Together:
    char unused

ctypedef fused Company:
    Alone
    Together


cdef inline int group_rows() noexcept nogil:
    return lanes(<f64v*>NULL)


cdef inline int groups_at_once(const Company* _company) noexcept nogil:
    """Return how many groups of pairs have their sums in registers at a time."""
    return TILE_ROWS // 4 if Company is Together else 1


cdef inline f64v term_of(const Terms* _terms, f64v q, f64v x, int turn) noexcept nogil:
    if Terms is Products:
        return q * x
    else:
        # The same difference either way, but some CPUs have separate units for the two.
        x = f64_multiply_add(x, q, f64_splat(-1)) if turn % 2 else x - q
        return x * x


cdef inline f64v key_of(const Terms* _terms, f64v total) noexcept nogil:
    return f64_splat(0) - total if Terms is Products else total


cdef inline const void* leading_ones(Py_ssize_t size) noexcept nogil:
    """Return a mask for 64 bytes that keeps the first `size`."""
    return &ONES_THEN_ZEROS[64 - size]


cdef inline void add_terms(
    const Terms* terms, const double** queries, const real** rows, Py_ssize_t first,
    const u64v* mask, f64v* sums,
) noexcept nogil:
    """Add the next PARTIAL_SUMS terms of a group of pairs."""
    cdef int group = group_rows(), r, v
    cdef f64v x
    for v in range(PARTIAL_SUMS // group):
        for r in range(group):
            load(&x, rows[r] + first + v * group, NULL)
            if mask != NULL:
                (<u64v*>&x)[0] &= mask[v]
            sums[v * group + r] += term_of(terms, (<const f64v*>(queries[r] + first))[v], x, r)


cdef inline void keys_of_rows(
    const Terms* terms, const Company* company, const double** queries, const real** rows,
    Py_ssize_t width, f64v* keys,
) noexcept nogil:
    """Write the keys of `groups_at_once` groups of padded queries, each with a row of its own.

    A row is read as far as its padding would go. Together, it has to have that padding.
    """
    cdef int group = group_rows(), g, v
    cdef Py_ssize_t whole = width & -PARTIAL_SUMS, j
    cdef f64v sums[2][PARTIAL_SUMS]
    for g in range(groups_at_once(company)):
        for v in range(PARTIAL_SUMS):
            sums[g][v] = f64_splat(0)
    for j from 0 <= j < whole by PARTIAL_SUMS:
        for g in range(groups_at_once(company)):
            add_terms(terms, queries + g * group, rows + g * group, j, NULL, sums[g])
    if Company is Alone and whole < width:
        add_terms(
            terms, queries, rows, whole, <const u64v*>leading_ones(8 * (width - whole)), sums[0]
        )
    for g in range(groups_at_once(company)):
        for v in range(PARTIAL_SUMS // group):
            f64_transpose(&sums[g][v * group])
        for v in range(1, PARTIAL_SUMS):
            sums[g][0] += sums[g][v]
        keys[g] = key_of(terms, sums[g][0])


cdef inline f64v keys_of_pairs(
    const double** queries, const real** rows, Py_ssize_t width, bint product
) noexcept nogil:
    """Return the keys of one group of queries, each with a row of its own."""
    cdef f64v keys
    if product:
        keys_of_rows(<Products*>NULL, <Alone*>NULL, queries, rows, width, &keys)
    else:
        keys_of_rows(<Differences*>NULL, <Alone*>NULL, queries, rows, width, &keys)
    return keys


cdef inline int vectors_at_once(const Company* _company) noexcept nogil:
    return COLUMN_VECTORS if Company is Alone else DIRECT_QUERIES


cdef inline void sum_columns(
    const Terms* terms, const Company* company, const double* queries, Py_ssize_t padded,
    const double* columns, Py_ssize_t pitch, Py_ssize_t first, Py_ssize_t width, f64v* sums,
) noexcept nogil:
    """Work out the partial sums that begin with term `first`."""
    cdef const f64v* column = <const f64v*>(columns + first * pitch)
    cdef Py_ssize_t query_step = 0 if Company is Alone else padded, j
    cdef int row_step = Company is Alone, v
    for v in range(vectors_at_once(company)):
        sums[v] = term_of(
            terms, column[v * row_step], f64_splat(queries[v * query_step + first]), v
        )
    for j from first + PARTIAL_SUMS <= j < width by PARTIAL_SUMS:
        column = <const f64v*>(columns + j * pitch)
        for v in range(vectors_at_once(company)):
            sums[v] += term_of(
                terms, column[v * row_step], f64_splat(queries[v * query_step + j]), v
            )


cdef inline void keys_of_columns(
    const Terms* terms, const Company* company, const double* queries, Py_ssize_t padded,
    const double* columns, Py_ssize_t pitch, Py_ssize_t width, double* keys, Py_ssize_t keys_pitch,
) noexcept nogil:
    """Write the keys of rows whose columns are `pitch` apart, a vector of them every `keys_pitch`.

    Alone, one query meets COLUMN_VECTORS groups of rows. Together, DIRECT_QUERIES meet one.
    """
    cdef f64v[DIRECT_QUERIES] totals, sums
    cdef Py_ssize_t first
    cdef int v
    sum_columns(terms, company, queries, padded, columns, pitch, 0, width, totals)
    for first in range(1, min(width, <Py_ssize_t>PARTIAL_SUMS)):
        sum_columns(terms, company, queries, padded, columns, pitch, first, width, sums)
        for v in range(vectors_at_once(company)):
            totals[v] += sums[v]
    for v in range(vectors_at_once(company)):
        (<f64v*>(keys + v * keys_pitch))[0] = key_of(terms, totals[v])
