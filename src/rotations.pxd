# All eigenpairs of a tridiagonal matrix by the QR algorithm, which is quickest for tiny ones.

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memset

cdef enum:
    MOST_SHIFTS = 60


cdef inline void shifted_step(
    double* diagonal, double* beside, Py_ssize_t first, Py_ssize_t last, double* vectors,
    Py_ssize_t size,
) noexcept nogil:
    """One implicit QR step with Wilkinson's shift on an unreduced block, rotating `vectors`."""
    cdef double gap = (diagonal[last - 1] - diagonal[last]) / 2, edge = beside[last - 1]
    cdef double x = diagonal[first] - diagonal[last] + edge * edge / (
        gap + copysign(sqrt(gap * gap + edge * edge), gap)
    )
    cdef double bulge = beside[first], length, c, s, turn, upper
    cdef double* row
    cdef Py_ssize_t k, j
    for k in range(first, last):
        length = sqrt(x * x + bulge * bulge)
        if length < 1e-140:  # the block has split here
            return
        c, s = x / length, bulge / length
        if k > first:
            beside[k - 1] = length
        turn = s * (diagonal[k + 1] - diagonal[k]) + 2 * c * beside[k]
        diagonal[k] += s * turn
        diagonal[k + 1] -= s * turn
        x = beside[k] = c * turn - beside[k]
        if k + 1 < last:
            bulge = s * beside[k + 1]
            beside[k + 1] *= c
        row = vectors + k * size
        for j in range(size):
            upper = row[j]
            row[j] = c * upper + s * row[size + j]
            row[size + j] = c * row[size + j] - s * upper


cdef inline bint rotate_to_diagonal(
    double* values, double* beside, Py_ssize_t size, double* vectors
) noexcept nogil:
    """Turn the diagonal into eigenvalues, largest first, with `vectors`. False if that fails."""
    cdef Py_ssize_t last = size - 1, shifts = 0, first, i, j, best
    cdef double negligible = DBL_EPSILON / 64  # the matrix has a norm of about 1
    memset(vectors, 0, size * size * 8)
    for i in range(size):
        vectors[i * size + i] = 1
        negligible = max(negligible, fabs(values[i]) * DBL_EPSILON / 4)
    while last > 0:
        first = last
        while first > 0 and fabs(beside[first - 1]) > negligible:
            first -= 1
        if first == last:
            last, shifts = last - 1, 0
        elif shifts == MOST_SHIFTS:
            return False
        else:
            shifted_step(values, beside, first, last, vectors, size)
            shifts += 1
    for i in range(size):
        best = i
        for j in range(i + 1, size):
            if values[j] > values[best]:
                best = j
        values[i], values[best] = values[best], values[i]
        for j in range(size if best != i else 0):
            vectors[i * size + j], vectors[best * size + j] = (
                vectors[best * size + j], vectors[i * size + j]
            )
    return True
