# Sums of squares and of products of sparse entries.
#
# Sparse data repeats its values, so rounding errors would add up instead of averaging out. Each
# sum therefore joins its total after a few hundred terms.

from libc.string cimport memset

from matrix cimport read
from scratch cimport Scratch, release, reserve, take

cdef enum:
    RUN_TERMS = 256

cdef struct Tally:
    double filled, total, squares
    Py_ssize_t terms


cdef inline void hand_in(Tally* tally, double* out) noexcept nogil:
    out[0] += tally.filled
    out[1] += tally.total
    out[2] += tally.squares
    tally[0] = Tally(0, 0, 0, 0)


def add_moments(
    Lines lines not None, bint by_rows, const double[::1] weights, const double[::1] scales,
    Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out,
):
    """Add to out[j] column j's weight of non-zeros, sum and sum of squares, after scaling."""
    cdef Py_ssize_t width = out.shape[0], line, at, across, column
    cdef Compressed matrix = lines.matrix
    cdef double stored, value, weight
    cdef const double* none = NULL
    cdef Tally* tally
    cdef Window window
    cdef Scratch scratch
    window.stop = 0
    reserve(&scratch, width * sizeof(Tally))
    cdef Tally* tallies = <Tally*>memset(take(&scratch, 0), 0, width * sizeof(Tally))
    with nogil:
        for line in range(start, stop):
            for at in range(item(matrix.starts, line), item(matrix.starts, line + 1)):
                across = item(matrix.indices, at)
                column, weight = across if by_rows else line, weights[line if by_rows else across]
                stored, tally = values_at(&matrix, &window, at, 1, none)[0], &tallies[column]
                value = stored * (scales[column] if weight else 0)
                tally.filled += weight if stored != 0 else 0
                tally.total += weight * value
                tally.squares += weight * value * value
                tally.terms += 1
                if tally.terms == RUN_TERMS:
                    hand_in(tally, &out[column, 0])
        for column in range(width):
            hand_in(&tallies[column], &out[column, 0])
    release(&scratch)


cdef inline void move_row(double* partial, double* total, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        total[j] += partial[j]
        partial[j] = 0


def add_outer(
    Lines lines not None, const double[::1] line_scales, const double[::1] index_scales,
    Py_ssize_t first, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] band,
):
    """Add the outer products of the scaled lines to a band of their upper triangle.

    `band` starts at row and column `first`, and runs to the last column.
    """
    cdef Py_ssize_t height = band.shape[0], size = band.shape[1], line, at, end, count, i, j, row
    cdef Py_ssize_t longest_run = max(<Py_ssize_t>RUN_TERMS, size // 4)
    cdef double value
    cdef double* target
    cdef Scratch scratch
    reserve(&scratch, (height + 2) * (size + 1) * 8)
    cdef double* partial = <double*>memset(take(&scratch, height * size * 8), 0, height * size * 8)
    cdef Py_ssize_t* terms = <Py_ssize_t*>memset(take(&scratch, height * 8), 0, height * 8)
    cdef Py_ssize_t* indices = <Py_ssize_t*>take(&scratch, size * 8)
    cdef double* values = <double*>take(&scratch, size * 8)
    with nogil:
        for line in range(start, stop):
            at, end = item(lines.matrix.starts, line), item(lines.matrix.starts, line + 1)
            if first:
                at = first_from(lines.matrix.indices, at, end, first)
            if at == end or item(lines.matrix.indices, at) >= first + height:
                continue
            count = end - at
            read(&lines.matrix.values, 0, 1, at, count, values, 0)
            for i in range(count):
                indices[i] = item(lines.matrix.indices, at + i)
                values[i] *= index_scales[indices[i]] * line_scales[line]
                indices[i] -= first
            for i in range(count):
                row, value = indices[i], values[i]
                if row >= height:
                    break
                target = partial + row * size
                for j in range(i, count):
                    target[indices[j]] += value * values[j]
                terms[row] += 1
                if terms[row] == longest_run:
                    move_row(target + row, &band[row, row], size - row)
                    terms[row] = 0
        for row in range(height):
            move_row(partial + row * size + row, &band[row, row], size - row)
    release(&scratch)
