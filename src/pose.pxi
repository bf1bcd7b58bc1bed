# The standard pose of a mean shape, and the tangent plane there, in any number of dimensions.

from libc.math cimport fabs, sqrt
from libc.string cimport memcmp, memcpy, memset

from rows cimport add_rows, dot, dots, fix_sign, largest_magnitude
from scratch cimport Scratch, release, reserve, take
from symmetric cimport Reduced, diagonalise, reduce, work_items

cdef double TIE = 1e-6


cdef int handedness(double* matrix, Py_ssize_t m) noexcept nogil:
    """Return the sign of the determinant, by an elimination that spoils `matrix`."""
    cdef Py_ssize_t i, j, k, pivot
    cdef int sign = 1
    for k in range(m):
        pivot = k
        for i in range(k, m):
            pivot = i if fabs(matrix[i * m + k]) > fabs(matrix[pivot * m + k]) else pivot
        for j in range(m):
            matrix[k * m + j], matrix[pivot * m + j] = matrix[pivot * m + j], matrix[k * m + j]
        sign *= -1 if (pivot != k) != (matrix[k * m + k] < 0) else 1
        for i in range(k + 1, m):
            for j in range(k + 1, m):
                matrix[i * m + j] -= matrix[i * m + k] / matrix[k * m + k] * matrix[k * m + j]
    return sign


cdef int turn_to_axes(
    double* rows, Py_ssize_t m, Py_ssize_t p, const double* weights, double* spreads, double* room
) except 0 nogil:
    """Turn m rows of coordinates onto their principal axes. Return -1 if that mirrors them."""
    cdef double* turned = room
    cdef double* square = turned + m * p
    cdef double* axes = square + m * m
    cdef double unit = 1 / max(largest_magnitude(rows, m * p), 1e-150)
    cdef Py_ssize_t i, j
    for j in range(m):
        for i in range(p):
            turned[i] = rows[j * p + i] * unit * weights[i] * unit
        dots(<const double*>turned, rows, p, m, p, square + j * m)
    unit = max(largest_magnitude(square, m * m), 1e-300)
    cdef Reduced form = reduce(square, m, unit, axes + m * m)
    if not diagonalise(&form, 0, spreads, axes):
        with gil:
            raise ArithmeticError("the principal axes of the mean shape could not be found")
    memset(turned, 0, m * p * 8)
    for j in range(m):
        add_rows(turned + j * p, <const double*>axes + j * m, <const double*>rows, p, m, p)
    memcpy(rows, turned, m * p * 8)
    return handedness(axes, m)


def pose(double[:, ::1] mean, const double[::1] weights, bint reflect):
    """Turn `mean` so that its spread falls along the axes, each farthest landmark positive.

    Return its weighted sum of squares, and the part of that along the last axis.
    """
    cdef Py_ssize_t p = mean.shape[0], m = mean.shape[1], first = 0, i, j
    cdef int hand
    cdef double sign, squares = 0, last = 0
    cdef Scratch scratch
    reserve(&scratch, (2 * m * (p + m + 1) + p + work_items(m)) * 8)
    cdef double* rows = <double*>take(&scratch, m * p * 8)
    cdef double* spreads = <double*>take(&scratch, 2 * m * 8)
    cdef double* ramp = <double*>take(&scratch, p * 8)
    cdef double* room = <double*>take(&scratch, 0)
    try:
        for j in range(m):
            for i in range(p):
                rows[j * p + i] = mean[i, j]
        hand = turn_to_axes(rows, m, p, &weights[0], spreads, room)
        for j in range(1, m + 1):
            if j < m and spreads[j - 1] - spreads[j] <= TIE * spreads[0]:
                continue
            # Equal spreads, as of a square, leave axes open. Favouring late landmarks fixes them.
            if j - first > 1:
                for i in range(p):
                    ramp[i] = weights[i] * (1 + i / (p - 1.0)) ** 2
                hand *= turn_to_axes(rows + first * p, j - first, p, ramp, spreads + m, room)
            first = j
        for j in range(m):
            memcpy(room, rows + j * p, p * 8)
            fix_sign(rows + j * p, p, TIE)
            hand *= -1 if memcmp(room, rows + j * p, p * 8) else 1
        for j in range(m):
            sign, last = hand if j == m - 1 and not reflect else 1, 0
            for i in range(p):
                mean[i, j] = sign * rows[j * p + i]
                last += weights[i] * mean[i, j] * mean[i, j]
            squares += last
    finally:
        release(&scratch)
    return squares, last


def to_tangent(const double[:, :, ::1] shapes, const double[:, ::1] mean, double[:, ::1] rows):
    """Project unit shapes onto the plane that touches their sphere in the mean's direction.

    Each becomes one of `rows`, which may be their own memory.
    """
    cdef Py_ssize_t size = mean.shape[0] * mean.shape[1], i, j
    cdef const double* pole = &mean[0, 0]
    cdef const double* shape
    cdef double unit = 1 / sqrt(dot(pole, pole, size)), lift
    with nogil:
        for i in range(shapes.shape[0]):
            shape = &shapes[i, 0, 0]
            lift = (1 - dot(shape, pole, size) * unit) * unit
            for j in range(size):
                rows[i, j] = shape[j] + lift * pole[j]
