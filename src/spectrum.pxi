# The leading eigenpairs of AᵀA for a small fit, refined from A where squaring has lost them.
#
# It is the one-call counterpart of direct.py and refine.py in pcacore/_solvers, with their
# thresholds worked out for float64.

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from matrix cimport Matrix, plain, transposed
from rows cimport total_of
from simd cimport f64v
from symmetric cimport (
    LARGEST_ROTATED, Reduced, diagonalise, find_values, find_vectors, panel_width, reduce,
)

# A square resolves what its leading eigenvalues leave down to this share of its trace.
cdef double PLAIN_REST = 1e-8
# The vectors of those over this share are accurate enough to build on.
cdef double FIRM_SHARE = 1e-5
# Eigenvalues under this share of the largest are zero, as far as is promised. The error in a vector
# adds no more than that to them, if its own eigenvalue is over the second share.
cdef double NEGLIGIBLE_SHARE = 2.5e-27, SOUND_SHARE = 3e-3

cdef struct Spectrum:
    Matrix matrix
    Py_ssize_t rank        # at most
    Py_ssize_t count       # the pairs wanted or, given a share, the most
    double share           # 0, or what the values should exceed of the total
    double total, left_over
    int passes
    double* values
    double* square         # these three have a row and a column for each of the matrix's columns
    double* vectors
    double* rotation
    double* work


cdef inline double trace_of(const double* square, Py_ssize_t size) noexcept nogil:
    cdef double trace = 0
    cdef Py_ssize_t i
    for i in range(size):
        trace += square[i * size + i]
    return trace


cdef int square_rows(const Matrix* matrix, double* square, double* sums) except -1 nogil:
    """Set `square` to the matrix times its transpose, and add its rows' sums to any `sums`."""
    cdef Py_ssize_t size = matrix.rows
    cdef Block whole = Block(Range(0, size), Range(0, size), Range(0, matrix.columns))
    memset(square, 0, size * size * 8)
    add_block(matrix, &whole, square, <f64v*>NULL, square, sums)
    mirror_square(square, size)
    return 0


cdef int combine_rows(
    const Matrix* matrix, const double* weights, Py_ssize_t count, double* out
) except -1 nogil:
    """Set row r of `out` to the matrix's rows combined with row r of `weights`."""
    cdef Py_ssize_t n = matrix.rows, d = matrix.columns
    cdef Matrix columns = transposed(matrix), given = plain(weights, count, n, n)
    cdef Matrix target = plain(out, count, d, d)
    return multiply_matrices(&columns, &given, zeros_matrix(), transposed(&target))


cdef bint count_share(Spectrum* pairs, Py_ssize_t known) noexcept nogil:
    """Lower the count to the fewest of the `known` values that exceed the share, if any do."""
    cdef double reached = 0
    cdef Py_ssize_t i
    for i in range(min(known, pairs.rank) if pairs.share else 0):
        reached += pairs.values[i]
        if reached > pairs.share * pairs.total:
            pairs.count = i + 1
            return True
    return False


cdef bint is_resolved(const Spectrum* pairs, Py_ssize_t first, double trace) noexcept nogil:
    """Whether what is wanted stands clear of the rounding in a square led by value `first`."""
    if pairs.count < pairs.rank and not pairs.left_over >= PLAIN_REST * trace:
        return False
    # The error of squaring, and that of the QR algorithm, which grows on a flat spectrum.
    cdef double top = pairs.values[first]
    cdef double noise = top * (16 + min(sqrt(pairs.matrix.rows) / 20, 48.0)) + 2 * sqrt(top * trace)
    return 1e-8 * pairs.values[pairs.count - 1] > DBL_EPSILON * noise


cdef int refine(Spectrum* pairs) except -1 nogil:
    """Project the data on the vectors of the small values, and solve that problem on its own."""
    cdef Py_ssize_t size = pairs.matrix.columns, first = 0, rest, i
    cdef double* values = pairs.values
    cdef double trace = pairs.total, least
    cdef Matrix tail
    cdef Reduced form
    while not is_resolved(pairs, first, trace):
        least = values[first] * max(FIRM_SHARE, SOUND_SHARE * values[first] / values[0])
        first += 1
        while first < size and values[first] > least:
            first += 1
        rest = size - first
        if rest == 0:
            break
        tail = plain(pairs.vectors + first * size, rest, size, size)
        memset(pairs.square, 0, rest * rest * 8)
        add_projected_square(&pairs.matrix, Range(0, pairs.matrix.rows), &tail, pairs.square)
        mirror_square(pairs.square, rest)
        pairs.passes += 1
        trace = trace_of(pairs.square, rest)
        if trace <= NEGLIGIBLE_SHARE * values[0]:
            memset(values + first, 0, rest * 8)
            pairs.left_over = total_of(values + pairs.count, size - pairs.count)
            break
        form = reduce(pairs.square, rest, trace, pairs.work)
        if not diagonalise(&form, 0, values + first, pairs.rotation):
            return False
        combine_rows(&tail, pairs.rotation, rest, pairs.square)
        memcpy(pairs.vectors + first * size, pairs.square, rest * size * 8)
        for i in range(first, size):
            values[i] = min(max(values[i], 0.0), values[i - 1])
        count_share(pairs, size)
        pairs.left_over = total_of(values + pairs.count, size - pairs.count)
    return True


cdef int find_spectrum(Spectrum* pairs) except -1 nogil:
    """Find the values and vectors, and what they leave of the total. False if that fails."""
    cdef Py_ssize_t size = pairs.matrix.columns, known = 0, stop
    cdef Reduced form
    pairs.total, pairs.passes = trace_of(pairs.square, size), 0
    if not pairs.total < 1e100:
        return False
    form = reduce(pairs.square, size, pairs.total, pairs.work)
    if size > LARGEST_ROTATED:
        while known < pairs.count and not count_share(pairs, known):
            stop = min(known + panel_width(), pairs.count)
            find_values(&form, known, stop, pairs.values)
            known = stop
        count_share(pairs, known)
        pairs.left_over = pairs.total - total_of(pairs.values, pairs.count)
        if is_resolved(pairs, 0, pairs.total):
            if find_vectors(&form, pairs.values, pairs.count, pairs.vectors):
                return True
    if not diagonalise(&form, known, pairs.values, pairs.vectors):
        return False
    count_share(pairs, size)
    pairs.left_over = total_of(pairs.values + pairs.count, size - pairs.count)
    return refine(pairs)
