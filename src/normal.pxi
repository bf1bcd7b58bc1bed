# Aᵀ(A Bᵀ) in a single pass over A.

from libc.string cimport memset

from lookahead cimport Lookahead
from matrix cimport Matrix, plain, read, reads_by_row, transposed
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, TILE_STRIPS, ceil_div, f32v, f64v, real, realv, round_up
from strips cimport Strips, pack, strip_rows, strips_for

cdef enum:
    KEPT_BYTES = 200000


cdef int add_normal_rows(
    const Matrix* matrix, Range rows, const Factor* vectors, const real* kind,
    const realv* lane_kind, double[:, ::1] out,
) except -1 nogil:
    cdef Matrix source = matrix[0], columns, scores_by_vector, scores_by_row
    cdef Py_ssize_t height = block_rows(matrix, matrix.columns, &vectors.strips), count, i, j
    cdef Py_ssize_t pitch = vectors.strips.count * strip_rows(kind)
    cdef Py_ssize_t size = round_up(matrix.columns, TILE_ROWS) * pitch * 8
    if reads_by_row(matrix):
        height = max(height, 2 * LINES)
    # Rows that have to be converted are kept for their second use, if they fit in cache.
    cdef Py_ssize_t line = round_up(matrix.columns, 16) | 16
    cdef Py_ssize_t kept = KEPT_BYTES // sizeof(real) // line
    if multiplies_in_place(matrix, kind) or not reads_by_row(matrix) or kept < LINES // 2:
        kept = 0
    else:
        height = kept = min(height, kept // 16 * 16)
    cdef Factor weights = Factor(strips_for(kind, pitch, height), NULL, pitch, height)
    cdef Strips* packed = &weights.strips
    cdef Range some_rows = Range(rows.start, rows.start)
    cdef Lookahead next_rows
    cdef Scratch scratch
    cdef Range used
    reserve(
        &scratch,
        BLOCK_BYTES + (height * pitch + kept * line) * 8 + packed.count * packed.stride + size,
    )
    cdef real* converted = <real*>take(&scratch, kept * line * sizeof(real))
    cdef real* block = <real*>take(&scratch, BLOCK_BYTES)
    cdef double* scores = <double*>take(&scratch, height * pitch * 8)
    cdef double* totals = <double*>memset(take(&scratch, size), 0, size)
    packed.data = <char*>take(&scratch, 0)
    while some_rows.stop < rows.stop:
        some_rows = Range(some_rows.stop, min(some_rows.stop + height, rows.stop))
        count = some_rows.stop - some_rows.start
        next_rows = rows_after(
            matrix, some_rows, rows.stop, 2 * ceil_div(vectors.strips.count, TILE_STRIPS)
        )
        used = some_rows
        if kept:
            read(matrix, some_rows.start, count, 0, matrix.columns, converted, line)
            source, used = plain(NULL, count, matrix.columns, 0), Range(0, count)
            source.data, source.row_stride = <const char*>converted, line * sizeof(real)
            source.column_stride = source.itemsize = sizeof(real)
        columns = transposed(&source)
        memset(scores, 0, height * pitch * 8)
        accumulate(
            &source, used, Range(0, matrix.columns), vectors, block, lane_kind, scores, pitch,
            &next_rows, NULL,
        )
        scores_by_row = plain(scores, count, pitch, pitch)
        scores_by_vector = transposed(&scores_by_row)
        pack(&scores_by_vector, 0, pitch, 0, count, kind, packed)
        # The rows are still in cache for their second use.
        accumulate(
            &columns, Range(0, matrix.columns), used, &weights, block, lane_kind, totals,
            pitch, &next_rows, NULL,
        )
    for j in range(out.shape[1]):
        for i in range(out.shape[0]):
            out[i, j] += totals[j * pitch + i]
    release(&scratch)
    return 0


def add_normal(
    Reader reader not None, Packed vectors not None, Py_ssize_t start, Py_ssize_t stop,
    double[:, ::1] out,
):
    """Add Aᵀ(A v) to a row of `out` for each packed row v, over rows start to stop of A."""
    cdef Range rows = Range(start, stop)
    vectors.check(reader)
    with nogil:
        if reader.working == DOUBLE:
            add_normal_rows(&reader.matrix, rows, &vectors.factor, <double*>NULL, <f64v*>NULL, out)
        else:
            add_normal_rows(&reader.matrix, rows, &vectors.factor, <float*>NULL, <f32v*>NULL, out)
