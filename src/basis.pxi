# Orthonormal rows and their signs.

from libc.math cimport sqrt

from rows cimport dot, fix_sign, project_out, rescale


def gram_schmidt(double[:, ::1] rows, double[::1] lengths):
    """Orthonormalise rows in order, once. `lengths` gets what was left of each; zero rows stay."""
    cdef Py_ssize_t size = rows.shape[1], i
    cdef double* row
    with nogil:
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            project_out(row, &rows[0, 0], i, size)
            lengths[i] = sqrt(dot(row, row, size))
            rescale(row, 1 / lengths[i] if lengths[i] > 0 else 0, size)


def fix_signs(double[:, ::1] rows, double tie):
    """Make each row's largest entry positive; the first within a share `tie` of it counts."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            fix_sign(&rows[i, 0], rows.shape[1], tie)
