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


cdef inline void count_in(
    Tally* tally, double stored, double weight, double scale, double* out
) noexcept nogil:
    cdef double value = stored * (scale if weight else 0)
    tally.filled += weight if stored != 0 else 0
    tally.total += weight * value
    tally.squares += weight * value * value
    tally.terms += 1
    if tally.terms == RUN_TERMS:
        hand_in(tally, out)


def add_moments(
    Lines lines not None, bint by_rows, const double[::1] weights, const double[::1] scales,
    Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out,
):
    """Add to out[j] column j's weight of non-zeros, sum and sum of squares, after scaling.

    `weights` may be None.
    """
    cdef Py_ssize_t width = out.shape[0] if by_rows else 0, line, at, end, count, i, j
    cdef Compressed matrix = lines.matrix
    cdef bint weighted = weights is not None
    # Rows that weigh alike are taken as one, since short ones would end unpredictably.
    cdef Py_ssize_t step = max(stop - start, 1) if by_rows and not weighted else 1
    cdef double weight
    cdef const double* values
    cdef Tally own = Tally(0, 0, 0, 0)
    cdef Window window
    cdef Scratch scratch
    window.stop = 0
    reserve(&scratch, width * sizeof(Tally))
    cdef Tally* tallies = <Tally*>memset(take(&scratch, 0), 0, width * sizeof(Tally))
    with nogil:
        for line from start <= line < stop by step:
            at, end = item(matrix.starts, line), item(matrix.starts, line + step)
            weight = weights[line] if weighted and by_rows else 1
            while at < end:
                count = min(end - at, <Py_ssize_t>WINDOW)
                values = values_at(&matrix, &window, at, count, <double*>NULL)
                for i in range(count if by_rows else 0):
                    j = item(matrix.indices, at + i)
                    count_in(&tallies[j], values[i], weight, scales[j], &out[j, 0])
                for i in range(0 if by_rows else count):
                    weight = weights[item(matrix.indices, at + i)] if weighted else 1
                    count_in(&own, values[i], weight, scales[line], &out[line, 0])
                at += count
            if not by_rows:
                hand_in(&own, &out[line, 0])
        for j in range(width):
            hand_in(&tallies[j], &out[j, 0])
    release(&scratch)


def expand_squares(
    Lines lines not None, const double[:, ::1] factors, double[:, ::1] out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Set a line's row of `out` to Σ (a x)² and Σ b a x. Each index has `factors` a and b."""
    cdef Compressed matrix = lines.matrix
    cdef Py_ssize_t line, at, across
    cdef double value, squares, crossed
    cdef const double* none = NULL
    cdef Window window
    window.stop = 0
    with nogil:
        for line in range(start, stop):
            squares = crossed = 0
            for at in range(item(matrix.starts, line), item(matrix.starts, line + 1)):
                across = item(matrix.indices, at)
                value = values_at(&matrix, &window, at, 1, none)[0] * factors[across, 0]
                squares += value * value
                crossed += value * factors[across, 1]
            out[line, 0], out[line, 1] = squares, crossed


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
    cdef Py_ssize_t in_band, longest_run = max(<Py_ssize_t>RUN_TERMS, size // 4)
    cdef double value
    cdef double* target
    cdef const double* stored
    cdef Window window
    cdef Scratch scratch
    window.stop = 0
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
            count, in_band = end - at, 0
            if count <= WINDOW:
                stored = values_at(&lines.matrix, &window, at, count, <double*>NULL)
            else:
                read(&lines.matrix.values, 0, 1, at, count, values, 0)
                stored = values
            for i in range(count):
                indices[i] = item(lines.matrix.indices, at + i)
                values[i] = stored[i] * (index_scales[indices[i]] * line_scales[line])
                indices[i] -= first
                in_band += indices[i] < height
            # Backwards, the inner loops of all lines have the same lengths, which a CPU predicts.
            for i in range(in_band - 1, -1, -1):
                row, value = indices[i], values[i]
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
