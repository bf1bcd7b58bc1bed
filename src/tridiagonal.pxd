# Eigenvalues and inverse iteration for a tridiagonal matrix, with an eigenvalue to each lane.
#
# LAPACK takes one eigenvalue at a time, and waits on every division. The matrix here has a norm
# of at most 1, and no coupling under `least_coupling`, which keeps every quotient in range.

from libc.math cimport copysign, fabs

from rows cimport magnitude
from simd cimport (
    PANEL, add_product, f64_max, f64_splat, f64_sqrt, f64_times_sign, f64v, lane_sum, lanes,
    separate_void,
)

cdef enum:
    BISECTIONS = 55
    SAFE_STEPS = 8       # of Sturm's recurrence, in which it cannot underflow

cdef struct Band:
    double* diagonal
    double* beside       # with a zero before the first, and after the last
    Py_ssize_t size

# Row i of the QR factors of the shifted matrix.
cdef struct Factored:
    f64v[PANEL] cosine, sine, reciprocal, above


cdef inline double least_coupling() noexcept nogil:
    return 1e-18


cdef inline double normalise(const Band* band) noexcept nogil:
    """Divide the matrix by a bound on its norm, and return that."""
    cdef double reach = 0, shrink, coupling
    cdef Py_ssize_t i
    (band.beside - 1)[0] = band.beside[band.size - 1] = 0
    for i in range(band.size):
        reach = max(reach, fabs(band.diagonal[i]) + fabs(band.beside[i - 1]) + fabs(band.beside[i]))
    shrink = 1 / reach if reach else 0
    for i in range(band.size):
        band.diagonal[i] *= shrink
    for i in range(band.size - 1):
        coupling = band.beside[i] * shrink
        band.beside[i] = copysign(max(fabs(coupling), least_coupling()), coupling)
    return reach


cdef inline separate_void count_above(
    const Band* band, const f64v* guess, f64v* out
) noexcept nogil:
    """Count the eigenvalues above each guess less those below, by the leading minors' signs."""
    cdef f64v one = f64_splat(1), following
    cdef f64v[PANEL] minor, before, votes
    cdef Py_ssize_t i
    cdef int v
    for v in range(PANEL):
        minor[v], before[v], votes[v] = one, f64_splat(0), f64_splat(0)
    for i in range(band.size):
        for v in range(PANEL):
            following = f64_splat(-band.beside[i - 1] * band.beside[i - 1]) * before[v]
            add_product(&following, f64_splat(band.diagonal[i]) - guess[v], minor[v])
            before[v], minor[v] = minor[v], following
            votes[v] += f64_times_sign(one, f64_times_sign(following, before[v]))
        if i % SAFE_STEPS == SAFE_STEPS - 1:
            for v in range(PANEL):
                following = one / (magnitude(minor[v]) + magnitude(before[v]))
                minor[v] *= following
                before[v] *= following
    for v in range(PANEL):
        out[v] = votes[v]


cdef inline void bisect(const Band* band, Py_ssize_t first, f64v* values) noexcept nogil:
    """Find a panel of eigenvalues, from number `first` on in descending order."""
    cdef f64v[PANEL] votes, needed
    cdef double reach = 1
    cdef Py_ssize_t i
    cdef int v
    for i in range(PANEL * lanes(values)):
        (<double*>&needed[0])[i] = 2 * (first + i) + 1 - band.size
        (<double*>values)[i] = 0
    for _ in range(BISECTIONS):
        count_above(band, values, votes)
        reach /= 2
        for v in range(PANEL):
            values[v] += f64_times_sign(f64_splat(reach), votes[v] - needed[v])


cdef inline void factor(const Band* band, const f64v* shifts, Factored* rows) noexcept nogil:
    """Factor by rotations, which unlike elimination need no pivots to be stable."""
    cdef f64v[PANEL] pivot, right
    cdef f64v one = f64_splat(1), coupling, below, reciprocal, c, s
    cdef Py_ssize_t last = band.size - 1, i
    cdef int v
    for v in range(PANEL):
        pivot[v], right[v] = f64_splat(band.diagonal[0]) - shifts[v], f64_splat(band.beside[0])
    for i in range(last):
        coupling = f64_splat(band.beside[i])
        for v in range(PANEL):
            below = f64_splat(band.diagonal[i + 1]) - shifts[v]
            reciprocal = one / f64_sqrt(pivot[v] * pivot[v] + coupling * coupling)
            c, s = pivot[v] * reciprocal, coupling * reciprocal
            rows[i].cosine[v], rows[i].sine[v], rows[i].reciprocal[v] = c, s, reciprocal
            rows[i].above[v] = c * right[v] + s * below
            pivot[v], right[v] = c * below - s * right[v], c * f64_splat(band.beside[i + 1])
    for v in range(PANEL):
        reciprocal = one / f64_max(magnitude(pivot[v]), f64_splat(least_coupling()))
        rows[last].reciprocal[v] = f64_times_sign(reciprocal, pivot[v])


cdef inline void iterate(const Band* band, const Factored* rows, f64v* panel) noexcept nogil:
    """Divide each lane's vector by its shifted matrix, and bring it to unit length."""
    cdef f64v[PANEL] value, after, squares
    cdef f64v given
    cdef Py_ssize_t last = band.size - 1, i
    cdef int v
    for v in range(PANEL):
        value[v], after[v] = panel[v], f64_splat(0)
    for i in range(last):
        for v in range(PANEL):
            given = panel[(i + 1) * PANEL + v]
            panel[i * PANEL + v] = rows[i].sine[v] * given + rows[i].cosine[v] * value[v]
            value[v] = rows[i].cosine[v] * given - rows[i].sine[v] * value[v]
    for v in range(PANEL):
        value[v] = panel[last * PANEL + v] = value[v] * rows[last].reciprocal[v]
        squares[v] = value[v] * value[v]
    for i in range(last - 1, -1, -1):
        for v in range(PANEL):
            given = panel[i * PANEL + v]
            given -= rows[i].sine[v] * f64_splat(band.beside[i + 1]) * after[v]
            after[v] = value[v]
            value[v] = (given - rows[i].above[v] * after[v]) * rows[i].reciprocal[v]
            panel[i * PANEL + v] = value[v]
            squares[v] += value[v] * value[v]
    for v in range(PANEL):
        value[v] = f64_splat(1) / f64_sqrt(squares[v])
    for i in range(band.size):
        for v in range(PANEL):
            panel[i * PANEL + v] *= value[v]


cdef inline double squared_residual(
    const Band* band, double value, const double* vector
) noexcept nogil:
    """`vector` must have a finite number before it, and after it."""
    cdef f64v total = f64_splat(0), error
    cdef Py_ssize_t whole = band.size - band.size % lanes(&total), i
    cdef double rest = 0, entry
    for i from 0 <= i < whole by lanes(&total):
        error = ((<f64v*>(band.diagonal + i))[0] - f64_splat(value)) * (<f64v*>(vector + i))[0]
        error += (<f64v*>(band.beside + i - 1))[0] * (<f64v*>(vector + i - 1))[0]
        error += (<f64v*>(band.beside + i))[0] * (<f64v*>(vector + i + 1))[0]
        total += error * error
    for i in range(whole, band.size):
        entry = (band.diagonal[i] - value) * vector[i]
        entry += band.beside[i - 1] * vector[i - 1] + band.beside[i] * vector[i + 1]
        rest += entry * entry
    return rest + lane_sum(total)
