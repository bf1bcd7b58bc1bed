# Moving second moments from a provisional origin to the mean.


def subtract_outer(double[:, ::1] matrix, const double[::1] a, const double[::1] b):
    """Subtract a bᵀ + b aᵀ from a square matrix, in place."""
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(matrix.shape[0]):
            for j in range(matrix.shape[0]):
                matrix[i, j] -= a[i] * b[j] + b[i] * a[j]


def centre_frame(double[:, ::1] frame, const double[::1] sums, double count):
    """Move a frame to the mean, given the sums of `count` rows read in it.

    Scales must be powers of two. The origin becomes the nearest float to the mean, and the
    offset what is left.
    """
    cdef Py_ssize_t i
    cdef double shift, origin, moved
    for i in range(frame.shape[1]):
        shift = (frame[2, i] + sums[i] / count) / frame[1, i]
        origin = frame[0, i] + shift
        moved = origin - frame[0, i]
        frame[2, i] = ((frame[0, i] - (origin - moved)) + (shift - moved)) * frame[1, i]
        frame[0, i] = origin
