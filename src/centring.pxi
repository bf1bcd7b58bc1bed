# Column moments, and moving them from a provisional origin to the mean.

from libc.string cimport memset

from matrix cimport Matrix, read, reads_by_row, transposed
from rows cimport dot
from scratch cimport Scratch, aligned, release, reserve, take
from simd cimport STRIP_BYTES, f64_splat, f64v
from strips cimport Strips, pack, strip_rows, strips_for

cdef enum:
    MOMENT_ITEMS = 2048
    LONGEST_DOT = 1024
    LONGEST_PACKED = 96  # longer contiguous columns are summed by dot products
    MOMENT_ROWS = 4096  # summed on their own before they join the total, to limit rounding


cdef inline void add_lines(
    const double* lines, Py_ssize_t pitch, Py_ssize_t count, const double* roots, double* sums,
    double* squares,
) noexcept nogil:
    """Add a vector from each line. A value read has one root of its weight; a sum needs two."""
    cdef f64v total = f64_splat(0), squared = f64_splat(0), value
    cdef Py_ssize_t i
    for i in range(count):
        value = (<const f64v*>(lines + i * pitch))[0]
        total += value * f64_splat(roots[i])
        squared += value * value
    (<f64v*>sums)[0] += total
    (<f64v*>squares)[0] += squared


cdef void sum_columns(
    const Matrix* matrix, Range rows, double* sums, double* squares
) noexcept nogil:
    """Add to `sums` and `squares`, each of which has room for a vector after the last column."""
    cdef Matrix columns = transposed(matrix)
    cdef double[MOMENT_ITEMS + 16] room
    cdef double* block = <double*>aligned(room)
    cdef double[LONGEST_DOT] ones
    cdef bint by_row = reads_by_row(matrix)
    cdef bint by_dots = not by_row and rows.stop - rows.start > LONGEST_PACKED
    cdef Py_ssize_t height = LONGEST_PACKED, width, row, count, at, filled, j
    cdef int step = sizeof(f64v) // 8, per_strip = strip_rows(sums)
    cdef const double* roots = &ones[0]
    cdef Strips strips
    if by_row:
        height = min(max(MOMENT_ITEMS // (matrix.columns + 8), 8), 64)
    elif by_dots:
        height = LONGEST_DOT
    height = min(height, rows.stop - rows.start)
    for j in range(height):
        ones[j] = 1
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        if matrix.roots != NULL:
            roots = matrix.roots + row
        if by_dots:
            for j in range(matrix.columns):
                read(&columns, j, 1, row, count, block, 0)
                sums[j] += dot(block, roots, count)
                squares[j] += dot(block, block, count)
            continue
        strips = strips_for(sums, 0, count)
        strips.data = <char*>block
        width = MOMENT_ITEMS * 8 // strips.stride * per_strip
        for at from 0 <= at < matrix.columns by width:
            filled = min(width, matrix.columns - at)
            if by_row:
                read(matrix, row, count, at, filled, block, filled)
                memset(&block[count * filled], 0, 64)
                strips.stride, strips.step = STRIP_BYTES, filled * 8
            else:
                pack(&columns, at, filled, row, count, sums, &strips)
            for j from 0 <= j < filled by step:
                add_lines(
                    <double*>(strips.data + j // per_strip * strips.stride) + j % per_strip,
                    strips.step // 8, count, roots, sums + at + j, squares + at + j,
                )


def add_moments(Reader reader not None, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out):
    """Add each column's sum to out[0] and its sum of squares to out[1], over rows start to stop."""
    cdef Py_ssize_t width = reader.columns, pitch = width + 8, row, i
    cdef Scratch scratch
    reserve(&scratch, 2 * pitch * 8)
    cdef double* part = <double*>take(&scratch, 0)
    with nogil:
        for row from start <= row < stop by MOMENT_ROWS:
            memset(part, 0, 2 * pitch * 8)
            sum_columns(
                &reader.matrix, Range(row, min(row + MOMENT_ROWS, stop)), part, part + pitch
            )
            for i in range(width):
                out[0, i] += part[i]
                out[1, i] += part[pitch + i]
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


def squared_offsets(const double[:, ::1] frame, const double[::1] deviations):
    """Return the squared lengths, in the frame's scale, of its origin and of the `deviations`."""
    cdef double means = 0, spreads = 0, mean, spread
    cdef Py_ssize_t i
    for i in range(deviations.shape[0]):
        mean, spread = frame[0, i] * frame[1, i], deviations[i] * frame[1, i]
        means += mean * mean
        spreads += spread * spread
    return means, spreads


def centre_frame(double[:, ::1] frame, const double[::1] sums, double count):
    """Move a frame to the mean, given the sums of `count` rows read in it.

    Scales must be powers of two. The origin becomes the nearest float to the mean, and the
    offset what is left.
    """
    move_to_mean(&frame[0, 0], frame.shape[1], &sums[0], count)
