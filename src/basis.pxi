# Orthonormal rows and their signs.

from orthonormal cimport orthonormalise, scramble, to_unit_length
from rows cimport fix_sign, project_out, total_of


def fill_at_random(double[:, ::1] rows, Py_ssize_t salt):
    """Fill the rows with numbers between -1 and 1, which depend only on their place and `salt`."""
    if rows.shape[0] and rows.shape[1]:
        with nogil:
            scramble(&rows[0, 0], rows.shape[0] * rows.shape[1], salt)


def orthonormalize(double[:, ::1] rows, Py_ssize_t start):
    """Extend `start` orthonormal rows to all, replacing dependent ones. False if that fails."""
    cdef bint done
    with nogil:
        done = orthonormalise(&rows[0, 0], start, rows.shape[0], rows.shape[1])
    return done


def gram_schmidt(double[:, ::1] rows, double[::1] lengths):
    """Orthonormalise rows in order, once. `lengths` gets what was left of each; zero rows stay."""
    cdef Py_ssize_t size = rows.shape[1], i
    cdef double* row
    with nogil:
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            project_out(row, &rows[0, 0], i, size)
            lengths[i] = to_unit_length(row, size)


def centre_rows(double[:, ::1] rows):
    """Remove each row's part along the vector of ones."""
    cdef Py_ssize_t size = rows.shape[1], i, j
    cdef double mean
    with nogil:
        for i in range(rows.shape[0]):
            mean = total_of(&rows[i, 0], size) / size
            for j in range(size):
                rows[i, j] -= mean


def fix_signs(double[:, ::1] rows, double tie):
    """Make each row's largest entry positive; the first within a share `tie` of it counts."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            fix_sign(&rows[i, 0], rows.shape[1], tie)
