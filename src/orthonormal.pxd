# Rows made orthonormal one at a time, and rows that favour no direction.
#
# Large bases take the same steps in blocks, on the pool, in pcacore/_linalg/basis.py.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from rows cimport dot, project_out, rescale

cdef enum:
    MOST_PROJECTIONS = 24


cdef inline bint is_safe(double share) noexcept nogil:
    """Whether a row that kept this share of its length has lost too few digits to need redoing."""
    return share > 0.3


cdef inline uint32_t hashed(uint32_t bits) noexcept nogil:
    bits = (bits ^ bits >> 16) * 0x7feb352du
    bits = (bits ^ bits >> 15) * 0x846ca68bu
    return bits ^ bits >> 16


cdef inline void scramble(double* values, Py_ssize_t count, Py_ssize_t salt) noexcept nogil:
    """Fill `values` with numbers between -1 and 1 that depend only on `salt` and their place."""
    cdef uint32_t key = hashed(<uint32_t>salt + 1)
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = (<int32_t>hashed(hashed(<uint32_t>i) ^ key) + 0.5) / 2147483648.0


cdef inline double to_unit_length(double* row, Py_ssize_t size) noexcept nogil:
    """Return the length that the row had. One of zeros stays as it is."""
    cdef double length = sqrt(dot(row, row, size))
    rescale(row, 1 / length if length > 0 else 0, size)
    return length


cdef inline bint orthonormalise(
    double* rows, Py_ssize_t start, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    """Extend `start` orthonormal rows to `count`, replacing any that depend on those before."""
    cdef double* row
    cdef double share, kept
    cdef Py_ssize_t i, attempt
    for i in range(start, count):
        row, kept = rows + i * size, 1
        to_unit_length(row, size)
        for attempt in range(MOST_PROJECTIONS + 1):
            project_out(row, rows, i, size)
            share = to_unit_length(row, size)
            if is_safe(share):
                break
            if attempt == MOST_PROJECTIONS:
                return False
            kept *= share
            if kept <= 1e-14:  # it was only rounding error
                scramble(row, size, 1 + i * MOST_PROJECTIONS + attempt)
                to_unit_length(row, size)
                kept = 1
    return True


cdef inline bint complete(
    double* rows, Py_ssize_t known, Py_ssize_t count, Py_ssize_t size, double* work
) noexcept nogil:
    """Extend `known` orthonormal rows to `count` with any that fit. `work` has count² doubles.

    The first `count` columns leave room enough, so the cost does not grow with the rest.
    """
    cdef Py_ssize_t i
    if known == count:
        return True
    for i in range(known):
        memcpy(work + i * count, rows + i * size, count * 8)
    scramble(work + known * count, (count - known) * count, 0)
    if not orthonormalise(work, 0, count, count):
        return False
    memset(rows + known * size, 0, (count - known) * size * 8)
    for i in range(known, count):
        memcpy(rows + i * size, work + i * count, count * 8)
    return True
