# Column moments, and moving them from a provisional origin to the mean.

from libc.string cimport memcpy, memset

from matrix cimport Matrix, read, reads_by_row, transposed
from rows cimport dot
from scratch cimport Scratch, release, reserve, take

cdef enum:
    MOMENT_ITEMS = 2048
    MOMENT_ROWS = 4096  # summed on their own before they join the total, to limit rounding


cdef void sum_columns(
    const Matrix* matrix, Range rows, double* sums, double* squares
) noexcept nogil:
    cdef Matrix columns = transposed(matrix)
    cdef double[MOMENT_ITEMS] block
    cdef double[MOMENT_ITEMS] roots  # a value read has one root of its weight, and a sum needs two
    cdef Py_ssize_t width = min(matrix.columns, <Py_ssize_t>MOMENT_ITEMS // 4), at, i, j
    cdef Py_ssize_t height = MOMENT_ITEMS // width // 4 * 4, row = rows.start, count, filled
    cdef double a, b, c, d
    if not reads_by_row(matrix):
        height = MOMENT_ITEMS // 2
    for i in range(min(height, rows.stop - rows.start + 3)):
        roots[i] = 1
    while row < rows.stop:
        count = min(height, rows.stop - row)
        if matrix.roots != NULL:
            memcpy(roots, matrix.roots + row, count * 8)
        if reads_by_row(matrix):
            for at from 0 <= at < matrix.columns by width:
                filled = min(width, matrix.columns - at)
                read(matrix, row, count, at, filled, &block[0], width)
                memset(&block[count * width], 0, (-count & 3) * width * 8)
                for i in range(0, count, 4):
                    for j in range(filled):
                        a, b = block[i * width + j], block[(i + 1) * width + j]
                        c, d = block[(i + 2) * width + j], block[(i + 3) * width + j]
                        sums[at + j] += (a * roots[i] + b * roots[i + 1]) + (
                            c * roots[i + 2] + d * roots[i + 3]
                        )
                        squares[at + j] += (a * a + b * b) + (c * c + d * d)
        else:
            for j in range(matrix.columns):
                read(&columns, j, 1, row, count, &block[0], 0)
                sums[j] += dot(block, roots, count)
                squares[j] += dot(block, block, count)
        row += count


def add_moments(Reader reader not None, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out):
    """Add each column's sum to out[0] and its sum of squares to out[1], over rows start to stop."""
    cdef Py_ssize_t width = reader.columns, row, i
    cdef Scratch scratch
    reserve(&scratch, 2 * width * 8)
    cdef double* part = <double*>take(&scratch, 0)
    with nogil:
        for row from start <= row < stop by MOMENT_ROWS:
            memset(part, 0, 2 * width * 8)
            sum_columns(
                &reader.matrix, Range(row, min(row + MOMENT_ROWS, stop)), part, part + width
            )
            for i in range(2 * width):
                (&out[0, 0])[i] += part[i]
    release(&scratch)


def subtract_outer(double[:, ::1] matrix, const double[::1] a, const double[::1] b):
    """Subtract a bᵀ + b aᵀ from a square matrix, in place."""
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(matrix.shape[0]):
            for j in range(matrix.shape[0]):
                matrix[i, j] -= a[i] * b[j] + b[i] * a[j]


cdef void move_to_mean(
    double* frame, Py_ssize_t width, const double* sums, double count
) noexcept nogil:
    cdef double* scales = frame + width
    cdef double* offsets = scales + width
    cdef Py_ssize_t i
    cdef double shift, origin, moved
    for i in range(width):
        shift = (offsets[i] + sums[i] / count) / scales[i]
        origin = frame[i] + shift
        moved = origin - frame[i]
        offsets[i] = ((frame[i] - (origin - moved)) + (shift - moved)) * scales[i]
        frame[i] = origin


def centre_frame(double[:, ::1] frame, const double[::1] sums, double count):
    """Move a frame to the mean, given the sums of `count` rows read in it.

    Scales must be powers of two. The origin becomes the nearest float to the mean, and the
    offset what is left.
    """
    move_to_mean(&frame[0, 0], frame.shape[1], &sums[0], count)
