# Products with so few vectors that they are bound by memory, and would not fill a tile.

from libc.string cimport memcpy, memset

from matrix cimport Matrix, is_plain, read, reads_by_row, transposed
from rows cimport LONGEST_SUM, add_rows, dots
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, f64v, real

cdef enum:
    FEW_ROWS = 1024        # at a time
    FEW_COLUMNS = 4        # converted at a time
    FEW_ITEMS = 3072       # converted at a time, which leaves them in the first-level cache


cdef inline bint suits_few(const Matrix* left, const Factor* right) noexcept nogil:
    """One vector always does. More need rows long enough to repay each sum across lanes."""
    if right.rows == NULL:
        return False
    return right.count == 1 or left.columns >= 12 * right.count * right.count


cdef void add_dots(
    const Matrix* left, Range rows, const Factor* right, bint overrun, real* block, double* totals
) noexcept nogil:
    """With `overrun`, each short row is read as a whole vector, which runs on into later rows."""
    cdef Py_ssize_t size = sizeof(real), lane_count = sizeof(f64v) // size, depth = left.columns
    cdef Py_ssize_t length = depth, height = FEW_ROWS
    cdef Py_ssize_t pitch, row, count, at, steps, i, j
    cdef bint in_place = is_plain(left, block) and left.column_stride == size
    cdef real[16] padded
    cdef double[FEW_ROWS] found
    cdef const real* lines
    cdef const real* vector
    if overrun:
        in_place &= left.row_stride == depth * size and rows.stop + lane_count <= left.rows
        memset(padded, 0, sizeof(padded))
    if not in_place or right.count > 1:
        length = min(depth, FEW_ITEMS // 8)
        height = FEW_ITEMS // length // 8 * 8
    for row from rows.start <= row < rows.stop by height:
        count = min(height, rows.stop - row)
        for at from 0 <= at < depth by length:
            pitch = steps = min(length, depth - at)
            if in_place:
                lines = <const real*>(left.data + row * left.row_stride) + at
                pitch = left.row_stride // size
            else:
                lines = block
                read(left, row, count, at, steps, block, steps)
                memset(block + count * steps, 0, sizeof(f64v))
            if count < min(right.count, <Py_ssize_t>TILE_ROWS):  # the vectors fill a group better
                for i in range(count):
                    vector = <const real*>right.rows + at
                    dots(lines + i * pitch, vector, depth, right.count, steps, found)
                    for j in range(right.count):
                        totals[j * FEW_ROWS + row - rows.start + i] += found[j]
                continue
            for j in range(right.count):
                vector = <const real*>right.rows + j * depth + at
                if overrun:
                    vector = <const real*>memcpy(padded, vector, depth * size)
                dots(
                    vector, lines, pitch, count, lane_count if overrun else steps, found
                )
                for i in range(count):
                    totals[j * FEW_ROWS + row - rows.start + i] += found[i]


cdef void add_columns(
    const Matrix* left, Range rows, const Factor* right, real* block, real* sums, double* totals
) noexcept nogil:
    cdef Matrix columns = transposed(left)
    cdef Py_ssize_t size = sizeof(real), count = rows.stop - rows.start, pitch = FEW_ROWS
    cdef bint in_place = is_plain(left, block) and left.row_stride == size
    cdef Py_ssize_t band = 8 if in_place else FEW_COLUMNS, first, stop, at, steps, i, j
    cdef const real* lines = block
    for first from 0 <= first < left.columns by LONGEST_SUM:
        stop = min(first + LONGEST_SUM, left.columns)
        for j in range(right.count):
            memset(sums + j * FEW_ROWS, 0, count * size)
        for at from first <= at < stop by band:
            steps = min(band, stop - at)
            if in_place:
                lines = <const real*>(left.data + at * left.column_stride) + rows.start
                pitch = left.column_stride // size
            else:
                read(&columns, at, steps, rows.start, count, block, pitch)
            for j in range(right.count):
                add_rows(
                    sums + j * FEW_ROWS, <const real*>right.rows + j * left.columns + at, lines,
                    pitch, steps, count,
                )
        for j in range(right.count):
            for i in range(count):
                totals[j * FEW_ROWS + i] += sums[j * FEW_ROWS + i]


cdef int multiply_few(
    const Matrix* left, Range rows, const Factor* right, const real* _kind, Matrix base, Matrix out
) except -1 nogil:
    cdef Py_ssize_t row, j
    cdef Range some
    cdef bint finite = True, overrun, stored
    cdef Scratch scratch
    reserve(&scratch, (2 * right.count + FEW_COLUMNS) * FEW_ROWS * 8)
    cdef real* block = <real*>take(&scratch, FEW_COLUMNS * FEW_ROWS * 8)
    cdef real* sums = <real*>take(&scratch, right.count * FEW_ROWS * 8)
    cdef double* totals = <double*>take(&scratch, 0)
    for row from rows.start <= row < rows.stop by FEW_ROWS:
        some = Range(row, min(row + FEW_ROWS, rows.stop))
        overrun = reads_by_row(left) and left.columns * sizeof(real) < sizeof(f64v)
        while True:
            for j in range(right.count):
                memset(totals + j * FEW_ROWS, 0, (some.stop - row) * 8)
            if reads_by_row(left):
                add_dots(left, some, right, overrun, block, totals)
            else:
                add_columns(left, some, right, block, sums, totals)
            stored = store(totals, 1, FEW_ROWS, some, Range(0, right.count), base, out)
            if stored or not overrun:
                break
            overrun = False  # or a row that is not finite would spoil those before it
        finite &= stored
    release(&scratch)
    return finite
