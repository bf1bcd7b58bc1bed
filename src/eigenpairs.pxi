# The symmetric eigensolver's entry point.

from rows cimport largest_magnitude
from scratch cimport Scratch, release, reserve, take
from symmetric cimport (
    LARGEST_ROTATED, Reduced, find_values, find_vectors, reduce, rotate_all, work_items,
)

from numpy import empty


def eigenpairs(const double[:, ::1] matrix, count):
    """Return at least `count` of the largest eigenvalues and their vectors, or None if that fails.

    `count` may be a function of all the eigenvalues.
    """
    cdef Py_ssize_t size = matrix.shape[0]
    cdef bint rotating = size <= LARGEST_ROTATED, found
    cdef double[::1] values = empty(size if rotating or callable(count) else count)
    cdef double[:, ::1] vectors
    cdef Reduced form
    cdef Scratch scratch
    reserve(&scratch, work_items(size) * 8)
    try:
        with nogil:
            form = reduce(
                &matrix[0, 0], size, max(largest_magnitude(&matrix[0, 0], size * size), 1e-300),
                <double*>take(&scratch, 0),
            )
            find_values(&form, 0, 0 if rotating else values.shape[0], &values[0])
        if callable(count) and not rotating:
            values = values.base[: count(values.base)]
        vectors = empty((values.shape[0], size))
        with nogil:
            if rotating:
                found = rotate_all(&form, &values[0], &vectors[0, 0])
            else:
                found = find_vectors(&form, &values[0], values.shape[0], &vectors[0, 0])
    finally:
        release(&scratch)
    return (values.base, vectors.base) if found else None
