# Orthonormal rows and their signs.

from libc.math cimport fabs, sqrt

from rows cimport dot, project_out


def gram_schmidt(double[:, ::1] rows, double[::1] lengths):
    """Orthonormalise rows in order, once. `lengths` gets what was left of each; zero rows stay."""
    cdef Py_ssize_t size = rows.shape[1], i, j
    cdef double* row
    cdef double scale
    with nogil:
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            project_out(row, &rows[0, 0], i, size)
            lengths[i] = sqrt(dot(row, row, size))
            scale = 1 / lengths[i] if lengths[i] > 0 else 0
            for j in range(size):
                row[j] *= scale


def fix_signs(double[:, ::1] rows, double tie):
    """Make each row's largest entry positive; the first within a share `tie` of it counts."""
    cdef Py_ssize_t size = rows.shape[1], i, j, k
    cdef double[8] peaks
    cdef double peak
    cdef double* row
    with nogil:
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            for k in range(8):
                peaks[k] = 0
            for j in range(0, size - 7, 8):
                for k in range(8):
                    peaks[k] = max(peaks[k], fabs(row[j + k]))
            peak = 0
            for j in range(size - size % 8, size):
                peak = max(peak, fabs(row[j]))
            for k in range(8):
                peak = max(peak, peaks[k])
            j = 0
            while fabs(row[j]) < peak * (1 - tie):
                j += 1
            if row[j] < 0:
                for j in range(size):
                    row[j] = 0 - row[j]
